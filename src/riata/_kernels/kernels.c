/* See kernels.h. Sums use several accumulators, since the compiler may not reorder them. */
#include "kernels.h"

#include <math.h>

#include "elementary.h"
#include "quad.h"
#include "shortlist.h"

/* Calls `body` with the number of quads in a row, and `squares`, as compile-time values. */
#define BY_WIDTH(body, x)       \
    if (squares)                \
        body(x, 1, 1, in, out); \
    else if (width == 4)        \
        body(x, 1, 0, in, out); \
    else                        \
        body(x, 2, 0, in, out)

/* x times each lane, and with `squares` x times that in lane 2. */
INLINE Quad times(double x, Quad lanes, int squares) {
    const Bits second = {0, 0, -1, 0};
    if (squares) lanes = x * (Quad)((Bits)lanes & second) + (Quad)((Bits)lanes & ~second);
    return x * lanes;
}

INLINE Line line_of(Lines x, ptrdiff_t line) {
    const int64_t first = x.start[line] - x.start[0];
    return (Line){x.start[line + 1] - x.start[line], x.index + first, x.value + first};
}

/* The hardware fetches a stream too late when scattered loads compete with it. A
 * prefetch past the end of an array is harmless. */
INLINE void fetch_entries(Line x, ptrdiff_t i) {
    __builtin_prefetch((const void *)((uintptr_t)(x.value + i) + 192 * sizeof(double)));
    __builtin_prefetch((const void *)((uintptr_t)(x.index + i) + 192 * sizeof(int32_t)));
}

INLINE double dense_dot(Line x, const double *z) {
    Quad all = {0};
    ptrdiff_t i = 0;
    if (x.count >= 4 * WIDTH) {
        Wide sums[4] = {{0}};
        for (; i + 4 * WIDTH <= x.count; i += 4 * WIDTH)
            for (int k = 0; k < 4; k++)
                sums[k] += WIDE(x.value + i + WIDTH * k) * WIDE(z + i + WIDTH * k);
        const Wide total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        for (int k = 0; k < WIDTH; k += 4)
            all += (Quad){total[k], total[k + 1], total[k + 2], total[k + 3]};
    }
    for (; i + 4 <= x.count; i += 4) all += QUAD(x.value + i) * QUAD(z + i);
    double sum = (all[0] + all[1]) + (all[2] + all[3]);
    for (; i < x.count; i++) sum += x.value[i] * z[i];
    return sum;
}

INLINE double sparse_dot(Line x, const double *z) {
    if (x.count < 8) { /* adding up the lanes would cost more than the products */
        double sum = 0;
        for (ptrdiff_t i = 0; i < x.count; i++) sum += x.value[i] * z[x.index[i]];
        return sum;
    }
    Quad sums[2] = {{0}};
    ptrdiff_t i = 0;
    for (; i + 8 <= x.count; i += 8) {
        fetch_entries(x, i);
        for (int k = 0; k < 2; k++) {
            const int32_t *at = x.index + i + 4 * k;
            sums[k] += QUAD(x.value + i + 4 * k) * (Quad){z[at[0]], z[at[1]], z[at[2]], z[at[3]]};
        }
    }
    const Quad all = sums[0] + sums[1];
    double sum = (all[0] + all[1]) + (all[2] + all[3]);
    for (; i < x.count; i++) sum += x.value[i] * z[x.index[i]];
    return sum;
}

static double dot(const Line *x, const double *z) {
    return x->index ? sparse_dot(*x, z) : dense_dot(*x, z);
}

INLINE void add_line(Line x, double a, const double *weights, double *restrict z) {
    if (x.index && weights) {
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < x.count; i++)
            z[x.index[i]] += a * x.value[i] * weights[x.index[i]];
    } else if (x.index) {
        ptrdiff_t i = 0;
        for (; i + 8 <= x.count; i += 8) {
            fetch_entries(x, i);
            for (int k = 0; k < 8; k++) z[x.index[i + k]] += a * x.value[i + k];
        }
#pragma GCC unroll 4
        for (; i < x.count; i++) z[x.index[i]] += a * x.value[i];
    } else if (weights) {
        for (ptrdiff_t i = 0; i < x.count; i++) z[i] += a * x.value[i] * weights[i];
    } else {
        ptrdiff_t i = 0;
        for (; i + 8 <= x.count; i += 8)
            for (int k = 0; k < 8; k += WIDTH) WIDE(z + i + k) += a * WIDE(x.value + i + k);
        for (; i < x.count; i++) z[i] += a * x.value[i];
    }
}

