"""The quadratic model of the loss on the working set, which a method minimises with the penalty:

    -slope . d + d' H d / 2,  where d = coef - anchor.
"""

from riata._design.design cimport MULTIPLY, SCAN, Product
from riata._engine.quadratic.triangle cimport LARGEST_TRIANGLE, SMALL_GRAM, triangle_sweep_cost
from riata._kernels.memory cimport compress, extend, reserve
from riata._kernels.simd cimport dot

cdef enum:
    FRESH_CACHE = 16         # iterations for which an updated cache is as good as a new one

cdef double CREDIT_KEPT = 0.5  # under new weights: a Gram matrix lasts only as long as they do


cdef class Quadratic(Workspace):
    """It keeps H as columns, or as their Gram matrix once that pays, unless a matrix is given."""

    def __init__(self, WorkingSet working_set, Hessian hessian):
        self.working_set, self.batch = working_set, working_set.batch
        self.outputs, self.form, self.column_share = hessian.outputs, <void*>hessian, 1
        if isinstance(hessian, ColumnHessian):
            self.columns, self.gram = hessian, TriangleHessian(hessian)
        else:
            self.given = hessian

    cdef int resize(self, Py_ssize_t size) except -1 nogil:
        """Make room for `size` coordinates. The new ones are zero."""
        kept, self.size = min(self.size, size), size
        extend(self, &self.coef, kept, size)
        extend(self, &self.anchor, kept, size)
        reserve(self, &self.slope, size)
        reserve(self, &self.step, size)
        return reserve(self, &self.scores, size)

    cdef void forget_curvature(self) noexcept nogil:
        """Call when the weights or the columns are no longer the same."""
        self.invested, self.gram_credit = 0, CREDIT_KEPT * self.gram_credit
        if self.columns is not None:
            self.gram.size = 0

    cdef int keep(self, const uint8_t* kept) except -1 nogil:
        """Drop the slots that are not `kept`, but not the sums that are known for the others."""
        compress(self.columns.size, self.outputs, kept, self.slope, self.slope)
        self.columns.keep(kept)
        self.size = 0
        return self.gram.keep(kept)

    cdef int begin(self) except -1 nogil:
        """Call when the model or `coef` has changed, and then bring the cache up to date."""
        self.has_scores = self.has_cache = False
        if self.columns is not None:
            self.form = <void*>self.columns
            self.weigh_gram(0, 0, 0)
        return 0

    cdef double value(self) noexcept nogil:
        """The quadratic at `coef`. The cache must be current."""
        take_step(self)
        return (<Hessian>self.form).energy(self.step) / 2 - dot(self.size, self.slope, self.step)

    cdef bint weigh_gram(
        self, Py_ssize_t n_moved, double sweeps_done, double sweeps_left,
    ) except -1 nogil:
        """Change to the Gram form once what it saved, or would have, pays for it. Say if so."""
        if self.working_set.columns is None:
            return False
        size = self.columns.size
        saving = self.column_share * self.columns.sweep_cost(n_moved)
        saving -= triangle_sweep_cost(size, n_moved, self.outputs)
        self.gram_credit = max(0.0, self.gram_credit + sweeps_done * saving)
        if not uses_columns(self):
            return False
        if self.gram.size < size or size == 0:
            cost = self.gram.cost_to_catch_up()
            spare = self.spare_work if size <= SMALL_GRAM else 0
            if cost > spare + self.gram_credit + sweeps_left * saving:
                return False
            if <double>size * size * self.columns.n_weights > <double>LARGEST_TRIANGLE ** 2:
                return False
            self.gram.catch_up()
            self.gram_credit, self.invested = 0, self.invested + cost
        self.form = self.gram.quickest()
        return True


cdef void take_step(Quadratic model) noexcept nogil:
    for c in range(model.size):
        model.step[c] = model.coef[c] - model.anchor[c]


cdef int share_pass(Quadratic model, Product product) except -1 nogil:
    if model.batch.count:
        model.working_set.matrix.apply(product, model.batch)
    return 0


cdef int update_caches(void** models, Py_ssize_t count) except -1 nogil:
    """Compute the caches of models that share a working set afresh, in one pass over it."""
    for model in models[:count]:
        take_step(<Quadratic>model)
        (<Hessian>(<Quadratic>model).form).queue_cache(
            (<Quadratic>model).step, (<Quadratic>model).batch
        )
    for model in models[:count]:
        share_pass(<Quadratic>model, MULTIPLY)
        (<Hessian>(<Quadratic>model).form).finish_cache((<Quadratic>model).step)
        (<Quadratic>model).cache_age = 0
    return 0


cdef int update_scores(void** models, Py_ssize_t count) except -1 nogil:
    for i in range(count):
        if (<Quadratic>models[i]).cache_age > FRESH_CACHE:
            update_caches(models + i, 1)
    for model in models[:count]:
        if not (<Quadratic>model).has_scores:
            (<Hessian>(<Quadratic>model).form).queue_products(
                (<Quadratic>model).scores, (<Quadratic>model).batch
            )
    for model in models[:count]:
        if not (<Quadratic>model).has_scores:
            share_pass(<Quadratic>model, SCAN)
            finish_scores(<Quadratic>model, <Hessian>(<Quadratic>model).form)
    return 0


cdef void finish_scores(Quadratic model, Hessian hessian) noexcept nogil:
    hessian.finish_products(model.scores)
    for c in range(model.size):
        model.scores[c] = model.slope[c] - model.scores[c] if hessian.diagonal[c] > 0 else 0
    model.has_scores = True
