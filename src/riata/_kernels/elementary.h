/* Part of kernels.c: exp and log of many numbers, which C libraries do not offer portably. */
#include "kernels.h"
#include "quad.h"

/* Adding this leaves a double's nearest integer in its lowest bits. */
#define ROUNDER 0x1.8p52
#define LN2_HIGH 0x1.62e42fep-1 /* short, so that its product with an exponent is exact */
#define LN2_LOW 0x1.f473de6af278fp-30

INLINE Quad unless(Quad x, Bits condition, double other) {
    return (Quad)(((Bits)x & ~condition) | ((Bits)SPLAT(other) & condition));
}

INLINE Quad power_of_two(Quad rounded) { return (Quad)(((UnsignedBits)rounded + 1023) << 52); }

/* 2^k exp(r), with |r| <= log(2) / 2. The power comes in halves, so that it may under- or overflow.
 */
INLINE Quad quad_exp(Quad x) {
    x = unless(unless(x, (Bits)(x < -750), -750), (Bits)(x > 750), 750);
    const Quad k = (x * 1.4426950408889634 + ROUNDER) - ROUNDER, half = k * 0.5 + ROUNDER;
    const Quad r = (x - k * LN2_HIGH) - k * LN2_LOW;
    double factorial = 6227020800; /* 13! */
    Quad series = SPLAT(1 / factorial);
#pragma GCC unroll 13
    for (int n = 13; n > 0; n--) series = series * r + 1 / (factorial /= n);
    return series * power_of_two(half) * power_of_two(k - (half - ROUNDER) + ROUNDER);
}

/* k log(2) + log(m), with m within a factor sqrt(2) of 1, and log(m) = 2 atanh((m - 1) / (m + 1)).
 */
INLINE Quad quad_log(Quad x) {
    const UnsignedBits one = (UnsignedBits)SPLAT(1.0),
                       low = (UnsignedBits)SPLAT(0.7071067811865476);
    const UnsignedBits exponent = ((UnsignedBits)x + (one - low)) >> 52;
    const Quad m = (Quad)((UnsignedBits)x - (exponent << 52) + one);
    const Quad k = (Quad)(exponent + (UnsignedBits)SPLAT(ROUNDER)) - (ROUNDER + 1023);
    const Quad s = (m - 1) / (m + 1), square = s * s;
    Quad series = SPLAT(2.0 / 21);
#pragma GCC unroll 9
    for (int n = 19; n > 1; n -= 2) series = series * square + 2.0 / n;
    return k * LN2_HIGH + (2 * s + (s * square * series + k * LN2_LOW));
}

#define IN_PLACE(name, function)                                            \
    static void name(ptrdiff_t count, double *x) {                          \
        for (; count >= 4; count -= 4, x += 4) QUAD(x) = function(QUAD(x)); \
        for (int i = 0; i < count; i++) x[i] = function(SPLAT(x[i]))[0];    \
    }

IN_PLACE(exp_each, quad_exp)
IN_PLACE(log_each, quad_log)
