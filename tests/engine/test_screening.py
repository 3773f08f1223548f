"""The screening bounds rule out no KKT violator, and most other features."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from riata._design.moments import Moments
from riata._inputs.data import read_data
from riata._inputs.objective import Groups
from riata._penalties import PenaltySpec

N, P = 120, 1200  # more features than the screen looks at in one go
KINDS = ["plain", "weights", "no intercept", "factors", "positive", "scale", "groups", "outputs"]
each = pytest.mark.parametrize


class Case:
    """An X whose columns have a long tail of lengths, as in text, and a penalty on it."""

    def __init__(self, kind, layout, seed):
        rng = self.rng = np.random.default_rng([seed, KINDS.index(kind)])
        density = 0.8 if layout is np.array else rng.permutation(np.arange(1, P + 1) ** -0.7)
        self.X = rng.normal(0.5, 1, (N, P)) * (rng.random((N, P)) < density)
        weights = rng.integers(4, size=N) if kind == "weights" else np.ones(N)
        self.weights, self.kind, self.l1 = weights / weights.sum(), kind, np.full(P, 0.8)
        self.outputs, spec, scale = 3 if kind == "outputs" else 1, PenaltySpec(P), None
        if kind == "factors":
            spec = spec._replace(factor=rng.uniform(0.5, 2, P))
            self.l1 *= spec.factor
        if kind == "scale":
            scale = rng.uniform(0.5, 2, P)
            self.l1 *= scale
        if kind == "positive":
            spec = spec._replace(lower=np.zeros(P), upper=np.full(P, np.inf))
        if kind == "groups":
            spec = spec._replace(groups=Groups.read(np.arange(P) // 3, P))
        self.penalty = spec.make(0.8, self.outputs, scale)
        design = read_data(layout(self.X)).design
        self.moments = Moments(design, self.weights, kind != "no intercept")

    def residual(self):
        values = self.rng.uniform(-1, 1, (self.outputs, N))
        if self.moments.centred:
            values -= (values @ self.weights)[:, None]
        return values * self.weights

    def entry_alphas(self, residual):
        """For each unit, the alpha below which it violates the KKT conditions."""
        scores = residual @ self.X / self.l1
        if self.kind == "groups":
            return np.sqrt((scores.reshape(-1, 3) ** 2).mean(axis=1))
        return (scores if self.kind == "positive" else np.abs(scores)).max(axis=0)

    def threshold(self, residual, count):
        """An alpha at which `count` units are violators, one of them only just."""
        return np.sort(self.entry_alphas(residual))[-count] * (1 - 1e-9)


@each("n_scans", [1, 2, 3])
@each("layout", [np.array, sparse.csc_array, sparse.csr_array])
@each("kind", KINDS)
def test_no_violator_is_ruled_out(probe, kind, layout, n_scans):
    case = Case(kind, layout, n_scans)
    screen, scanned = probe.Screening(case.penalty, case.moments), []
    for k in range(n_scans):
        scanned.append(0.5**k * case.residual())
        screen.scan(scanned[-1], case.threshold(scanned[-1], 5))
    # The bound is tight where what the scans leave unexplained lies along a column.
    unit = case.entry_alphas(scanned[-1]).argsort()[-9]
    column = case.X[:, 3 * unit if kind == "groups" else unit]
    along = case.weights * (column - case.moments.centred * (case.weights @ column))
    for size in [0, 1e-3, 0.1, 1, 30]:
        mixes = np.tensordot(case.rng.normal(size=(2, n_scans)), scanned, 1)
        block = [mixes[0] + size * case.residual(), mixes[1] + size * along]
        alphas = [case.threshold(block[0], 20), case.threshold(block[1], 1)]
        for chosen in ([0], [1], [0, 1]):
            found = screen.undecided([block[k] for k in chosen], [alphas[k] for k in chosen])
            for k in chosen:
                assert found >= {*np.flatnonzero(case.entry_alphas(block[k]) > alphas[k])}


@each("layout", [np.array, sparse.csc_array])
@each("kind", KINDS)
def test_near_the_plane_of_two_scans_few_others_are_left(probe, kind, layout):
    case = Case(kind, layout, 0)
    screen, scanned = probe.Screening(case.penalty, case.moments), case.residual()
    later = 0.8 * scanned + 0.2 * case.residual()
    screen.scan(scanned, 1.1 * case.threshold(later, 20))
    screen.scan(later, case.threshold(later, 20))
    between = 0.3 * scanned + 0.7 * later + 1e-3 * case.residual()
    assert 10 <= len(screen.undecided([between], [case.threshold(between, 10)])) <= 20


@each("kind", KINDS[:6])
def test_short_columns_are_ruled_out_whatever_their_signs(probe, kind):
    case = Case(kind, sparse.csc_array, 0)
    roots = np.sqrt(case.weights)
    worst = roots @ np.abs(case.X) / case.l1  # over all residuals of `roots` times at most 1
    for count in (1, 10, 100, 500):
        alpha = np.sort(worst)[-count] * (1 - 1e-9)
        listed, marked = probe.long_enough(case.penalty, case.moments, -np.ones(N), alpha)
        assert_array_equal(listed, marked)
        assert {*listed} >= {*np.flatnonzero(worst > alpha)}
        assert len(listed) <= 2 * count + 10
