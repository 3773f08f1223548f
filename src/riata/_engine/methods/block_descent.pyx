"""Block coordinate descent (Tseng, 2001), for groups whose columns need not be orthogonal."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from riata._engine.methods.descent cimport Descent
from riata._engine.methods.factor cimport Factor
from riata._engine.methods.newton cimport LARGEST_ACTIVE_SET, append_cost
from riata._engine.quadratic.hessian cimport Hessian
from riata._kernels.memory cimport copy, extend, reserve
from riata._kernels.simd cimport dot
from riata._penalties.blocks cimport BlockPenalty, block_at

cdef enum:
    MOST_HALVINGS = 40  # of a Newton step, which along a flat direction passes a kink by far
    LARGEST_KEPT = 256  # features in a block whose own Gram matrix is kept
    MAX_INNER = 30

cdef double INNER_SHARE = 0.01  # of a block's decrease so far, at which a step is its last


cdef class ActiveHessian(Hessian):
    """H plus the penalty's curvature, as `BlockPenalty.expand` gives it. It is only factorised."""

    cdef void* base
    cdef int32_t* blocks   # by coordinate
    cdef double* radial

    def __init__(self, Py_ssize_t outputs):
        self.outputs = outputs

    cdef int entries(
        self, int32_t coordinate, Py_ssize_t count, const int32_t* others, double* out,
    ) except -1 nogil:
        (<Hessian>self.base).entries(coordinate, count, others, out)
        for i in range(count):
            if others[i] % self.outputs != coordinate % self.outputs:
                out[i] = 0
            if self.blocks[others[i]] == self.blocks[coordinate]:
                out[i] -= self.radial[others[i]] * self.radial[coordinate]
        return 0


cdef class BlockDescent(Descent):
    cdef BlockPenalty blocks
    cdef ActiveHessian active_hessian
    cdef Factor factor
    cdef int32_t* active
    cdef Py_ssize_t n_kept_blocks, n_kept
    cdef int64_t* kept_at  # by block: 1 + where its Gram matrices start in `kept`
    cdef double* kept
    cdef double* trial     # like `coef`
    cdef double* local     # four vectors that follow a block

    def __init__(self, model, BlockPenalty penalty):
        Descent.__init__(self, model, penalty)
        self.blocks, self.factor = penalty, Factor()
        self.active_hessian = ActiveHessian(penalty.outputs)

    cdef int resize(self, Py_ssize_t size) except -1 nogil:
        n_blocks = self.blocks.n_blocks
        extend(self, &self.kept_at, min(self.n_kept_blocks, n_blocks), n_blocks)
        self.n_kept_blocks = n_blocks
        reserve(self, &self.trial, size)
        reserve(self, &self.active, size)
        reserve(self, &self.local, 4 * size)
        return Descent.resize(self, size)

    cdef int forget_factors(self) except -1 nogil:
        self.n_kept = 0
        extend(self, &self.kept_at, 0, self.n_kept_blocks)
        return Descent.forget_factors(self)

    cdef int sweep(self) except -1 nogil:
        for b in range(self.blocks.n_blocks):
            if b % 16 == 15:
                self.model.batch.runner.poll()
            if self.awake[block_at(self.blocks, b).coordinates[0]]:
                update_block(self, <Hessian>self.model.form, b)
        return 0

    cdef double plan_newton(self) except -1 nogil:
        diagonal = (<Hessian>self.model.form).diagonal
        self.n_active = self.penalty.list_active(self.model.coef, diagonal, self.active)
        if self.n_active > LARGEST_ACTIVE_SET:
            return INFINITY
        return 2 * append_cost(0, self.n_active, <Hessian>self.model.form)  # it takes two or so

    cdef double newton_step(self) except -1 nogil:
        if self.n_active == 0:
            return 0
        direction = self.local
        expand_penalty(self, <Hessian>self.model.form)
        self.factor.size = 0
        self.factor.append(
            self.n_active, self.active, self.active_hessian, self.penalty.l2,
            self.model.batch.runner,
        )
        for i in range(self.n_active):
            direction[i] = self.trial[self.active[i]]
        self.factor.solve(direction)
        return search_line(self, <Hessian>self.model.form, direction)

    cdef double factored_degrees(self) except -2 nogil:
        return -1


