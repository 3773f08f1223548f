"""Each loss and block penalty against the oracle, over random mixes of options."""

import numpy as np
import pytest
from oracle import LOSSES
from problems import SHAPES, random_model, solvers_for
from promise import assert_promise, check_short_fits

import riata

BLOCKS = ["", "groups", "tasks", "groups and tasks"]
pytestmark = [
    pytest.mark.parametrize("blocks", BLOCKS),
    pytest.mark.parametrize("loss", LOSSES),
]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_solver_keeps_the_promise_and_bounds_short_fits(loss, blocks, shape):
    X, y, alpha, options = case = random_model(shape, 0, loss, blocks)
    oracle = case.oracle()
    for solver in solvers_for(options):
        assert_promise(riata.solve(X, y, alpha, solver=solver, **options), oracle)
    check_short_fits(case, oracle)


@pytest.mark.parametrize(("shape", "solver"), [("tall", "fista"), ("wide", "auto")])
def test_a_path_keeps_the_promise(loss, blocks, shape, solver):
    X, y, _, options = case = random_model(shape, 1, loss, blocks)
    path = riata.path(X, y, alphas=12, eps=0.1, solver=solver, **options)
    assert path.converged.all()
    for i in (0, 11):
        assert_promise(path[i], case.oracle(path.alphas[i]))


def test_any_start_leads_to_the_optimum(loss, blocks):
    X, y, alpha, options = case = random_model("tall", 2, loss, blocks)
    solver, oracle = riata.Solver(X, **options), case.oracle()
    start = np.random.default_rng(0).normal(size=solver.solve(y, alpha).coef.shape)
    assert_promise(solver.solve(y, alpha, start), oracle)


@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_alpha_max_is_where_the_first_block_enters(loss, blocks, shape):
    X, y, _, options = random_model(shape, 3, loss, blocks)
    options = {k: v for k, v in options.items() if k not in ("bounds", "penalty_factor")}
    largest = riata.alpha_max(X, y, **options)
    assert len(riata.solve(X, y, largest, **options).support) == 0
    assert len(riata.solve(X, y, largest * 0.999, tol=1e-8, **options).support) > 0
