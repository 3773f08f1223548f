/* The inner loops that BLAS has no routine for. kernels.c is compiled once per instruction set.
 *
 * In a product of X with several vectors, one load of X feeds them all. A sparse X has them
 * interleaved: entry i of each lies in one row of `width` (1, 4 or 8) doubles. With `squares`, the
 * third of three vectors takes x * x in place of x, which gives column moments in the same pass.
 */
#ifndef RIATA_KERNELS_H
#define RIATA_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#define SWEEP_LANES 4
#define CHUNK_LINES 256 /* the most in `Lines` or a `Tile` */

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
    const uint8_t *wanted; /* by line, or NULL for all; `lines_dot` gives NaN for the others */
} Lines;

/* Lines of a dense matrix. Entry b of line a is value[a * step + b]. */
typedef struct {
    ptrdiff_t count, length, step;
    const double *value;
} Tile;

/* Vectors that begin `step` doubles apart. */
typedef struct {
    double *value;
    ptrdiff_t step;
} Planes;

/* A sparse matrix by rows. Row i is the entries from spans[2 i] up to spans[2 i + 1]. */
#pragma pack(push, 4)
typedef struct {
    double value;
    int32_t column;
} Entry;
#pragma pack(pop)

typedef struct {
    const int64_t *spans;
    const Entry *entries;
    const double *weights; /* `width` for each row; NULL for ones if the width is 1 */
    int width;             /* 1 or SWEEP_LANES */
} RowCopy;

/* A score is newer * Scores.newer + older * Scores.older, give or take margin * Scores.reach. */
typedef struct {
    double newer, older, margin;
} Forecast;

/* By feature. A score's limit is `limit` times `factor` and `scale`, where NULL stands for ones. */
typedef struct {
    const double *newer, *older, *reach, *factor, *scale;
    double limit;
    const Forecast *forecasts;
    ptrdiff_t n_forecasts;
} Scores;

typedef struct {
    /* x . z, and z += a * weights * x (NULL weights are ones). */
    double (*dot)(const Line *x, const double *z);
    void (*axpy)(const Line *x, double a, const double *weights, double *z);
    /* The same for SWEEP_LANES problems. A row of `state` is their z, then their weights. */
    void (*lanes_dot)(Line x, const double *state, double *out);
    void (*lanes_axpy)(Line x, const double *a, double *state);
    /* out[line] = sum x * in[index], and out[index] += x * in[line]. */
    void (*lines_dot)(Lines x, int width, int squares, const double *in, double *out);
    void (*lines_scatter)(Lines x, int width, int squares, const double *in, double *out);
    /* out[a] += sum_b x[a, b] * in[b], and out[b] += sum_a x[a, b] * in[a], for 1 to 8 vectors. */
    void (*tile_dots)(Tile x, int count, int squares, Planes in, Planes out);
    void (*tile_axpys)(Tile x, int count, int squares, Planes in, Planes out);
    /* For x that is column j of the rows: out += x[i] * weights[i] * row i, up to column j. */
    void (*add_rows)(Line x, int32_t j, RowCopy rows, double *out);
    /* Lists those of `count` features, from `first` on in `order` (NULL for 0, 1, ...), that some
     * forecast lets pass their limit, or that have NaN. Returns how many they are. */
    ptrdiff_t (*shortlist)(Scores scores, const int32_t *order, ptrdiff_t first, ptrdiff_t count,
                           int32_t *out);
    /* In place, to about an ulp. The logarithm is only for positive numbers of the normal range. */
    void (*exp)(ptrdiff_t count, double *x);
    void (*log)(ptrdiff_t count, double *x);
} Kernels;

#endif