static void axpy(const Line *x, double a, const double *weights, double *z) {
    add_line(*x, a, weights, z);
}

/* out = sum x * in[index], over rows of `in` that lie `step` doubles apart. */
INLINE void wide_dot(Line x, int quads, int squares, ptrdiff_t step, const double *in,
                     double *out) {
    Quad sums[4][2] = {{{0}}};
    ptrdiff_t i = 0;
    for (; i + 4 <= x.count; i += 4) {
        fetch_entries(x, i);
        for (int k = 0; k < 4; k++)
            for (int q = 0; q < quads; q++)
                sums[k][q] +=
                    times(x.value[i + k], QUAD(in + step * x.index[i + k] + 4 * q), squares);
    }
    for (; i < x.count; i++)
        for (int q = 0; q < quads; q++)
            sums[0][q] += times(x.value[i], QUAD(in + step * x.index[i] + 4 * q), squares);
    for (int q = 0; q < quads; q++)
        QUAD(out + 4 * q) = (sums[0][q] + sums[1][q]) + (sums[2][q] + sums[3][q]);
}

static void lanes_dot(Line x, const double *state, double *out) {
    wide_dot(x, 1, 0, 2 * SWEEP_LANES, state, out);
}

static void lanes_axpy(Line x, const double *a, double *state) {
    const Quad factor = QUAD(a);
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < x.count; i++) {
        double *row = state + 2 * SWEEP_LANES * (ptrdiff_t)x.index[i];
        QUAD(row) += factor * SPLAT(x.value[i]) * QUAD(row + SWEEP_LANES);
    }
}

/* Lists the wanted lines with no branch on each, and gives the others their NaN. */
INLINE ptrdiff_t list_wanted(Lines x, int width, int *lines, double *out) {
    ptrdiff_t count = 0;
    for (ptrdiff_t line = 0; line < x.count; line++) {
        lines[count] = line;
        count += !x.wanted || x.wanted[line];
    }
    for (ptrdiff_t i = 0; i < x.count * width; i++) out[i] = NAN;
    return count;
}

INLINE void wide_lines_dot(Lines x, int quads, int squares, const double *in, double *out) {
    int lines[CHUNK_LINES];
    const ptrdiff_t width = 4 * quads, count = list_wanted(x, width, lines, out);
    for (ptrdiff_t i = 0; i < count; i++)
        wide_dot(line_of(x, lines[i]), quads, squares, width, in, out + width * lines[i]);
}

static void lines_dot(Lines x, int width, int squares, const double *in, double *out) {
    if (width == 1) {
        int lines[CHUNK_LINES];
        const ptrdiff_t count = list_wanted(x, 1, lines, out);
        for (ptrdiff_t i = 0; i < count; i++) out[lines[i]] = sparse_dot(line_of(x, lines[i]), in);
    } else
        BY_WIDTH(wide_lines_dot, x);
}

INLINE void wide_lines_scatter(Lines x, int quads, int squares, const double *in, double *out) {
    const ptrdiff_t width = 4 * quads;
    for (ptrdiff_t line = 0; line < x.count; line++, in += width) {
        int any = squares;
        for (int lane = 0; lane < width; lane++) any |= in[lane] != 0;
        if (!any) continue;
        const Line entries = line_of(x, line);
        const Quad factors[2] = {QUAD(in), QUAD(in + width - 4)};
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < entries.count; i++) {
            double *row = out + width * entries.index[i];
            if (i % 4 == 0) fetch_entries(entries, i);
            for (int q = 0; q < quads; q++)
                QUAD(row + 4 * q) += times(entries.value[i], factors[q], squares);
        }
    }
}

static void lines_scatter(Lines x, int width, int squares, const double *in, double *out) {
    if (width == 1) {
        for (ptrdiff_t line = 0; line < x.count; line++)
            if (in[line] != 0) add_line(line_of(x, line), in[line], NULL, out);
    } else
        BY_WIDTH(wide_lines_scatter, x);
}

