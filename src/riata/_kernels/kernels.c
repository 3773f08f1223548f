/* See kernels.h. Sums use several accumulators, since the compiler may not reorder them. */
#include "kernels.h"

#include <math.h>

#include "elementary.h"
#include "quad.h"
#include "shortlist.h"
#include "tiles.h"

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

INLINE int has_past(Lines x, ptrdiff_t line) { return x.start[line + 1] - x.start[0] >= 4; }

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
        all = fold((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
    for (; i + 4 <= x.count; i += 4) all += QUAD(x.value + i) * QUAD(z + i);
    double sum = (all[0] + all[1]) + (all[2] + all[3]);
    for (; i < x.count; i++) sum += x.value[i] * z[i];
    return sum;
}

/* A sparse line goes four entries at a time. Its last four overlap the ones before, and this zeroes
 * the terms that are so repeated: a second loop would end on a second mispredicted branch.
 * With `has_past`, entries before the line can be read too, so it may be shorter than four. */
INLINE Quad unrepeated(Quad terms, ptrdiff_t left) {
    return (Quad)((Bits)terms & ((Bits){3, 2, 1, 0} < left));
}

INLINE Quad four_terms(Line x, ptrdiff_t i, const double *z) {
    const int32_t *at = x.index + i;
    return QUAD(x.value + i) * (Quad){z[at[0]], z[at[1]], z[at[2]], z[at[3]]};
}

INLINE double sparse_dot(Line x, int has_past, const double *z) {
    ptrdiff_t i = 0;
    if (!has_past && x.count < 4) {
        double sum = 0;
        for (; i < x.count; i++) sum += x.value[i] * z[x.index[i]];
        return sum;
    }
    Quad sums = {0};
    for (; i + 4 < x.count; i += 4) {
        fetch_entries(x, i);
        sums += four_terms(x, i, z);
    }
    sums += unrepeated(four_terms(x, x.count - 4, z), x.count - i);
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

INLINE void add_each(Line x, double a, const double *weights, double *restrict z) {
    for (ptrdiff_t i = 0; i < x.count; i++)
        z[x.index[i]] += a * x.value[i] * (weights ? weights[x.index[i]] : 1);
}

INLINE void add_four(const int32_t *at, Quad terms, const double *weights, double *z) {
    for (int k = 0; k < 4; k++) z[at[k]] += weights ? terms[k] * weights[at[k]] : terms[k];
}

INLINE void sparse_axpy(Line x, int has_past, double a, const double *weights, double *restrict z) {
    ptrdiff_t i = 0;
    if (!has_past && x.count < 4) {
        add_each(x, a, weights, z);
        return;
    }
    for (; i + 4 < x.count; i += 4) {
        fetch_entries(x, i);
        add_four(x.index + i, a * QUAD(x.value + i), weights, z);
    }
    const Quad last = unrepeated(a * QUAD(x.value + x.count - 4), x.count - i);
    add_four(x.index + x.count - 4, last, weights, z);
}

static double dot(const Line *x, const double *z) {
    return x->index ? sparse_dot(*x, 0, z) : dense_dot(*x, z);
}

static void axpy(const Line *line, double a, const double *weights, double *restrict z) {
    const Line x = *line;
    if (x.index && weights) {
        sparse_axpy(x, 0, a, weights, z);
    } else if (x.index) {
        sparse_axpy(x, 0, a, NULL, z);
    } else if (weights) {
        for (ptrdiff_t i = 0; i < x.count; i++) z[i] += a * x.value[i] * weights[i];
    } else {
        ptrdiff_t i = 0;
        for (; i + 8 <= x.count; i += 8)
            for (int k = 0; k < 8; k += WIDTH) WIDE(z + i + k) += a * WIDE(x.value + i + k);
        for (; i < x.count; i++) z[i] += a * x.value[i];
    }
}

/* Entry i of x times its row of `in`, whose rows lie `step` doubles apart. */
#define WIDE_TERM(value, i, q) times(value, QUAD(in + step * x.index[i] + 4 * (q)), squares)

INLINE void wide_dot(Line x, int has_past, int quads, int squares, ptrdiff_t step, const double *in,
                     double *out) {
    Quad sums[4][2] = {{{0}}};
    ptrdiff_t i = 0;
    for (; i + 4 < x.count; i += 4) {
        fetch_entries(x, i);
        for (int k = 0; k < 4; k++)
            for (int q = 0; q < quads; q++) sums[k][q] += WIDE_TERM(x.value[i + k], i + k, q);
    }
    if (has_past || x.count >= 4) {
        const Quad last = unrepeated(QUAD(x.value + x.count - 4), x.count - i);
        for (int k = 0; k < 4; k++)
            for (int q = 0; q < quads; q++) sums[k][q] += WIDE_TERM(last[k], x.count - 4 + k, q);
    } else {
        for (; i < x.count; i++)
            for (int q = 0; q < quads; q++) sums[0][q] += WIDE_TERM(x.value[i], i, q);
    }
    for (int q = 0; q < quads; q++)
        QUAD(out + 4 * q) = (sums[0][q] + sums[1][q]) + (sums[2][q] + sums[3][q]);
}

static void lanes_dot(Line x, const double *state, double *out) {
    wide_dot(x, 0, 1, 0, 2 * SWEEP_LANES, state, out);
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
    if (count < x.count)
        for (ptrdiff_t i = 0; i < x.count * width; i++) out[i] = NAN;
    return count;
}

INLINE void wide_lines_dot(Lines x, int quads, int squares, const double *in, double *out) {
    int lines[CHUNK_LINES];
    const ptrdiff_t width = 4 * quads, count = list_wanted(x, width, lines, out);
    for (const int *line = lines; line < lines + count; line++)
        wide_dot(line_of(x, *line), has_past(x, *line), quads, squares, width, in,
                 out + width * *line);
}

static void lines_dot(Lines x, int width, int squares, const double *in, double *out) {
    if (width == 1 && !x.wanted) {
        ptrdiff_t line = 0;
        for (; line < x.count && !has_past(x, line); line++)
            out[line] = sparse_dot(line_of(x, line), 0, in);
        for (; line < x.count; line++) out[line] = sparse_dot(line_of(x, line), 1, in);
    } else if (width == 1) {
        int lines[CHUNK_LINES];
        const ptrdiff_t count = list_wanted(x, 1, lines, out);
        for (ptrdiff_t i = 0; i < count; i++)
            out[lines[i]] = sparse_dot(line_of(x, lines[i]), has_past(x, lines[i]), in);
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
            if (squares && i + 24 < entries.count)
                __builtin_prefetch(out + width * entries.index[i + 24], 1);
            for (int q = 0; q < quads; q++)
                QUAD(row + 4 * q) += times(entries.value[i], factors[q], squares);
        }
    }
}

static void lines_scatter(Lines x, int width, int squares, const double *in, double *out) {
    /* Short lines of one length, as one-hot rows are, end on a branch that is predicted. */
    const ptrdiff_t length = x.start[1] - x.start[0];
    if (width == 1 && length < 8 && x.start[x.count] - x.start[0] == x.count * length) {
        for (ptrdiff_t line = 0; line < x.count; line++) {
            fetch_entries(line_of(x, line), 0);
            if (in[line] != 0) add_each(line_of(x, line), in[line], NULL, out);
        }
    } else if (width == 1) {
        for (ptrdiff_t line = 0; line < x.count; line++)
            if (in[line] != 0) sparse_axpy(line_of(x, line), has_past(x, line), in[line], NULL, out);
    } else
        BY_WIDTH(wide_lines_scatter, x);
}

/* Rows lie far apart in memory, so each is asked for some entries before its turn. */
INLINE void fetch_ahead(Line x, ptrdiff_t k, RowCopy rows) {
    if (k + 12 < x.count) __builtin_prefetch(rows.spans + 2 * (ptrdiff_t)x.index[k + 12]);
    if (k + 4 >= x.count) return;
    const ptrdiff_t i = x.index[k + 4];
    const char *start = (const char *)(rows.entries + rows.spans[2 * i]);
    const char *end = (const char *)(rows.entries + rows.spans[2 * i + 1]);
    __builtin_prefetch(start);
    __builtin_prefetch(end - 1);
    if (end - start > 128)
        for (int step = 1; step < 24; step++)
            __builtin_prefetch(start + (start + 64 * step < end ? 64 * step : 0));
    if (rows.weights) __builtin_prefetch(rows.weights + rows.width * i);
}

static void add_rows(Line x, int32_t j, RowCopy rows, double *restrict out) {
    for (ptrdiff_t k = 0; k < x.count; k++) {
        const ptrdiff_t i = x.index[k];
        const Entry *entry = rows.entries + rows.spans[2 * i];
        fetch_ahead(x, k, rows);
        if (rows.width == 1) {
            const double factor = x.value[k] * (rows.weights ? rows.weights[i] : 1);
            do out[entry->column] += factor * entry->value;
            while (entry++->column != j);
        } else {
            const Quad factors = SPLAT(x.value[k]) * QUAD(rows.weights + SWEEP_LANES * i);
            do QUAD(out + SWEEP_LANES * entry->column) += factors * SPLAT(entry->value);
            while (entry++->column != j);
        }
    }
}

const Kernels KERNELS = {
    dot,       axpy,       lanes_dot, lanes_axpy, lines_dot, lines_scatter,
    tile_dots, tile_axpys, add_rows,  shortlist,  exp_each,  log_each,
};
