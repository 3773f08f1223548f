/* The inner loops that BLAS has no routine for. kernels.c is compiled once per instruction set.
 *
 * A product of X with several vectors keeps them interleaved: entry i of each lies in one row of
 * `width` (1, 4 or 8) doubles, so that one load of X feeds every vector. With `squares`, the width
 * is 4 and lane 2 takes x * x in place of x, which gives column moments in the same pass.
 */
#ifndef RIATA_KERNELS_H
#define RIATA_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#define SWEEP_LANES 4

/* One line of a matrix. `index` is NULL where every entry is stored. */
typedef struct {
    ptrdiff_t count;
    const int32_t *index;
    const double *value;
} Line;

/* Consecutive lines of a compressed matrix. `index` and `value` begin at entry start[0]. */
typedef struct {
    ptrdiff_t count;
    const int64_t *start;
    const int32_t *index;
    const double *value;
} Lines;

/* Entry (a, b) is value[a * outer_step + b * inner_step]. */
typedef struct {
    ptrdiff_t outer, inner, outer_step, inner_step;
    const double *value;
} Tile;

typedef struct {
    /* x . z, and z += a * weights * x (NULL weights are ones). */
    double (*dot)(const Line *x, const double *z);
    void (*axpy)(const Line *x, double a, const double *weights, double *z);
    /* The same for SWEEP_LANES problems. A row of `state` is their z, then their weights. */
    void (*lanes_dot)(Line x, const double *state, double *out);
    void (*lanes_axpy)(Line x, const double *a, double *state);
    /* out[line] += sum x * in[index], and out[index] += x * in[line]. */
    void (*lines_dot)(Lines x, int width, int squares, const double *in, double *out);
    void (*lines_scatter)(Lines x, int width, int squares, const double *in, double *out);
    /* out[a] += sum_b x[a, b] * in[b], for a width of 4 or 8. */
    void (*tile_dot)(Tile x, int width, int squares, const double *in, double *out);
} Kernels;

extern const Kernels riata_baseline, riata_avx2;

#if defined(RIATA_X86) && defined(_WIN32)
/* clang-cl does not link what __builtin_cpu_supports needs, and windows.h defines common words. */
__declspec(dllimport) int __stdcall IsProcessorFeaturePresent(unsigned long feature);
static inline const Kernels *riata_avx2_if_usable(void) {
    return IsProcessorFeaturePresent(40 /* PF_AVX2_INSTRUCTIONS_AVAILABLE */) ? &riata_avx2 : NULL;
}
#elif defined(RIATA_X86)
static inline const Kernels *riata_avx2_if_usable(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &riata_avx2 : NULL;
}
#else
static inline const Kernels *riata_avx2_if_usable(void) { return NULL; }
#endif

#endif
