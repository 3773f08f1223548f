"""Estimates from seeded random probes, where Z is too large to decompose.

They are of its largest eigenvalue, and of the hat matrix's trace (df) and diagonal (leverages).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg

from riata._design.matrix_free.probing import probe_generator
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.ridge.krylov import LANES, Krylov
from riata._solvers.ridge.numerics import EPSILON, NOISE, squares
from riata._solvers.ridge.standard import FAINT, StandardForm
from riata._solvers.ridge.systems import Dual, Primal

TRACE_PROBES, LEVERAGE_PROBES = 4, 32
CHECKS = (16, 32, 64, 128, 256, 512, 1024)  # the Lanczos steps after which to form an estimate
SETTLED = 0.005  # the relative change in an estimate, over a doubling of the steps
WIDEST = 1e7  # ratio of eigenvalues, past which an estimate can seem settled when it is not
NODES_PER_DECADE = 1.5  # of alpha, between which estimates are interpolated
LONGEST = 1e4  # times the length of most columns, past which its penalty has no effect on leverages


def estimate_df(method: Krylov, alphas: Floats, runner: Runner) -> Floats:
    """The mean of z' H z over random signs z (Hutchinson, 1989), by quadrature or by fitting z."""
    form = method.form
    df = _quadrature_df(form, alphas, runner)
    if df is None:
        signs = probe_generator().choice(np.array([-1.0, 1.0]), (TRACE_PROBES, len(form.roots)))
        z = form.project(signs * (form.weights > 0))

        def trace(alpha: float) -> Floats:
            fitted = z - method.residuals(z, alpha, runner)
            return np.asarray(np.maximum(np.vecdot(z, fitted).mean(), EPSILON))

        alphas = _positive(form, alphas)
        df = _interpolated(trace, alphas)(alphas)
    return np.minimum(df, min(form.shape))


def estimate_left_out(method: Krylov, t: Floats, alphas: Floats, runner: Runner) -> Floats:
    """Exact residuals, over one less leverages that are estimated at a few alphas."""
    alphas = _positive(method.form, alphas)
    if len(method.form.scale) <= LEVERAGE_PROBES:  # then all the columns cost less than the probes
        pairs = zip(alphas.tolist(), _exact_slack(method.form, alphas, runner), strict=True)
        return np.array([method.residuals(t, alpha, runner) / slack for alpha, slack in pairs])
    curve = _interpolated(lambda alpha: _odds(method, alpha, runner), alphas)
    # The odds are off by an F-distributed factor. Dividing by its moments unbiases (1 + odds)^2.
    first = LEVERAGE_PROBES / (LEVERAGE_PROBES - 2)
    second = first * (LEVERAGE_PROBES + 2) / (LEVERAGE_PROBES - 4)
    out = np.empty((len(alphas), *t.shape))
    for k, alpha in enumerate(alphas.tolist()):
        odds = curve(alpha)
        out[k] = method.residuals(t, alpha, runner)
        out[k] *= np.sqrt(1 + 2 * odds / first + odds**2 / second)
    return out


def _exact_slack(form: StandardForm, alphas: Floats, runner: Runner) -> Floats:
    """1 - h, as alphas x rows, from a product with each column of the identity."""
    columns = form.multiply(np.eye(len(form.scale)), runner)
    _, singular, left = np.linalg.svd(columns, full_matrices=False)
    is_kept = singular > max(columns.shape) * EPSILON * singular[0]
    shares, kept = left[is_kept] ** 2, singular[is_kept] ** 2
    unfitted = np.maximum(1 - squares(form.basis.T) - shares.sum(axis=0), EPSILON)
    return np.asarray(unfitted + alphas[:, None] / (kept + alphas[:, None]) @ shares)


def _positive(form: StandardForm, alphas: Floats) -> Floats:
    """At 0 a residual over 1 - h may be 0 / 0, so take an alpha that barely shrinks any column."""
    shortest = form.norms[form.live].min() if len(form.live) else 1.0
    return np.maximum(alphas, FAINT * shortest**2)


