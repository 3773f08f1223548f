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
#else
#define WIDTH 4
#endif

typedef double Wide __attribute__((vector_size(8 * WIDTH), aligned(8), may_alias));
typedef uint64_t WideBits __attribute__((vector_size(8 * WIDTH)));

#define WIDE(pointer) (*(Wide *)(pointer))
#define SPREAD(x) ((x) - (Wide){0})
