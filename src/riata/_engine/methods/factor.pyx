"""A Cholesky factor of H + diag(l2) on a set of coordinates that changes a little at a time."""

from libc.math cimport sqrt

from riata._kernels.blas cimport gemm, gemv, rot, syrk, trsm, trsv, trtri
from riata._kernels.memory cimport clear, copy, extend, pieces, reserve
from riata._kernels.simd cimport dot

cdef enum:
    PANEL = 48
    BLOCK = 32   # columns for LAPACK and trsm, which are far slower than gemm on small matrices
    REACH = 256  # columns, that one job takes a solved block off

# This share of each diagonal entry is added to it. Where columns depend on one another, a solve
# then points far along the dependence if that lowers the objective, and ignores it otherwise.
cdef double JITTER = 1e-12


cdef struct Panel:  # `count` new rows, under a factor of this `size`
    const double* lower
    double* rows
    Py_ssize_t count, size, ld
    Py_ssize_t first  # the first column of the block that has just been solved for


cdef class Factor(Workspace):
    cdef int append(
        self, Py_ssize_t count, const int32_t* coordinates, Hessian hessian, const double* l2,
        Runner runner,
    ) except -1 nogil:
        make_room(self, self.size + count)
        for i in range(count):
            self.coordinates[self.size + i] = coordinates[i]
        for panel in range(pieces(count, PANEL)):
            runner.poll()
            append_panel(self, min(count - panel * PANEL, PANEL), hessian, l2, runner)
        return 0

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        """Drop a row and column: rotate the column into those after it, and close the gaps."""
        size, ld, spike = self.size, self.ld, self.scratch
        copy(size - position, self.lower + position * (ld + 1), spike + position)
        for j in range(position):
            below = self.lower + j * ld + position
            copy(size - position - 1, below + 1, below)
        for j in range(position + 1, size):
            column = self.lower + j * (ld + 1)
            length = sqrt(column[0] * column[0] + spike[j] * spike[j])
            rot(size - j, column, spike + j, column[0] / length, spike[j] / length)
            copy(size - j, column, column - ld - 1)
            self.coordinates[j - 1] = self.coordinates[j]
        self.size -= 1

    cdef void solve(self, double* x) noexcept nogil:
        trsv("N", self.size, self.lower, self.ld, x)
        trsv("T", self.size, self.lower, self.ld, x)

    cdef double trace(self, Hessian hessian, const double* l2) except -1 nogil:
        """trace H (H + diag(l2))^-1 = size - sum_j l2_j [(H + diag(l2))^-1]_jj, or H's rank."""
        cdef double total = 0
        cdef bint has_l2 = False
        size = self.size
        for j in range(size):
            pivot, c = self.lower[j * (self.ld + 1)], self.coordinates[j]
            total += pivot * pivot > 1e4 * JITTER * hessian.diagonal[c]
            has_l2 |= l2[c] > 0
        if not has_l2:
            return total
        invert(self)
        total = size
        for j in range(size):
            column, c = self.scratch + j * (size + 1), self.coordinates[j]
            total -= (l2[c] + JITTER * hessian.diagonal[c]) * dot(size - j, column, column)
        return max(total, 0.0)


cdef int invert(Factor factor) except -1 nogil:
    """Put W = L^-1 in `scratch`, from the last block J of columns to the first:

        W[below, J] = -W[below, below] L[below, J] L[J, J]^-1.
    """
    cdef Py_ssize_t first, size = factor.size, ld = factor.ld, step = BLOCK // 2
    extend(factor, &factor.scratch, 0, size * (size + step))
    product = factor.scratch + size * size
    for block in reversed(range(pieces(size, step))):
        first = block * step
        width, below = min(size - first, step), size - first - step
        corner, own = factor.scratch + first * (size + 1), factor.lower + first * (ld + 1)
        for j in range(width):
            copy(width - j, own + j * (ld + 1), corner + j * (size + 1))
        trtri(width, corner, size)
        if below > 0:
            clear(below * step, product)
            gemm("N", "N", below, step, step, 1, own + step, ld, corner, size, product, below)
            known, column = corner + step * (size + 1), corner + step
            gemm("N", "N", below, step, below, -1, known, size, product, below, column, size)
    return 0


cdef int make_room(Factor factor, Py_ssize_t size) except -1 nogil:
    old_ld = factor.ld
    if size > old_ld:
        factor.ld = (size + size // 2) // 16 * 16 + 24
        reserve(factor, &factor.lower, factor.ld * factor.ld)
        reserve(factor, &factor.scratch, factor.ld)
        reserve(factor, &factor.coordinates, factor.ld)
        for j in reversed(range(factor.size)):
            copy(
                factor.size - j, factor.lower + j * (old_ld + 1), factor.lower + j * (factor.ld + 1)
            )
    return 0


cdef int append_panel(
    Factor factor, Py_ssize_t count, Hessian hessian, const double* l2, Runner runner,
) except -1 nogil:
    """With new rows [B C]: B <- B L^-T, and C <- chol(C - B B')."""
    size, ld, row = factor.size, factor.ld, factor.scratch
    rows, corner = factor.lower + size, factor.lower + size * (ld + 1)
    new = factor.coordinates + size
    for i in range(count):
        hessian.entries(new[i], size + i, factor.coordinates, row)
        row[size + i] = hessian.diagonal[new[i]] * (1 + JITTER) + l2[new[i]]
        if count < 4 and size:  # too few for a matrix product to pay
            trsv("N", size, factor.lower, ld, row)
        for j in range(size + i + 1):
            rows[j * ld + i] = row[j]
    if size:
        if count >= 4:
            solve_panel(Panel(factor.lower, rows, count, size, ld, 0), runner)
        syrk("L", "N", count, size, -1, rows, ld, corner, ld)
    for j in range(count):  # unlike LAPACK's, this goes on past a pivot that rounding has spoilt
        column = corner + j * (ld + 1)
        for earlier in range(j):
            row[earlier] = -corner[earlier * ld + j]
        gemv("N", count - j, j, corner + j, ld, row, column)
        column[0] = sqrt(max(column[0], JITTER * hessian.diagonal[new[j]]))
        inverse = 1 / column[0]
        for i in range(1, count - j):
            column[i] *= inverse
    factor.size += count
    return 0


cdef int solve_panel(Panel panel, Runner runner) except -1 nogil:
    """B <- B L^-T, a block of columns at a time. Threads take each off the columns after it."""
    for block in range(pieces(panel.size, BLOCK)):
        panel.first = first = block * BLOCK
        corner, solved = panel.lower + first * (panel.ld + 1), panel.rows + first * panel.ld
        trsm(panel.count, min(panel.size - first, BLOCK), corner, panel.ld, solved, panel.ld)
        runner.run(eliminate, &panel, pieces(panel.size - first - BLOCK, REACH))
    return 0


cdef int eliminate(void* context, Py_ssize_t later) except -1 nogil:
    panel = <Panel*>context
    ld, target = panel.ld, panel.first + BLOCK + later * REACH
    gemm(
        "N", "T", panel.count, min(panel.size - target, REACH), BLOCK, -1,
        panel.rows + panel.first * ld, ld, panel.lower + panel.first * ld + target, ld,
        panel.rows + target * ld, ld,
    )
    return 0
