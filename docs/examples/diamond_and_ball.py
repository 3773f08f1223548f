"""The loss first meets the L1 diamond at a corner, where a coefficient is zero. A ball has none."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import riata

X = np.array([[1.0, 0.3], [0.3, 1.0]])
least_squares = np.array([0.5, 2.0])
y = X @ least_squares
w = np.stack(np.meshgrid(np.linspace(-1.5, 2.2, 150), np.linspace(-1.3, 3.2, 150)))
loss = np.mean((np.tensordot(X, w, 1) - y[:, None, None]) ** 2, axis=0) / 2

_, axes = plt.subplots(1, 3, figsize=(9, 3.3), layout="constrained")
for ax, norm, name in [(axes[0], 1, "lasso"), (axes[1], 2, "ridge")]:
    fit = riata.solve_constrained(X, y, 1.0, norm=norm, fit_intercept=False)
    ax.contourf(*w, np.linalg.norm(w, norm, axis=0), [0, 1], colors=f"C{norm - 1}", alpha=0.5)
    ax.contour(*w, loss, fit.objective * np.array([0.1, 0.4, 1]), colors="grey")
    ax.plot(*least_squares, "k+", *fit.coef, "ko")
    title = f"{name}: w = ({fit.coef[0]:.2f}, {fit.coef[1]:.2f})"
    ax.set(aspect="equal", xlabel="w1", ylabel="w2", title=title)

# Each penalty is minus the logarithm of a prior, and its fit is the posterior's mode.
t = np.linspace(-4, 4, 401)
axes[2].plot(t, stats.laplace.pdf(t, scale=0.5**0.5), label="Laplace")
axes[2].plot(t, stats.norm.pdf(t), label="Gaussian")
axes[2].set(xlabel="w", ylabel="density", title="their priors, at variance 1")
axes[2].legend(fontsize="small")

if __name__ == "__main__":
    plt.show()
