"""Sweeps several problems on the same sparse columns, with one walk over each column."""

from riata._design.columns cimport Columns, column
from riata._engine.methods.descent cimport Descent, start_sweep, update
from riata._engine.methods.method cimport Method
from riata._engine.quadratic.hessian cimport ColumnHessian
from riata._engine.quadratic.quadratic cimport uses_columns
from riata._kernels.memory cimport reserve
from riata._kernels.simd cimport SWEEP_LANES, kernels

cdef double LANES_COST = 1.5  # of a sweep in lanes, in sweeps of one problem


cdef Lanes lanes_for(list methods):
    """None unless these methods, which share a working set, can share their sweeps."""
    cdef Method first = methods[0]
    if len(methods) == 1 or first.model.outputs > 1 or not first.penalty.is_separable:
        return None
    if not (isinstance(first, Descent) and first.model.working_set.columns.sparse):
        return None
    for method in methods:
        (<Method>method).model.column_share = LANES_COST / len(methods)
    return Lanes()


cdef class Lanes(Workspace):
    cdef int sweep(self, void** methods, Py_ssize_t count) except -1 nogil:
        """Do the next iteration's sweep for those in the column form, if there are several."""
        cdef void* lanes[SWEEP_LANES]
        cdef Py_ssize_t width = 0
        for method in methods[:count]:
            if uses_columns((<Descent>method).model):
                lanes[width], width = method, width + 1
        if width < 2:
            return 0
        n = (<Descent>lanes[0]).model.columns.n_rows
        reserve(self, &self.state, 2 * SWEEP_LANES * n)
        interleave(lanes, width, n, self.state)
        for slot in range((<Descent>lanes[0]).model.size):
            if slot % 256 == 255:
                (<Descent>lanes[0]).model.batch.runner.poll()
            sweep_column(lanes, width, slot, self.state)
        for lane in range(width):
            cache = (<Descent>lanes[lane]).model.columns.cache
            for i in range(n):
                cache[i] = self.state[2 * SWEEP_LANES * i + lane]
        return 0


cdef void interleave(void** lanes, Py_ssize_t width, Py_ssize_t n, double* state) noexcept nogil:
    cdef const double* sources[2 * SWEEP_LANES]
    for lane in range(SWEEP_LANES):  # a spare lane repeats the last, and never moves
        sources[lane] = (<Descent>lanes[min(lane, width - 1)]).model.columns.cache
        sources[SWEEP_LANES + lane] = (<Descent>lanes[min(lane, width - 1)]).model.columns.weights
    for i in range(n):
        for k in range(2 * SWEEP_LANES):
            state[2 * SWEEP_LANES * i + k] = sources[k][i]
    for lane in range(width):
        start_sweep(<Descent>lanes[lane])
        (<Descent>lanes[lane]).swept = True


cdef void sweep_column(
    void** lanes, Py_ssize_t width, Py_ssize_t slot, double* state,
) noexcept nogil:
    cdef double products[SWEEP_LANES]
    cdef double moves[SWEEP_LANES]
    cdef bint awake = False, moved = False
    for lane in range(width):
        awake |= (<Descent>lanes[lane]).awake[slot]
    if not awake:
        return
    columns = <void*>(<Descent>lanes[0]).model.working_set.columns
    x = column(<Columns>columns, slot)
    if not x.index:
        x.index = (<Columns>columns).rows + (<Columns>columns).start[slot]
    kernels.lanes_dot(x, state, products)
    for lane in range(SWEEP_LANES):
        moves[lane] = 0
        if lane < width:
            moves[lane] = update_lane(
                <Descent>lanes[lane], (<Descent>lanes[lane]).model.columns, slot, products[lane]
            )
        moved |= moves[lane] != 0
    if moved:
        kernels.lanes_axpy(x, moves, state)


cdef inline double update_lane(
    Descent descent, ColumnHessian hessian, Py_ssize_t slot, double uncentred,
) noexcept nogil:
    shift, mean = hessian.cache + hessian.n_rows, hessian.means[slot]
    product = uncentred - mean * hessian.totals[0] * shift[0]
    move = update(descent, slot, hessian.diagonal[slot], product, &descent.tally)
    shift[0] += move * mean
    return move
