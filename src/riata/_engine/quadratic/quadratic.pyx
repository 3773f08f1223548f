"""A penalised quadratic on the working set, which is all that an iterative method sees:

    minimise  -slope . d + d' H d / 2 + penalty(coef),  where d = coef - anchor.
"""

from riata._design.design cimport MULTIPLY, SCAN, Product
from riata._kernels.memory cimport compress, extend, reserve
from riata._kernels.simd cimport dot
from riata._engine.quadratic.triangle cimport SMALL_GRAM, triangle_sweep_cost
from riata._engine.quadratic.working_set cimport WorkingSet

cdef enum:
    LARGEST_GRAM = 5792   # 128 MiB
    FRESH_IMAGE = 16      # iterations for which an updated image is as good as a new one


cdef class Subproblem(Workspace):
    """Subclasses are the methods. This class keeps H as columns or as a matrix."""

    def __init__(self, Terms terms, WorkingSet held, ColumnHessian columns, Hessian given=None):
        self.terms, self.batch, self.columns = terms, held.batch, columns
        self.outputs = terms.penalty.outputs
        self.given, self.form, self.column_share = given, <void*>given, 1
        if columns is not None:
            self.gram, self.form = TriangleHessian(columns), <void*>columns

    cdef int resize(self, Py_ssize_t size) except -1 nogil:
        """Make room for `size` coordinates. The new ones are zero."""
        kept, self.size = min(self.size, size), size
        extend(self, &self.coef, kept, size)
        extend(self, &self.anchor, kept, size)
        reserve(self, &self.slope, size)
        reserve(self, &self.step, size)
        return reserve(self, &self.scores, size)

    cdef int forget_curvature(self) except -1 nogil:
        """Call when the weights or the columns are no longer the same."""
        self.invested = 0
        if self.columns is not None:
            self.gram.size = 0
        return 0

    cdef int keep(self, const uint8_t* kept) except -1 nogil:
        """Drop the slots that are not `kept`, but not the sums that are known for the others."""
        n_known, invested = self.gram.size, self.invested
        self.forget_curvature()  # a method's own factors go by the old slots
        self.gram.size, self.invested = n_known, invested
        compress(self.columns.size, self.outputs, kept, self.slope, self.slope)
        self.columns.keep(kept)
        self.size = 0
        return self.gram.keep(kept)

    cdef int begin(self) except -1 nogil:
        """Call when the problem or `coef` has changed, and then give it an image."""
        self.progress, self.remaining, self.is_exact, self.has_scores = 0, 1e308, False, False
        self.has_image = False
        if self.columns is not None:
            self.form = <void*>self.columns
            self.weigh_gram(0, 0, 0)
        return 0

    cdef int resume(self) except -1 nogil:
        """Call before each run of iterations."""
        self.settled = False
        return 0

    cdef int iterate(self) except -1 nogil:
        """Improve `coef`, estimate what is `remaining`, and be `settled` when a check is due."""
        return 0

    cdef bint can_be_exact(self) noexcept nogil:
        return False

    cdef double factored_degrees(self) except -2 nogil:
        """The degrees of freedom, if the method's own factors give them cheaply, or else -1."""
        return -1

    cdef double model_change(self) noexcept nogil:
        """The quadratic at `coef`, without the penalty. The image must be current."""
        take_step(self)
        return (<Hessian>self.form).energy(self.step) / 2 - dot(self.size, self.slope, self.step)

    cdef bint weigh_gram(
        self, Py_ssize_t n_moved, double sweeps_done, double sweeps_left,
    ) except -1 nogil:
        """Change to the Gram form once what it saved, or would have, pays for it. Say if so."""
        if self.columns is None:
            return False
        size = self.columns.size
        saving = self.column_share * self.columns.sweep_cost(n_moved)
        saving -= triangle_sweep_cost(size, n_moved, self.outputs)
        self.gram_credit = max(0.0, self.gram_credit + sweeps_done * saving)
        if self.form != <void*>self.columns:
            return False
        if self.gram.size < size or size == 0:
            cost = self.gram.cost_to_catch_up()
            if size > SMALL_GRAM and cost > self.gram_credit + sweeps_left * saving:
                return False
            if <double>size * size * self.columns.n_weights > <double>LARGEST_GRAM * LARGEST_GRAM:
                return False
            self.gram.catch_up()
            self.gram_credit, self.invested = 0, self.invested + cost
        self.form = self.gram.quickest()
        return True


cdef void take_step(Subproblem sub) noexcept nogil:
    for c in range(sub.size):
        sub.step[c] = sub.coef[c] - sub.anchor[c]


cdef int share_pass(Subproblem sub, Product product) except -1 nogil:
    if sub.batch.count:
        sub.columns.working_set.matrix.apply(product, sub.batch)
    return 0


cdef int update_images(void** subproblems, Py_ssize_t count) except -1 nogil:
    """Compute each one's image of its step afresh. They must share a working set."""
    for sub in subproblems[:count]:
        take_step(<Subproblem>sub)
        (<Hessian>(<Subproblem>sub).form).queue_image(
            (<Subproblem>sub).step, (<Subproblem>sub).batch
        )
    for sub in subproblems[:count]:
        share_pass(<Subproblem>sub, MULTIPLY)
        (<Hessian>(<Subproblem>sub).form).finish_image((<Subproblem>sub).step)
        (<Subproblem>sub).image_age = 0
    return 0


cdef int update_scores(void** subproblems, Py_ssize_t count) except -1 nogil:
    for i in range(count):
        if (<Subproblem>subproblems[i]).image_age > FRESH_IMAGE:
            update_images(subproblems + i, 1)
    for sub in subproblems[:count]:
        if not (<Subproblem>sub).has_scores:
            (<Hessian>(<Subproblem>sub).form).queue_products(
                (<Subproblem>sub).scores, (<Subproblem>sub).batch
            )
    for sub in subproblems[:count]:
        if not (<Subproblem>sub).has_scores:
            share_pass(<Subproblem>sub, SCAN)
            finish_scores(<Subproblem>sub, <Hessian>(<Subproblem>sub).form)
    return 0


cdef void finish_scores(Subproblem sub, Hessian hessian) noexcept nogil:
    hessian.finish_products(sub.scores)
    for c in range(sub.size):
        sub.scores[c] = sub.slope[c] - sub.scores[c] if hessian.diagonal[c] > 0 else 0
    sub.has_scores = True