def _interpolated(function: Callable[[float], Floats], alphas: Floats) -> Callable[..., Floats]:
    """A positive function of alpha, from its values at a few places among `alphas`."""
    from scipy.interpolate import PchipInterpolator  # slow to import, and seldom needed

    places = np.log(np.unique(alphas))
    count = 2 + int((places[-1] - places[0]) / np.log(10) * NODES_PER_DECADE)
    nodes = places if len(places) <= count else np.linspace(places[0], places[-1], count)
    logs = np.log([function(float(np.exp(node))) for node in nodes])
    curve = PchipInterpolator(nodes, logs) if len(nodes) > 1 else lambda x: logs[0] + 0 * x
    return lambda alpha: np.exp(curve(np.log(alpha)))


def _odds(method: Krylov, alpha: float, runner: Runner) -> Floats:
    """An estimate of h / (1 - h) for each row.

    Fit Gaussian noise z, with the penalty centred on noise g / sqrt(alpha). Row i's fitted value
    and residual are then independent, with variances h_i and 1 - h_i.
    """
    form = method.form
    # Through a few very long columns, the centre would drown z in rounding.
    longest = LONGEST * max(np.sort(form.norms)[-1 - min(form.shape) // 2], np.sqrt(alpha))
    spread = longest / np.maximum(form.norms, longest) / np.sqrt(alpha)
    random = probe_generator()  # the same probes at each alpha keep the curve smooth
    fitted, left = np.full((2, len(form.roots)), EPSILON**2)
    for _ in range(LEVERAGE_PROBES // LANES):
        z = random.standard_normal((LANES, len(form.roots))) * (form.weights > 0)
        centre = random.standard_normal((LANES, len(form.scale))) * spread
        t = form.project(z.copy()) - form.multiply(centre, runner)
        residual = method.residuals(t, alpha, runner)
        fitted += squares((z - residual).T)
        left += squares(residual.T)
    return np.asarray(fitted / left)


def largest_eigenvalue(form: StandardForm, runner: Runner) -> float:
    return float(next(_quadratures(form, 1, runner))[0].max(initial=0))


def _quadrature_df(form: StandardForm, alphas: Floats, runner: Runner) -> Floats | None:
    """The trace of M (M + alpha I)^-1, by stochastic Lanczos quadrature (Ubaru, Chen, Saad, 2017).

    None if M's eigenvalues spread too far for the quadrature to find those that matter.
    """
    smallest = alphas[-1] + form.norms[form.live].min(initial=np.inf) ** 2
    df = np.zeros(len(alphas))
    for nodes, weights in _quadratures(form, TRACE_PROBES, runner):
        if nodes.max(initial=0) > WIDEST * smallest:
            break
        last, df = df, nodes / (nodes + alphas[:, None]) @ weights
        if np.allclose(last, df, rtol=SETTLED, atol=0):
            return df
    return None


def _quadratures(form: StandardForm, count: int, runner: Runner) -> Iterator[tuple[Floats, Floats]]:
    """Ever finer nodes and weights, with sum(weights * f(nodes)) near the trace of f(M)."""
    wide = form.shape[0] < form.shape[1]
    system, used = (Dual(form), form.weights > 0) if wide else (Primal(form), form.scale > 0)
    vector = probe_generator().choice(np.array([-1.0, 1.0]), (count, len(used))) * used
    vector = form.project(vector) if wide else vector
    mass, before = squares(vector), np.zeros_like(vector)
    diagonal, beside = np.zeros((2, count, CHECKS[-1]))
    for step in range(CHECKS[-1]):
        length = np.sqrt(squares(vector))[:, None]
        length *= length > 1e3 * NOISE * diagonal.max()  # else the probe's space is exhausted
        vector = np.divide(vector, length, out=np.zeros_like(vector), where=length > 0)
        product = system.apply(vector, runner) / form.typical - length * before
        diagonal[:, step], beside[:, step] = (vector * product).sum(axis=1), length[:, 0]
        before, vector = vector, product - diagonal[:, step, None] * vector
        if step + 1 in CHECKS:
            # Not `eigh_tridiagonal`, which in older SciPy fails on the values that Lanczos repeats.
            bands = np.stack([beside[:, : step + 1], diagonal[:, : step + 1]], axis=1)
            values, vectors = zip(*map(linalg.eig_banded, bands), strict=True)
            nodes, weights = np.array(values), np.array([each[0] ** 2 for each in vectors])
            positive = nodes > 1e3 * NOISE * nodes.max()
            yield nodes[positive] * form.typical, (weights * mass[:, None] / count)[positive]
