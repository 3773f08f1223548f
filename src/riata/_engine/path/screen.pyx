"""What the last two scans of X say about scores that have not been computed.

Along a path the residual moves almost in a plane. Write one as a theta_1 + b theta_2 + e in terms
of two that were scanned. Then, for every column and with no pass over X,

    |x . theta - (a x . theta_1 + b x . theta_2)|  <=  |x| |e|.

This proves that most features stay at zero for a whole block of alphas, and names the rest. It is
the Cauchy-Schwarz test of the gap safe rules (Fercoq, Gramfort and Salmon, 2015), but its sphere
holds the residual at hand, not the optimal one, and so is far smaller.
Sparse columns that are too short to enter (see `spans`) are neither scanned nor looked at.
"""

from libc.math cimport INFINITY, NAN, fabs, isfinite, isnan, sqrt
from libc.stdint cimport UINT16_MAX, int32_t

from riata._kernels.memory cimport reserve
from riata._penalties.penalty cimport feature_of, has_plain_units, l1_weight, pull, unit_size
from riata._kernels.simd cimport Scores, axpy, dot, kernels
from riata._engine.path.spans cimport least_tier

cdef enum:
    STRETCH = 512

cdef double LEAST_REMAINDER = 1e-6  # of the residual's norm, which covers the scans' rounding
cdef double LONGEST_FORECAST = 16   # in steps between two alphas
cdef double ADMISSION = 0.975       # the share of alpha that a forecast entry alpha must reach
cdef double WIDE_ADMISSION = 0.96   # where spare columns are sparse, or there is no trend to go by
cdef double SCOUTED_ADMISSION = 0.9  # after a scouting run, whose residual is rough
cdef double LOOKAHEAD = 0.6  # a scan takes in the columns that could enter at this share of alpha


