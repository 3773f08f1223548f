"""On orthogonal columns, best subset keeps or drops, ridge scales, and the lasso shifts."""

import matplotlib.pyplot as plt
import numpy as np

import riata

least_squares = np.linspace(-3, 3, 20)
X = np.sqrt(20) * np.eye(20)  # so that X'X / n is the identity
y = X @ least_squares

fits = {
    "best subset, k=12": riata.best_subset(X, y, 12, fit_intercept=False),
    "ridge, alpha=1": riata.solve(X, y, 1, l1_ratio=0, fit_intercept=False),
    "lasso, alpha=1": riata.solve(X, y, 1, fit_intercept=False),
}

_, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True, layout="constrained")
for ax, (name, fit) in zip(axes, fits.items(), strict=True):
    ax.plot(least_squares, least_squares, ":", color="grey")
    ax.plot(least_squares, fit.coef, "o", markersize=4)
    ax.set(title=name, xlabel="least-squares coefficient")
axes[0].set_ylabel("coefficient")

if __name__ == "__main__":
    plt.show()
