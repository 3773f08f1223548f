/* Part of kernels.c: the bounds of `screen`, for many features at once. */
#include "kernels.h"
#include "quad.h"

/* Four entries of x: those at `at`, or the consecutive ones from `first` if that is NULL. */
INLINE Quad pick(const double *x, const int32_t *at, ptrdiff_t first) {
    return at ? (Quad){x[at[0]], x[at[1]], x[at[2]], x[at[3]]} : QUAD(x + first);
}

INLINE Bits may_pass(Scores s, const int32_t *at, ptrdiff_t first) {
    const Quad newer = pick(s.newer, at, first), older = pick(s.older, at, first);
    const Quad reach = pick(s.reach, at, first);
    Quad limit = SPLAT(s.limit);
    if (s.factor) limit *= pick(s.factor, at, first);
    if (s.scale) limit *= pick(s.scale, at, first);
    Bits passes = {0};
    for (const Forecast *f = s.forecasts; f < s.forecasts + s.n_forecasts; f++) {
        const Quad size = (Quad)((Bits)(f->newer * newer + f->older * older) & INT64_MAX);
        passes |= ~(Bits)(size + f->margin * reach <= limit);
    }
    return passes;
}

/* Verdicts are collected as the bits of a word, since a branch on each could not be predicted. */
static ptrdiff_t shortlist(Scores s, const int32_t *order, ptrdiff_t first, ptrdiff_t count,
                           int32_t *out) {
    ptrdiff_t n_listed = 0;
    for (const ptrdiff_t end = first + count; first < end; first += 64) {
        const int length = end - first < 64 ? end - first : 64;
        int32_t padded[64];
        const int32_t *at = order ? order + first : NULL;
        if (length < 64) {
            for (int i = 0; i < 64; i++)
                padded[i] = at ? at[i < length ? i : 0] : first + (i < length ? i : 0);
            at = padded;
        }
        UnsignedBits found = {0}, places = {1, 2, 4, 8};
        for (int i = 0; i < length; i += 4, places <<= 4)
            found |= places & (UnsignedBits)may_pass(s, at ? at + i : NULL, first + i);
        uint64_t word = (found[0] | found[1] | found[2] | found[3]) & UINT64_MAX >> (64 - length);
        for (; word; word &= word - 1)
            out[n_listed++] = at ? at[__builtin_ctzll(word)] : first + __builtin_ctzll(word);
    }
    return n_listed;
}
