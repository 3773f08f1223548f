"""The latest solutions along a path, from which the next one starts."""

from riata._kernels.memory cimport compress, copy, extend, reserve

cdef enum:
    NO_INDEX = -3
    CACHE_PERIOD = 12  # alphas, of which the first two compute their caches afresh


cdef class History(Workspace):
    def __init__(self, Penalty penalty):
        self.penalty, self.extrapolates = penalty, True

    cdef void restart(self) noexcept nogil:
        for i in range(RING):
            self.attempts[i].index = NO_INDEX
        self.cached[:] = [NO_INDEX, NO_INDEX]

    cdef int load(self, Py_ssize_t index, double alpha) except -1 nogil:
        """Make `current` the earlier attempt at this alpha, or else a prediction."""
        self.current = attempt = recall(self, index)
        self.extrapolation = 0
        if attempt.index != index:
            predict(self, attempt, recall(self, index - 1), recall(self, index - 2), alpha)
            attempt.index, attempt.summary.n_iter = index, 0
        attempt.alpha, attempt.verified = alpha, False
        return pad(self, attempt)

    cdef void mark_used(self, Py_ssize_t first, uint8_t* used) noexcept nogil:
        """Mark the slots that are not zero in some attempt from `first` on."""
        q = self.penalty.outputs
        for i in range(RING):
            attempt = &self.attempts[i]
            if attempt.index >= max(first, -1):
                for c in range(attempt.size):
                    if attempt.point[q + c] != 0:
                        used[c // q] = True

    cdef void keep(self, Py_ssize_t first, const uint8_t* kept) noexcept nogil:
        """Cut the attempts from `first` on down to the slots that will stay in the working set."""
        q = self.penalty.outputs
        for i in range(RING):
            attempt = &self.attempts[i]
            size = attempt.size // q if attempt.index >= max(first, -1) else 0
            attempt.size = compress(size, q, kept, attempt.point + q, attempt.point + q)

    cdef void drop_cache(self) noexcept nogil:
        self.cached[self.current.index & 1] = NO_INDEX

    cdef int save_cache(self, Py_ssize_t length, const double* cache) except -1 nogil:
        parity = self.current.index & 1
        reserve(self, &self.caches[parity], length)
        copy(length, cache, self.caches[parity])
        self.cached[parity] = self.current.index
        return 0

    cdef bint predict_cache(
        self, Py_ssize_t length, double* cache, const double* coef, double* rest,
    ) noexcept nogil:
        """Extrapolate the saved caches as the point was, which saves a pass over the columns.

        `rest` is what `coef` has besides: zero, but for those that stopped at a kink or bound.
        """
        index, steps, q = self.current.index, self.extrapolation, self.penalty.outputs
        last, earlier = recall(self, index - 1), recall(self, index - 2)
        newer, older = self.caches[~index & 1], self.caches[index & 1]
        if self.cached[~index & 1] != index - 1 or self.cached[index & 1] != index - 2:
            return False
        # Both caches are renewed, or the older one's error would pass for a slope, and grow.
        if steps == 0 or index % CACHE_PERIOD < 2:
            return False
        for i in range(length):
            cache[i] = newer[i] + steps * (newer[i] - older[i])
        for c in range(self.penalty.size):
            w = last.point[q + c]
            rest[c] = coef[c] - (w + steps * (w - earlier.point[q + c]))
        return True


cdef int pad(History history, Attempt* attempt) except -1 nogil:
    """Give an attempt zeros for the features that came after it."""
    q, size = history.penalty.outputs, history.penalty.size
    extend(history, &attempt.point, q + attempt.size, q + size)
    attempt.size = size
    return 0


cdef int predict(
    History history, Attempt* attempt, Attempt* last, Attempt* earlier, double alpha,
) except -1 nogil:
    """Continue the line through the last two solutions.

    Between its kinks, the lasso's path is such a line (Efron and others, 2004).
    """
    q = history.penalty.outputs
    attempt.size = 0
    pad(history, attempt)
    pad(history, last)
    copy(q + last.size, last.point, attempt.point)
    if not (history.extrapolates and last.index > 0 and earlier.alpha > last.alpha):
        return 0
    pad(history, earlier)
    history.extrapolation = min((last.alpha - alpha) / (earlier.alpha - last.alpha), 1.5)
    for i in range(q + last.size):
        attempt.point[i] += history.extrapolation * (last.point[i] - earlier.point[i])
    history.penalty.project_orthant(last.point + q, attempt.point + q)
    return 0
