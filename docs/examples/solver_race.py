"""ISTA, FISTA and coordinate descent close the duality gap of one lasso at different rates."""

import matplotlib.pyplot as plt
import numpy as np

import riata

rng = np.random.default_rng(0)
X = rng.standard_normal((100, 300)) + 0.5 * rng.standard_normal((100, 1))
y = X[:, :10] @ rng.standard_normal(10) + rng.standard_normal(100)
alpha = riata.alpha_max(X, y) / 20

_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
for solver in ["ista", "fista", "cd"]:
    history = riata.History()
    riata.solve(X, y, alpha, solver=solver, tol=1e-8, callback=history)
    history.plot(label=solver, ax=ax)

if __name__ == "__main__":
    plt.show()
