"""Block coordinate descent, for groups whose columns need not be orthogonal."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from riata._engine.methods.descent cimport Descent
from riata._engine.methods.factor cimport Factor
from riata._penalties.groups cimport GroupTerms, block_at, is_active
from riata._engine.quadratic.hessian cimport Hessian
from riata._kernels.memory cimport copy, extend, reserve
from riata._engine.methods.newton cimport LARGEST_FACE, append_cost
from riata._kernels.simd cimport dot

cdef enum:
    LARGEST_KEPT = 256  # features in a block whose own Gram matrix is kept
    MAX_INNER = 30

cdef double INNER_SHARE = 0.01  # of a block's decrease so far, at which a step is its last


cdef class FaceHessian(Hessian):
    """H plus the curvature of the norms, (diag(l1^2) - v v') / t for v = l1^2 w / t, t = |l1 w|."""

    cdef void* base
    cdef int32_t* blocks   # by coordinate
    cdef double* radial    # v / sqrt(t)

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
    cdef GroupTerms groups
    cdef FaceHessian face_hessian
    cdef Factor factor
    cdef int32_t* face
    cdef Py_ssize_t n_kept_blocks, n_kept
    cdef int64_t* kept_at  # by block: 1 + where its Gram matrices start in `kept`
    cdef double* kept
    cdef double* trial     # like `coef`
    cdef double* local     # four vectors that follow a block

    def __init__(self, GroupTerms groups, *args):
        Descent.__init__(self, groups, *args)
        self.groups, self.face_hessian, self.factor = groups, FaceHessian(), Factor()
        self.face_hessian.outputs = self.outputs

    cdef int resize(self, Py_ssize_t size) except -1 nogil:
        n_blocks = self.groups.n_blocks
        extend(self, &self.kept_at, min(self.n_kept_blocks, n_blocks), n_blocks)
        self.n_kept_blocks = n_blocks
        reserve(self, &self.trial, size)
        reserve(self, &self.face, size)
        reserve(self, &self.local, 4 * size)
        return Descent.resize(self, size)

    cdef int forget_curvature(self) except -1 nogil:
        self.n_kept = 0
        extend(self, &self.kept_at, 0, self.n_kept_blocks)
        return Descent.forget_curvature(self)

    cdef int sweep(self) except -1 nogil:
        for b in range(self.groups.n_blocks):
            if b % 16 == 15:
                self.batch.runner.poll()
            if self.awake[block_at(self.groups, b).coordinates[0]]:
                update_block(self, <Hessian>self.form, b)
        return 0

    cdef double plan_newton(self) except -1 nogil:
        self.face_size = self.terms.list_face(self.coef, (<Hessian>self.form).diagonal, self.face)
        if self.face_size > LARGEST_FACE:
            return INFINITY
        return 2 * append_cost(0, self.face_size, <Hessian>self.form)  # one step is not the end

    cdef double newton_step(self) except -1 nogil:
        if self.face_size == 0:
            return 0
        direction = self.local
        expand_norms(self, <Hessian>self.form)
        self.factor.size = 0
        self.factor.append(
            self.face_size, self.face, self.face_hessian, self.terms.l2, self.batch.runner
        )
        for i in range(self.face_size):
            direction[i] = self.trial[self.face[i]]
        self.factor.solve(direction)
        return search_line(self, <Hessian>self.form, direction)

    cdef double factored_degrees(self) except -2 nogil:
        return -1


cdef int update_block(BlockDescent descent, Hessian hessian, Py_ssize_t b) except -1 nogil:
    cdef bint was_zero = True, is_zero = True
    block, q, w, start = block_at(descent.groups, b), descent.outputs, descent.coef, descent.before
    for i in range(block.size):
        c, descent.local[i] = block.coordinates[i], 0
        if hessian.diagonal[c] > 0:
            descent.local[i] = descent.slope[c] - hessian.product(c // q, i % q)
        was_zero &= w[c] == 0
    minimise_block(descent, hessian, b)
    for c in block.coordinates[:block.size]:
        is_zero &= w[c] == 0
        if w[c] != start[c]:
            hessian.add(c // q, c % q, w[c] - start[c])
            descent.n_moved += 1
    descent.n_flipped += was_zero != is_zero
    descent.awake[block.coordinates[0]] = not (was_zero and is_zero)
    return 0


cdef int minimise_block(BlockDescent descent, Hessian hessian, Py_ssize_t b) except -1 nogil:
    """Proximal gradient steps of spectral length, from the scores at the start of `local`."""
    cdef double lipschitz = 1, gained = 0
    block, w, trial = block_at(descent.groups, b), descent.coef, descent.trial
    size, scores = block.size, descent.local
    metric, moves, curved = scores + size, scores + 2 * size, scores + 3 * size
    for _ in range(MAX_INNER):
        for i in range(size):
            metric[i] = lipschitz * hessian.diagonal[block.coordinates[i]]
            moves[i] = scores[i] + metric[i] * w[block.coordinates[i]]
        descent.groups.minimise(block, metric, moves, moves)
        length = 0.0
        for i in range(size):
            c = block.coordinates[i]
            trial[c], moves[i] = moves[i], moves[i] - w[c]
            length += moves[i] * hessian.diagonal[c] * moves[i]
        penalty_change = descent.groups.block_change(block, w, trial)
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
            if size == descent.outputs or gain <= INNER_SHARE * gained or length == 0:
                break
        lipschitz = max(energy / length, 1e-6)
    descent.decrease += gained
    return 0


cdef int curve_block(
    BlockDescent descent, Hessian hessian, Py_ssize_t b, const double* vector, double* out,
) except -1 nogil:
    """out = H[block, block] vector."""
    block, q = block_at(descent.groups, b), descent.outputs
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
    block, q = block_at(descent.groups, b), descent.outputs
    width = block.size // q
    reserve(descent, &descent.kept, descent.n_kept + block.size * width)
    descent.kept_at[b] = descent.n_kept + 1
    for i in range(block.size):
        for j in range(width):
            others[j] = block.coordinates[j * q + i % q]
        hessian.entries(block.coordinates[i], width, others, descent.kept + descent.n_kept)
        descent.n_kept += width
    return 0


cdef int expand_norms(BlockDescent descent, Hessian hessian) except -1 nogil:
    """Set up `face_hessian`, and put minus the objective's gradient on the face in `trial`."""
    q, w, l1 = descent.outputs, descent.coef, descent.terms.l1
    descent.face_hessian.base = <void*>hessian
    descent.face_hessian.resize(hessian.size, 0)
    reserve(descent.face_hessian, &descent.face_hessian.blocks, descent.size)
    reserve(descent.face_hessian, &descent.face_hessian.radial, descent.size)
    for b in range(descent.groups.n_blocks):
        block = block_at(descent.groups, b)
        if not is_active(descent.groups, block, w):
            continue
        norm = descent.groups.norm(block, w)
        for c in block.coordinates[:block.size]:
            bend = l1[c] / norm * l1[c] if norm > 0 else 0
            radial = bend * w[c] / sqrt(norm) if norm > 0 else 0
            descent.face_hessian.blocks[c], descent.face_hessian.radial[c] = b, radial
            across = max(bend - radial * radial, 0.0)
            descent.face_hessian.diagonal[c] = hessian.diagonal[c] + across
            score = descent.slope[c] - hessian.product(c // q, c % q)
            descent.trial[c] = score - (bend + descent.terms.l2[c]) * w[c]
    return 0


cdef double search_line(BlockDescent descent, Hessian hessian, double* direction) except -1 nogil:
    """Halve the Newton step until it lowers the objective, and return the decrease."""
    q, w, size = descent.outputs, descent.coef, descent.face_size
    moves, curved = direction + size, direction + 2 * size
    for _ in range(12):
        copy(descent.size, w, descent.trial)
        for i in range(size):
            descent.trial[descent.face[i]] += direction[i]
            direction[i] /= 2
        descent.terms.confine(w, descent.trial)
        for i in range(size):
            moves[i] = descent.trial[descent.face[i]] - w[descent.face[i]]
        hessian.times(size, descent.face, moves, size, descent.face, curved)
        gain = -descent.terms.change(w, descent.trial)
        for i in range(size):
            c = descent.face[i]
            gain += moves[i] * (descent.slope[c] - hessian.product(c // q, c % q) - curved[i] / 2)
        if gain > 0:
            for i in range(size):
                c = descent.face[i]
                w[c] = descent.trial[c]
                hessian.add(c // q, c % q, moves[i])
            return gain
    return 0
