"""A degree-12 polynomial over-fits 18 points. Ridge and the lasso both tame it."""

import matplotlib.pyplot as plt
import numpy as np

import riata

rng = np.random.default_rng(0)
t = np.sort(rng.uniform(-1, 1, 18))
y = np.sin(3 * t) + 0.2 * rng.standard_normal(18)
grid = np.linspace(t[0], t[-1], 300)
X, X_grid = (points[:, None] ** np.arange(1, 13) for points in (t, grid))

fits = {
    "least squares": riata.solve(X, y, 0),
    "ridge": riata.solve(X, y, 0.003, l1_ratio=0, standardize=True),
    "lasso": riata.solve(X, y, 0.01, standardize=True),
}

_, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True, layout="constrained")
for ax, (name, fit) in zip(axes, fits.items(), strict=True):
    ax.plot(grid, np.sin(3 * grid), "--", color="grey", label="truth")
    ax.plot(grid, fit.predict(X_grid), label="fit")
    ax.plot(t, y, "k.")
    size = f"{len(fit.support)} terms, the largest {np.abs(fit.coef).max():,.1f}"
    ax.set(title=f"{name}\n{size}", xlabel="t", ylim=(-2, 2))
axes[-1].legend()

if __name__ == "__main__":
    plt.show()
