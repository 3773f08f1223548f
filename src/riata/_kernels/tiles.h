/* Products of a dense tile with up to eight vectors, in one pass; see kernels.h.
 * BLAS has no such routine: gemv takes one vector, and gemm first copies X. */
#pragma once

#include "kernels.h"
#include "quad.h"

#define HEIGHT 4                      /* lines that are read side by side */
#define TOGETHER (WIDTH == 8 ? 4 : 3) /* vectors, whose sums for those lines fit the registers */
#define AHEAD (192 * sizeof(double))  /* of a line's next entry, for a prefetch */

/* Calls `body` for a few vectors at a time, with their number and `squares` as constants. */
#define BY_VECTORS(body, ...)                                \
    if (squares) body(__VA_ARGS__, 0, 3, 1);                 \
    for (int k = 0; k < count && !squares; k += TOGETHER) {  \
        if (count - k == 1) body(__VA_ARGS__, k, 1, 0);      \
        else if (count - k == 2) body(__VA_ARGS__, k, 2, 0); \
        else if (count - k == 3) body(__VA_ARGS__, k, 3, 0); \
        else body(__VA_ARGS__, k, TOGETHER, 0);              \
    }

/* What vector k is multiplied by. */
#define TERM(x, k) (squares && (k) == 2 ? (Wide)((x) * (x)) : (Wide)(x))

typedef struct {
    const double *line[HEIGHT];
    ptrdiff_t number[HEIGHT], length;
    int height; /* the lines that count: the others repeat the first */
} Strip;

/* Of `count` lines, which are listed unless `lines` is NULL. A strip's lines lie far apart, so that
 * each continues a stream of its own from the strip before. */
INLINE Strip strip_at(Tile x, const int *lines, ptrdiff_t count, ptrdiff_t first) {
    const ptrdiff_t apart = (count + HEIGHT - 1) / HEIGHT;
    Strip strip = {.length = x.length};
    for (int a = 0; a < HEIGHT; a++) {
        const int counts = first + a * apart < count;
        const ptrdiff_t place = counts ? first + a * apart : first;
        strip.height += counts;
        strip.number[a] = lines ? lines[place] : place;
        strip.line[a] = x.value + strip.number[a] * x.step;
    }
    return strip;
}

INLINE Wide read_ahead(const double *entries) {
    __builtin_prefetch((const void *)((uintptr_t)entries + AHEAD));
    return WIDE(entries);
}

/* The last WIDTH entries of a line, with zeros for those that whole vectors have covered. */
INLINE Wide tail_of(const double *line, ptrdiff_t length) {
    const WideBits is_left = (WideBits)(PLACES >= SPREAD((double)(WIDTH - length % WIDTH)));
    return (Wide)((WideBits)WIDE(line + length - WIDTH) & is_left);
}

INLINE void strip_dots(Strip s, Planes in, Planes out, int first, int count, int squares) {
    Wide sums[HEIGHT][4] = {{{0}}};
    in.value += first * in.step;
    for (ptrdiff_t b = 0; b + WIDTH <= s.length; b += WIDTH)
        for (int a = 0; a < HEIGHT; a++) {
            const Wide x = read_ahead(s.line[a] + b);
            for (int k = 0; k < count; k++)
                sums[a][k] += TERM(x, k) * WIDE(in.value + k * in.step + b);
        }
    if (s.length % WIDTH)
        for (int a = 0; a < HEIGHT; a++) {
            const Wide x = tail_of(s.line[a], s.length);
            for (int k = 0; k < count; k++)
                sums[a][k] += TERM(x, k) * WIDE(in.value + k * in.step + s.length - WIDTH);
        }
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) {
        const Quad totals = totals_of(sums[0][k], sums[1][k], sums[2][k], sums[3][k]);
        for (int a = 0; a < HEIGHT; a++)
            if (a < s.height) out.value[(first + k) * out.step + s.number[a]] += totals[a];
    }
}

INLINE void strip_axpys(Strip s, Planes in, Planes out, Wide *tails, int first, int count,
                        int squares) {
    Wide factors[HEIGHT][4];
    in.value += first * in.step, out.value += first * out.step;
    for (int a = 0; a < HEIGHT; a++)
        for (int k = 0; k < count; k++)
            factors[a][k] = SPREAD(a < s.height ? in.value[k * in.step + s.number[a]] : 0);
    for (ptrdiff_t b = 0; b + WIDTH <= s.length; b += WIDTH) {
        Wide x[HEIGHT];
        for (int a = 0; a < HEIGHT; a++) x[a] = read_ahead(s.line[a] + b);
        for (int k = 0; k < count; k++) {
            Wide sum = WIDE(out.value + k * out.step + b);
            for (int a = 0; a < HEIGHT; a++) sum += TERM(x[a], k) * factors[a][k];
            WIDE(out.value + k * out.step + b) = sum;
        }
    }
    if (s.length % WIDTH)
        for (int a = 0; a < HEIGHT; a++) {
            const Wide x = tail_of(s.line[a], s.length);
            for (int k = 0; k < count; k++) tails[first + k] += TERM(x, k) * factors[a][k];
        }
}

/* Either product, for lines that are shorter than a vector. */
static void narrow_product(Tile x, int count, int squares, int along, Planes in, Planes out) {
    for (int k = 0; k < count; k++)
        for (ptrdiff_t b = 0; b < x.length; b++) {
            const double *from = in.value + k * in.step;
            double *to = out.value + k * out.step, sum = 0;
            for (ptrdiff_t a = 0; a < x.count; a++) {
                const double value = x.value[a * x.step + b];
                const double term = squares && k == 2 ? value * value : value;
                if (along) to[a] += term * from[b];
                else if (squares || from[a] != 0) sum += term * from[a];
            }
            if (!along) to[b] += sum;
        }
}

static void tile_dots(Tile x, int count, int squares, Planes in, Planes out) {
    if (x.length < WIDTH) {
        narrow_product(x, count, squares, 1, in, out);
        return;
    }
    for (ptrdiff_t first = 0; first * HEIGHT < x.count; first++) {
        const Strip strip = strip_at(x, NULL, x.count, first);
        BY_VECTORS(strip_dots, strip, in, out)
    }
}

static void tile_axpys(Tile x, int count, int squares, Planes in, Planes out) {
    if (x.length < WIDTH) {
        narrow_product(x, count, squares, 0, in, out);
        return;
    }
    Wide tails[8] = {{0}};
    int lines[CHUNK_LINES], n_used = 0;
    for (int a = 0; a < x.count; a++) { /* a line whose factors are all zero is not read */
        int is_used = squares;
        for (int k = 0; k < count; k++) is_used |= in.value[k * in.step + a] != 0;
        lines[n_used] = a;
        n_used += is_used;
    }
    for (ptrdiff_t first = 0; first * HEIGHT < n_used; first++) {
        const Strip strip = strip_at(x, lines, n_used, first);
        BY_VECTORS(strip_axpys, strip, in, out, tails)
    }
    for (int k = 0; k < count; k++) WIDE(out.value + k * out.step + x.length - WIDTH) += tails[k];
}
