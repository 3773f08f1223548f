"""Two nearly equal columns let a little noise throw least squares far off. Ridge holds still."""

import matplotlib.pyplot as plt
import numpy as np

import riata

rng = np.random.default_rng(0)
X = np.array([[1.0, 1.0], [1.0, 1.02]])
Y = X @ np.ones((2, 1)) + 0.03 * rng.standard_normal((2, 100))  # 100 noisy copies of one problem

_, (left, right) = plt.subplots(1, 2, figsize=(8, 3.5), layout="constrained")
for name, alpha in [("least squares", 0), ("ridge, alpha=0.002", 0.002)]:
    left.plot(*riata.solve(X, Y, alpha, l1_ratio=0, fit_intercept=False).coef.T, ".", label=name)
left.plot(1, 1, "k+", label="truth")
left.set(xlabel="w1", ylabel="w2", title=f"condition number {np.linalg.cond(X):.0f}")
left.legend()

path = riata.path(X, Y, alphas=np.geomspace(10, 1e-7, 40), l1_ratio=0, fit_intercept=False)
right.loglog(path.alphas, [np.mean((fit.coef - 1) ** 2) for fit in path])
right.set(xlabel="alpha", ylabel="mean squared error of w", title="variance, then bias")

if __name__ == "__main__":
    plt.show()
