"""Estimates of Z's spectrum from products alone, by Lanczos quadrature with seeded probes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from riata._design.probing import probe_generator
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.ridge.standard import NOISE, StandardForm, squares
from riata._solvers.ridge.systems import Dual, Primal

PROBES = 4
CHECKS = (16, 32, 64, 128, 256, 512, 1024)  # numbers of steps
SETTLED = 0.005  # the relative change in an estimate, over a doubling of the steps
WIDEST = 1e7  # ratio of eigenvalues, past which an estimate can seem settled when it is not


def largest_eigenvalue(form: StandardForm, runner: Runner) -> float:
    return float(next(_quadratures(form, 1, runner))[0].max(initial=0))


def quadrature_df(form: StandardForm, alphas: Floats, runner: Runner) -> Floats | None:
    """The trace of H = M (M + alpha I)^-1 is the mean of z' H z over random signs z.

    None if M's eigenvalues spread too far for the quadrature to find those that matter.
    """
    smallest = alphas[-1] + form.norms[form.live].min(initial=np.inf) ** 2
    df = np.zeros(len(alphas))
    for nodes, weights in _quadratures(form, PROBES, runner):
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
        image = system.apply(vector, runner) / system.typical - length * before
        diagonal[:, step], beside[:, step] = (vector * image).sum(axis=1), length[:, 0]
        before, vector = vector, image - diagonal[:, step, None] * vector
        if step + 1 in CHECKS:
            pairs = zip(diagonal[:, : step + 1], beside[:, 1 : step + 1], strict=True)
            values, vectors = zip(*(linalg.eigh_tridiagonal(*pair) for pair in pairs), strict=True)
            nodes, weights = np.array(values), np.array([each[0] ** 2 for each in vectors])
            positive = nodes > 1e3 * NOISE * nodes.max()
            yield nodes[positive] * system.typical, (weights * mass[:, None] / count)[positive]