cdef class Screen(Workspace):
    def __init__(self, Penalty penalty, Moments moments):
        self.penalty, self.moments = penalty, moments
        self.spans = Spans() if moments.design.sparse and has_plain_units(penalty) else None
        n = moments.design.n_rows
        reserve(self, &self.inverse_roots, n)
        reserve(self, &self.scaled, n * penalty.outputs)
        for i in range(n):
            self.inverse_roots[i] = 1 / sqrt(moments.weights[i]) if moments.weights[i] > 0 else 0

    cdef int begin(self) except -1 nogil:
        """Call when X has been measured."""
        return self.spans.measure(self.moments, self.penalty) if self.spans is not None else 0

    cdef double* add_scan(self, const double* residual, double alpha) except NULL nogil:
        """Keep `residual`, and return the place for its scores, which the caller fills in."""
        if self.n_scans and (self.n_scans == 1 or alpha < self.newer.alpha):
            self.newer, self.older = self.older, self.newer
        self.n_scans = min(self.n_scans + 1, 2)
        self.newer.alpha = alpha
        reserve(self, &self.newer.residual, length(self))
        reserve(self, &self.newer.scores, self.penalty.n_features * self.penalty.outputs)
        scale(self, residual, self.newer.residual)
        size, u, v = length(self), self.newer.residual, older_scan(self).residual
        self.uu, self.uv, self.vv = dot(size, u, u), dot(size, u, v), dot(size, v, v)
        return self.newer.scores

    cdef int queue_scan(
        self, const double* residual, double alpha, const uint8_t* holds, Batch scans,
    ) except -1 nogil:
        """Unless `holds` is NULL, it may leave out what is held, or is far from entering."""
        n, q = self.moments.design.n_rows, self.penalty.outputs
        scores = self.add_scan(residual, alpha)
        for k in range(q):
            scans.add(residual + k * n, 1, scores + k, q)
        if self.spans is not None and holds:
            tier = tier_at(self, LOOKAHEAD * alpha, self.newer.residual)
            self.spans.mark(tier, holds, scans.narrow(self.penalty.n_features))
        return 0

    cdef void predict(
        self, const Attempt* last, const Attempt* earlier, double alpha,
    ) noexcept nogil:
        """Have `find` look for units that will be near to entering at `alpha`.

        The residual is extrapolated from two attempts, or stays as it is where they are NULL.
        """
        cdef bint is_wide = self.moments.design.sparse or earlier == NULL
        share = WIDE_ADMISSION if is_wide else ADMISSION
        self.expect((SCOUTED_ADMISSION if last != NULL and earlier == NULL else share) * alpha)
        forecast = Forecast(1, 0, 0)
        if last != NULL:
            scale(self, last.residual, self.scaled)
            forecast = fit(self)
        if earlier != NULL and earlier.alpha > last.alpha:
            steps = min((last.alpha - alpha) / (earlier.alpha - last.alpha), LONGEST_FORECAST)
            scale(self, earlier.residual, self.scaled)
            before = fit(self)
            forecast.newer += steps * (forecast.newer - before.newer)
            forecast.older += steps * (forecast.older - before.older)
        self.forecasts[0], self.n_forecasts = Forecast(forecast.newer, forecast.older, 0), 1
        self.tier, self.is_proof = tier_at(self, alpha, self.newer.residual), False

    cdef void expect(self, double alpha) noexcept nogil:
        """Have `find` look for units that may enter, at alphas down to this one. See `bound`."""
        self.n_forecasts, self.threshold, self.tier, self.is_proof = 0, alpha, UINT16_MAX, True

    cdef void bound(self, const double* residual, double alpha) noexcept nogil:
        """Add a residual whose scores must be within `alpha`."""
        scale(self, residual, self.scaled)
        self.tier = min(self.tier, tier_at(self, alpha, self.scaled))
        exact = fit(self)
        share = self.threshold / alpha if alpha > self.threshold else 1
        self.forecasts[self.n_forecasts] = Forecast(
            share * exact.newer, share * exact.older, share * exact.margin
        )
        self.n_forecasts += 1

    cdef bint find(self, const uint8_t* holds, Candidates found, double* budget) except -1 nogil:
        """List the units that are not held and pass the threshold.

        Their entries are taken off `budget`, and the search fails when that runs out.
        """
        cdef int32_t units[STRETCH]
        cdef Py_ssize_t first = 0
        while first < self.penalty.n_units and budget[0] >= 0:
            count = min(STRETCH, self.penalty.n_units - first)
            for unit in units[:shortlist(self, first, count, units)]:
                if not holds[unit] and not found.listed[unit]:
                    examine(self, unit, found, budget)
            first += count
        return budget[0] >= 0


cdef inline Py_ssize_t length(Screen screen) noexcept nogil:
    return screen.moments.design.n_rows * screen.penalty.outputs


cdef void scale(Screen screen, const double* residual, double* out) noexcept nogil:
    n = screen.moments.design.n_rows
    for k in range(screen.penalty.outputs):
        for i in range(n):
            out[k * n + i] = residual[k * n + i] * screen.inverse_roots[i]


cdef Forecast fit(Screen screen) noexcept nogil:
    """Least squares of the residual in `scaled` on the two that were scanned, by Gram-Schmidt."""
    size, e = length(screen), screen.scaled
    u, v = screen.newer.residual, older_scan(screen).residual
    uu, uv, vv = screen.uu, screen.uv, screen.vv
    a = dot(size, u, e) / uu if uu > 0 else 0
    b, overlap = 0.0, uv / uu if uu > 0 else 0
    rounding = sqrt(dot(size, e, e))
    axpy(size, -a, u, e)
    if vv - overlap * uv > 1e-8 * vv:
        b = dot(size, v, e) / (vv - overlap * uv)
        for i in range(size):
            e[i] -= b * (v[i] - overlap * u[i])
        a -= b * overlap
    rounding += fabs(a) * sqrt(uu) + fabs(b) * sqrt(vv)
    margin = sqrt(dot(size, e, e)) + LEAST_REMAINDER * rounding
    return Forecast(a, b, margin)


