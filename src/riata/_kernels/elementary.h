/* Part of kernels.c: exp and log of many numbers, which C libraries do not offer portably. */
#include "kernels.h"
#include "quad.h"

/* Adding this leaves a double's nearest integer in its lowest bits. */
#define ROUNDER 0x1.8p52
#define LN2_HIGH 0x1.62e42fep-1 /* short, so that its product with an exponent is exact */
#define LN2_LOW 0x1.f473de6af278fp-30

INLINE Wide unless(Wide x, WideBits condition, double other) {
    return (Wide)(((WideBits)x & ~condition) | ((WideBits)SPREAD(other) & condition));
}

INLINE Wide power_of_two(Wide rounded) { return (Wide)(((WideBits)rounded + 1023) << 52); }

/* 2^k exp(r), with |r| <= log(2) / 2. The power comes in halves, so that it may under- or overflow.
 */
INLINE Wide wide_exp(Wide x) {
    x = unless(unless(x, (WideBits)(x < -750), -750), (WideBits)(x > 750), 750);
    const Wide k = (x * 1.4426950408889634 + ROUNDER) - ROUNDER, half = k * 0.5 + ROUNDER;
    const Wide r = (x - k * LN2_HIGH) - k * LN2_LOW;
    double factorial = 6227020800; /* 13! */
    Wide series = SPREAD(1 / factorial);
#pragma GCC unroll 13
    for (int n = 13; n > 0; n--) series = series * r + 1 / (factorial /= n);
    return series * power_of_two(half) * power_of_two(k - (half - ROUNDER) + ROUNDER);
}

/* k log(2) + log(m), with m within a factor sqrt(2) of 1, and log(m) = 2 atanh((m - 1) / (m + 1)).
 */
INLINE Wide wide_log(Wide x) {
    const WideBits one = (WideBits)SPREAD(1.0), low = (WideBits)SPREAD(0.7071067811865476);
    const WideBits exponent = ((WideBits)x + (one - low)) >> 52;
    const Wide m = (Wide)((WideBits)x - (exponent << 52) + one);
    const Wide k = (Wide)(exponent + (WideBits)SPREAD(ROUNDER)) - (ROUNDER + 1023);
    const Wide s = (m - 1) / (m + 1), square = s * s;
    Wide series = SPREAD(2.0 / 21);
#pragma GCC unroll 9
    for (int n = 19; n > 1; n -= 2) series = series * square + 2.0 / n;
    return k * LN2_HIGH + (2 * s + (s * square * series + k * LN2_LOW));
}

#define IN_PLACE(name, function)                                                       \
    static void name(ptrdiff_t count, double *x) {                                     \
        for (; count >= WIDTH; count -= WIDTH, x += WIDTH) WIDE(x) = function(WIDE(x)); \
        if (count == 0) return;                                                        \
        Wide rest = SPREAD(1.0);                                                       \
        for (int i = 0; i < count; i++) rest[i] = x[i];                                \
        rest = function(rest);                                                         \
        for (int i = 0; i < count; i++) x[i] = rest[i];                                \
    }

IN_PLACE(exp_each, wide_exp)
IN_PLACE(log_each, wide_log)
