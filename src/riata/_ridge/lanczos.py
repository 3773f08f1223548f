"""Estimates of Z's spectrum from products alone, by Lanczos quadrature with seeded probes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from riata._core.runner import Runner
from riata._ridge.standard import NOISE, StandardForm, squares
from riata._ridge.systems import Dual, Primal
from riata._types import Floats

PROBES = 4
CHECKS = (16, 32, 64, 128, 256, 512, 1024)  # numbers of steps
SETTLED = 0.005  # the relative change in an estimate, over a doubling of the steps


def largest_eigenvalue(form: StandardForm, runner: Runner) -> float:
    return float(next(_quadratures(form, 1, runner))[0].max(initial=0))


def estimate_df(form: StandardForm, alphas: Floats, runner: Runner) -> Floats:
    """The trace of H = M (M + alpha I)^-1 is the mean of z' H z over random signs z."""
    df = np.zeros(len(alphas))
    for nodes, weights in _quadratures(form, PROBES, runner):
        last, df = df, nodes / (nodes + alphas[:, None]) @ weights
        if np.allclose(last, df, rtol=SETTLED, atol=0):
            break
    return np.minimum(df, min(form.shape))


def _quadratures(form: StandardForm, count: int, runner: Runner) -> Iterator[tuple[Floats, Floats]]:
    """Ever finer nodes and weights, with sum(weights * f(nodes)) near the trace of f(M)."""
    wide = form.shape[0] < form.shape[1]
    system, used = (Dual(form), form.weights > 0) if wide else (Primal(form), form.scale > 0)
    vector = np.random.default_rng(0).choice(np.array([-1.0, 1.0]), (count, len(used))) * used
    vector = form.project(vector) if wide else vector
    mass, before = squares(vector), np.zeros_like(vector)
    diagonal, beside = np.zeros((2, count, CHECKS[-1]))
    for step in range(CHECKS[-1]):
        length = np.sqrt(squares(vector))[:, None]
        length *= length > 1e3 * NOISE * diagonal.max()  # else the probe's space is exhausted
        vector = np.divide(vector, length, out=np.zeros_like(vector), where=length > 0)
        image = system.apply(vector, runner) / system.typical - length * before
        diagonal[:, step], beside[:, step] = (vector * image).sum(axis=1), length[:, 0]
        before, vector = vector, image - diagonal[:, step, None] * vector
        if step + 1 in CHECKS:
            pairs = zip(diagonal[:, : step + 1], beside[:, 1 : step + 1], strict=True)
            values, vectors = zip(*(linalg.eigh_tridiagonal(*pair) for pair in pairs), strict=True)
            nodes, weights = np.array(values), np.array([each[0] ** 2 for each in vectors])
            positive = nodes > 1e3 * NOISE * nodes.max()
            yield nodes[positive] * system.typical, (weights * mass[:, None] / count)[positive]
