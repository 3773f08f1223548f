"""Recover an image of a star field from a quarter of its DCT coefficients.

As a matrix, the operator would take 8 GiB.
"""

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator

import riata

SHAPE = 256, 256

rng = np.random.default_rng(0)
image = rng.exponential(size=SHAPE) * (rng.random(SHAPE) < 0.04)
kept = rng.random(SHAPE) < 0.25


def measure(pixels):
    return fft.dctn(pixels.reshape(SHAPE), norm="ortho")[kept]


def adjoint(values):
    spectrum = np.zeros(SHAPE)
    spectrum[kept] = values
    return fft.idctn(spectrum, norm="ortho").ravel()


X = LinearOperator((kept.sum(), image.size), measure, adjoint, dtype=float)
y = measure(image) + 0.002 * rng.standard_normal(kept.sum())

options = {"fit_intercept": False, "bounds": (0, np.inf)}  # light is never negative
fit = riata.solve(X, y, riata.alpha_max(X, y, **options) / 1000, **options)

print(fit)
for name, estimate in ("inverse DCT", adjoint(y)), ("riata", fit.coef):
    error = np.linalg.norm(estimate - image.ravel()) / np.linalg.norm(image)
    print(f"{name}: relative error {error:.1%}")
