/* Vectors, in the extensions of GCC and Clang. A Quad is four doubles, for the lanes of four
 * problems. A Wide is as many as the instruction set holds, and at least four. */
#pragma once

#include <stdint.h>

typedef double Quad __attribute__((vector_size(32), aligned(8), may_alias));
typedef int64_t Bits __attribute__((vector_size(32)));
typedef uint64_t UnsignedBits __attribute__((vector_size(32)));

#define INLINE static inline __attribute__((always_inline))
#define QUAD(pointer) (*(Quad *)(pointer))
#define SPLAT(x) ((Quad){(x), (x), (x), (x)})

#ifdef __AVX512F__
#define WIDTH 8
#define PLACES ((Wide){0, 1, 2, 3, 4, 5, 6, 7})
#else
#define WIDTH 4
#define PLACES ((Wide){0, 1, 2, 3})
#endif

typedef double Wide __attribute__((vector_size(8 * WIDTH), aligned(8), may_alias));
typedef uint64_t WideBits __attribute__((vector_size(8 * WIDTH)));

#define WIDE(pointer) (*(Wide *)(pointer))
#define SPREAD(x) ((x) - (Wide){0})

/* The sum of a Wide's quads. */
INLINE Quad fold(Wide x) {
    Quad sum = {x[0], x[1], x[2], x[3]};
    for (int k = 4; k < WIDTH; k += 4) sum += (Quad){x[k], x[k + 1], x[k + 2], x[k + 3]};
    return sum;
}

INLINE Quad add_neighbours(Quad a, Quad b) {
    return (Quad){a[0], b[0], a[2], b[2]} + (Quad){a[1], b[1], a[3], b[3]};
}

/* The sum of the entries of each of four. */
INLINE Quad totals_of(Wide a, Wide b, Wide c, Wide d) {
    const Quad ab = add_neighbours(fold(a), fold(b)), cd = add_neighbours(fold(c), fold(d));
    return (Quad){ab[0], ab[1], cd[0], cd[1]} + (Quad){ab[2], ab[3], cd[2], cd[3]};
}
