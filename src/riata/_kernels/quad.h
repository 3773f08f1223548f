/* Four doubles, in the vector extensions of GCC and Clang. */
#pragma once

#include <stdint.h>

typedef double Quad __attribute__((vector_size(32), aligned(8), may_alias));
typedef int64_t Bits __attribute__((vector_size(32)));
typedef uint64_t UnsignedBits __attribute__((vector_size(32)));

#define INLINE static inline __attribute__((always_inline))
#define QUAD(pointer) (*(Quad *)(pointer))
#define SPLAT(x) ((Quad){(x), (x), (x), (x)})