cdef int update_block(BlockDescent descent, Hessian hessian, Py_ssize_t b) except -1 nogil:
    cdef bint was_zero = True, is_zero = True
    block, q = block_at(descent.blocks, b), descent.model.outputs
    w, start = descent.model.coef, descent.before
    for i in range(block.size):
        c, descent.local[i] = block.coordinates[i], 0
        if hessian.diagonal[c] > 0:
            descent.local[i] = descent.model.slope[c] - hessian.product(c // q, i % q)
        was_zero &= w[c] == 0
    minimise_block(descent, hessian, b)
    for c in block.coordinates[:block.size]:
        is_zero &= w[c] == 0
        if w[c] != start[c]:
            hessian.add(c // q, c % q, w[c] - start[c])
            descent.tally.n_moved += 1
    descent.tally.n_flipped += was_zero != is_zero
    descent.awake[block.coordinates[0]] = not (was_zero and is_zero)
    return 0


cdef int minimise_block(BlockDescent descent, Hessian hessian, Py_ssize_t b) except -1 nogil:
    """Proximal gradient steps of spectral length, from the scores at the start of `local`."""
    cdef double lipschitz = 1, gained = 0
    block, w, trial = block_at(descent.blocks, b), descent.model.coef, descent.trial
    size, scores = block.size, descent.local
    metric, moves, curved = scores + size, scores + 2 * size, scores + 3 * size
    for _ in range(MAX_INNER):
        for i in range(size):
            metric[i] = lipschitz * hessian.diagonal[block.coordinates[i]]
            moves[i] = scores[i] + metric[i] * w[block.coordinates[i]]
        descent.blocks.minimise(block, metric, moves, moves)
        length = 0.0
        for i in range(size):
            c = block.coordinates[i]
            trial[c], moves[i] = moves[i], moves[i] - w[c]
            length += moves[i] * hessian.diagonal[c] * moves[i]
        penalty_change = descent.blocks.block_change(block, w, trial)
        if length == 0 and penalty_change == 0:
            break
        curve_block(descent, hessian, b, moves, curved)
        energy = dot(size, moves, curved)
        if energy <= 1.9 * lipschitz * length:  # under twice the curvature, a step always descends
            gain = dot(size, moves, scores) - energy / 2 - penalty_change
            gained += gain
            for i in range(size):
                w[block.coordinates[i]] = trial[block.coordinates[i]]
                scores[i] -= curved[i]
            if size == descent.model.outputs or gain <= INNER_SHARE * gained or length == 0:
                break
        lipschitz = max(energy / length, 1e-6)
    descent.tally.decrease += gained
    return 0


cdef int curve_block(
    BlockDescent descent, Hessian hessian, Py_ssize_t b, const double* vector, double* out,
) except -1 nogil:
    """out = H[block, block] vector."""
    block, q = block_at(descent.blocks, b), descent.model.outputs
    width = block.size // q
    if width == 1:
        for k in range(q):
            out[k] = hessian.diagonal[block.coordinates[k]] * vector[k]
    elif width > LARGEST_KEPT:
        hessian.times(block.size, block.coordinates, vector, block.size, block.coordinates, out)
    else:
        if not descent.kept_at[b]:
            keep_block(descent, hessian, b)
        for i in range(block.size):
            row, out[i] = descent.kept + descent.kept_at[b] - 1 + i * width, 0
            for j in range(width):
                out[i] += row[j] * vector[j * q + i % q]
    return 0


cdef int keep_block(BlockDescent descent, Hessian hessian, Py_ssize_t b) except -1 nogil:
    cdef int32_t others[LARGEST_KEPT]
    block, q = block_at(descent.blocks, b), descent.model.outputs
    width = block.size // q
    reserve(descent, &descent.kept, descent.n_kept + block.size * width)
    descent.kept_at[b] = descent.n_kept + 1
    for i in range(block.size):
        for j in range(width):
            others[j] = block.coordinates[j * q + i % q]
        hessian.entries(block.coordinates[i], width, others, descent.kept + descent.n_kept)
        descent.n_kept += width
    return 0


cdef int expand_penalty(BlockDescent descent, Hessian hessian) except -1 nogil:
    """Set up `active_hessian`, and put minus the objective's gradient in `trial`."""
    q, size = descent.model.outputs, descent.model.size
    descent.active_hessian.base = <void*>hessian
    descent.active_hessian.resize(hessian.size, 0)
    reserve(descent.active_hessian, &descent.active_hessian.blocks, size)
    reserve(descent.active_hessian, &descent.active_hessian.radial, size)
    diagonal, radial = descent.active_hessian.diagonal, descent.active_hessian.radial
    for b in range(descent.blocks.n_blocks):
        block = block_at(descent.blocks, b)
        if descent.blocks.expand(block, descent.model.coef, descent.trial, diagonal, radial):
            for c in block.coordinates[:block.size]:
                descent.active_hessian.blocks[c] = b
                diagonal[c] += hessian.diagonal[c]
                score = descent.model.slope[c] - hessian.product(c // q, c % q)
                descent.trial[c] = score - descent.trial[c]
    return 0


cdef double search_line(BlockDescent descent, Hessian hessian, double* direction) except -1 nogil:
    """Halve the Newton step until it lowers the objective, and return the decrease."""
    q, w, size = descent.model.outputs, descent.model.coef, descent.n_active
    moves, curved = direction + size, direction + 2 * size
    for _ in range(MOST_HALVINGS):
        copy(descent.model.size, w, descent.trial)
        for i in range(size):
            descent.trial[descent.active[i]] += direction[i]
            direction[i] /= 2
        descent.penalty.project_orthant(w, descent.trial)
        for i in range(size):
            moves[i] = descent.trial[descent.active[i]] - w[descent.active[i]]
        hessian.times(size, descent.active, moves, size, descent.active, curved)
        gain = -descent.penalty.change(w, descent.trial)
        for i in range(size):
            c = descent.active[i]
            score = descent.model.slope[c] - hessian.product(c // q, c % q)
            gain += moves[i] * (score - curved[i] / 2)
        if gain > 0:
            for i in range(size):
                c = descent.active[i]
                w[c] = descent.trial[c]
                hessian.add(c // q, c % q, moves[i])
            return gain
    return 0