cdef inline Scan* older_scan(Screen screen) noexcept nogil:
    return &screen.older if screen.n_scans == 2 else &screen.newer


cdef inline uint16_t tier_at(Screen screen, double alpha, const double* scaled) noexcept nogil:
    return least_tier(alpha, length(screen), scaled) if screen.spans is not None else 0


cdef Py_ssize_t shortlist(
    Screen screen, Py_ssize_t first, Py_ssize_t count, int32_t* units,
) noexcept nogil:
    """List those of `count` units that a quick look cannot rule out."""
    cdef int32_t live[STRETCH]
    if screen.penalty.is_separable and screen.penalty.outputs > 1:
        return shortlist_outputs(screen, first, count, units)
    if not has_plain_units(screen.penalty):
        for i in range(count):
            units[i] = first + i
        return count
    scores = Scores(
        screen.newer.scores, older_scan(screen).scores, screen.moments.reach,
        screen.penalty.factor, screen.penalty.scale, screen.threshold * screen.penalty.l1_ratio,
        &screen.forecasts[0], screen.n_forecasts,
    )
    if screen.spans is None:
        return kernels.shortlist(scores, NULL, first, count, units)
    count = screen.spans.select(screen.tier, first, count, live)
    return kernels.shortlist(scores, live, 0, count, units)


cdef Py_ssize_t shortlist_outputs(
    Screen screen, Py_ssize_t first, Py_ssize_t count, int32_t* units,
) noexcept nogil:
    """For features with several scores, from one bound that covers all the forecasts."""
    cdef double newer = 0, older = 0, margin = 0
    cdef Py_ssize_t n_listed = 0, q = screen.penalty.outputs
    cdef bint is_clear
    for forecast in screen.forecasts[:screen.n_forecasts]:
        newer, older = max(newer, fabs(forecast.newer)), max(older, fabs(forecast.older))
        margin = max(margin, forecast.margin)
    u, v = screen.newer.scores, older_scan(screen).scores
    for j in range(first, first + count):
        room = screen.threshold * l1_weight(screen.penalty, j) - margin * screen.moments.reach[j]
        is_clear = isfinite(newer + older + margin)
        for c in range(j * q, j * q + q):
            is_clear &= newer * fabs(u[c]) + older * fabs(v[c]) < room
        units[n_listed], n_listed = j, n_listed + (not is_clear)
    return n_listed


cdef int examine(Screen screen, Py_ssize_t unit, Candidates found, double* budget) except -1 nogil:
    cdef double entries = 0
    q, size = screen.penalty.outputs, unit_size(screen.penalty, unit)
    if size * q > 1 or not screen.worst:
        reserve(screen, &screen.worst, size * q)
    cdef bint is_unknown = False
    for i in range(size):
        j = feature_of(screen.penalty, unit, i)
        entries += screen.moments.design.column_entries(j)
        for k in range(q):
            screen.worst[i * q + k] = worst_score(screen, j, j * q + k)
            is_unknown |= isnan(screen.worst[i * q + k])
    strength = screen.penalty.entry_alpha(unit, screen.worst)
    if is_unknown:
        strength = INFINITY if screen.is_proof else 0
    if strength > screen.threshold:
        found.add(unit, strength)
        budget[0] -= entries
    return 0


cdef inline double worst_score(Screen screen, Py_ssize_t j, Py_ssize_t c) noexcept nogil:
    """Of all the scores that the forecasts allow, the one that pulls hardest; NaN if unknown."""
    cdef double high = 0, low = 0
    newer, older = screen.newer.scores[c], older_scan(screen).scores[c]
    reach = screen.moments.reach[j]
    if reach == 0:
        return 0
    for forecast in screen.forecasts[:screen.n_forecasts]:
        score = forecast.newer * newer + forecast.older * older
        if isnan(score + forecast.margin * reach):
            return NAN
        high = max(high, score + forecast.margin * reach)
        low = min(low, score - forecast.margin * reach)
    return high if pull(screen.penalty, j, high) >= pull(screen.penalty, j, low) else low
