"""The costs from which a method is chosen, in units of the time to read one entry of X.

A pass over X costs `design.entries` of them. `Design.gram_cost` gives that of a Gram matrix.
"""

from __future__ import annotations

from riata._design.design import Design
from riata._engine.tasks import Grid, Request, Task

# What working sets cost, in passes: from a given start, from zero, and for a path.
WARM_PASSES, FIT_PASSES, PATH_PASSES = 5, 20, 50
DENSE_FIT_PASSES = 18  # from zero, where a Gram matrix and BLAS speed up the working set too
PROBED_GRAM = 8  # that a Gram matrix must cost, for gradient steps to look for a cheaper start
FEW_CANDIDATES = 0.3  # the share of features that would enter at once, under which they find one
NARROW_PASSES = 200  # for all the solves that a form makes on a few copied columns

NEW_PROBLEM = 2**18  # building the engine's objects for one fit
TINY = 2**13  # an X on which coordinate descent, and its exact last step, take no time
SMALL_COPY = 2**22  # an X whose copy takes too little memory to be worth time to avoid
CACHED_COLUMNS = 2**16  # of a sparse X that is quick to transpose
CG_STEP = 50_000  # the overhead of a step of conjugate gradients
STEP_PER_ROW, STEP_PER_FEATURE = 25, 20  # in an iteration of L-BFGS, for each output
KERNEL_OVERHEAD = 2e6
SPARSE_PRODUCT = 6  # one term of a product of sparse matrices
FLOP = 1 / 30  # in LAPACK
FACTORS_PER_SPECTRUM = 10  # Cholesky factors that cost as much as an eigendecomposition
# Conjugate gradients are not tried unless a decomposition costs more steps than these.
STEPS_PER_FIT, STEPS_PER_PATH = 16, 400
STEPS_PER_KERNEL = 8  # nor is L-BFGS, unless the kernel form costs more than these
STEPS_PER_DESCENT = 600  # of L-BFGS, after which coordinate descent on copies is the better hope
STEPS_PER_BRIDGE = 3000  # and for a bridge penalty, a sequence of such descents
MOST_EPOCHS = 60  # of dual ascent, after which L-BFGS is
MOST_WIDE_EPOCHS = 2000  # and where only coordinate descent on a wide X is left
LEAST_DUAL_CONDITION = 0.1  # curvature * |row|^2 / (alpha n), under which L-BFGS is as quick


def working_set_passes(design: Design, task: Task, request: Request) -> float:
    if isinstance(request.alphas, Grid) or len(request.alphas) > 8:
        return PATH_PASSES
    if task.coef_init is not None:
        return WARM_PASSES
    return DENSE_FIT_PASSES if design.has_dense_rows and design.in_memory else FIT_PASSES


def steps_per_decomposition(design: Design, n_alphas: int) -> float:
    """What decomposing a sparse X costs, as a number of steps of conjugate gradients."""
    n, p, entries = design.n_rows, design.n_columns, design.entries
    side, length = min(n, p), design.mean_row_length() if p <= n else entries / p
    factors = min(n_alphas, FACTORS_PER_SPECTRUM) * 2 - 1
    cost = SPARSE_PRODUCT * (length * entries + side**2) + FLOP * factors * side**3 / 3
    return float(cost / (2 * entries + 8 * (n + p) + CG_STEP))


def step_cost(design: Design, outputs: int) -> float:
    """An iteration of L-BFGS: two passes, which outputs share, and the work on vectors."""
    vectors = STEP_PER_ROW * design.n_rows + STEP_PER_FEATURE * design.n_columns
    return design.entries * (1.2 + 0.8 * outputs) + vectors * outputs


def kernel_cost(design: Design) -> float:
    """X X' and its factor, and solving on that for a few alphas."""
    n = design.n_rows
    products = FLOP * n * n * design.n_columns / 2 * 3
    if not design.has_dense_rows:
        products = min(products, SPARSE_PRODUCT * design.entries * n / 10)
    return products + FLOP * 3 * n**3 + 100 * n * n + KERNEL_OVERHEAD


def copy_by_columns_pays(design: Design, passes: float) -> bool:
    """Each gather from sparse rows is a pass over X, and a path makes many."""
    is_small = design.entries <= SMALL_COPY / 2 and design.n_columns <= CACHED_COLUMNS
    return passes >= PATH_PASSES and design.has_row_order and design.in_memory and is_small