/* Asks for memory a little further along long lines, and in the next strip of short ones. */
INLINE void fetch_strip(Tile x, int height, ptrdiff_t b) {
    const int along = x.inner_step == 1;
    const ptrdiff_t step = along ? x.outer_step : x.inner_step;
    const ptrdiff_t ahead = step > 4096 ? 256 : step * (along ? height : x.inner);
    if (along) __builtin_prefetch(x.value + b % height * step + b + ahead, 0, 2);
    else if (step <= 4096) __builtin_prefetch(x.value + b * step + ahead, 0, 2);
}

/* Defines a product whose rows are `count` vectors of `size` doubles. `height` rows of the result
 * stay in registers while the inner index runs. */
#define TILE_DOT(name, Vector, size, count, product)                                            \
    INLINE void name##_strip(Tile x, int height, const double *in, double *out) {               \
        Vector sums[8];                                                                         \
        for (int k = 0; k < height * count; k++) sums[k] = *(Vector *)(out + size * k);         \
        for (ptrdiff_t b = 0; b < x.inner; b++) {                                               \
            fetch_strip(x, height, b);                                                          \
            for (int a = 0; a < height; a++)                                                    \
                for (int k = 0; k < count; k++) {                                               \
                    const double value = x.value[a * x.outer_step + b * x.inner_step];          \
                    const Vector lanes = *(const Vector *)(in + size * (count * b + k));        \
                    sums[count * a + k] += product;                                             \
                }                                                                               \
        }                                                                                       \
        for (int k = 0; k < height * count; k++) *(Vector *)(out + size * k) = sums[k];         \
    }                                                                                           \
    INLINE void name(Tile x, const double *in, double *out) {                                   \
        const int height = 8 / count;                                                           \
        ptrdiff_t a = 0;                                                                        \
        for (; a + height <= x.outer; a += height, x.value += height * x.outer_step)            \
            name##_strip(x, height, in, out + size * count * a);                                \
        for (; a < x.outer; a++, x.value += x.outer_step)                                       \
            name##_strip(x, 1, in, out + size * count * a);                                     \
    }

TILE_DOT(tile_sums, Quad, 4, 1, times(value, lanes, 1))
TILE_DOT(tile_dot_4, Quad, 4, 1, value * lanes)
TILE_DOT(tile_dot_8, Wide, WIDTH, (8 / WIDTH), value * lanes)

static void tile_dot(Tile x, int width, int squares, const double *in, double *out) {
    if (squares) tile_sums(x, in, out);
    else if (width == 4) tile_dot_4(x, in, out);
    else tile_dot_8(x, in, out);
}

/* Rows lie far apart in memory, so each is asked for some entries before its turn. */
INLINE void fetch_ahead(Line x, ptrdiff_t k, RowCopy rows) {
    if (k + 12 < x.count) __builtin_prefetch(rows.spans + 2 * (ptrdiff_t)x.index[k + 12]);
    if (k + 4 >= x.count) return;
    const ptrdiff_t i = x.index[k + 4];
    const char *start = (const char *)(rows.entries + rows.spans[2 * i]);
    const char *end = (const char *)(rows.entries + rows.spans[2 * i + 1]);
    for (int step = 0; step < 4; step++) __builtin_prefetch(start + 64 * step);
    __builtin_prefetch(end);
    if (rows.weights) __builtin_prefetch(rows.weights + rows.width * i);
}

static void join_rows(Line x, int32_t j, RowCopy rows, double *restrict out) {
    for (ptrdiff_t k = 0; k < x.count; k++) {
        const ptrdiff_t i = x.index[k], start = rows.spans[2 * i], end = ++rows.spans[2 * i + 1];
        const Entry *entries = rows.entries;
        fetch_ahead(x, k, rows);
        rows.entries[end - 1] = (Entry){x.value[k], j};
        if (rows.width == 1) {
            const double factor = x.value[k] * (rows.weights ? rows.weights[i] : 1);
#pragma GCC unroll 2
            for (ptrdiff_t e = start; e < end; e++)
                out[entries[e].column] += factor * entries[e].value;
        } else {
            const Quad factors = SPLAT(x.value[k]) * QUAD(rows.weights + SWEEP_LANES * i);
#pragma GCC unroll 2
            for (ptrdiff_t e = start; e < end; e++)
                QUAD(out + SWEEP_LANES * entries[e].column) += factors * SPLAT(entries[e].value);
        }
    }
}

const Kernels KERNELS = {
    dot,      axpy,      lanes_dot, lanes_axpy, lines_dot, lines_scatter,
    tile_dot, join_rows, shortlist, exp_each,   log_each,
};
