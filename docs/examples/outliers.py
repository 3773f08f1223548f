"""A few wild values of y drag a squared-loss fit away. The Huber loss limits their pull."""

import matplotlib.pyplot as plt
import numpy as np

import riata

rng = np.random.default_rng(0)
X = np.linspace(0, 10, 80)[:, None]
y = 1 + 0.5 * X[:, 0] + 0.3 * rng.standard_normal(80)
y[-24::3] -= rng.uniform(8, 14, 8)

_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
ax.plot(X, y, "k.")
for loss in ("squared", "huber"):
    fit = riata.solve(X, y, 0.01, loss=loss)
    ax.plot(X, fit.predict(X), label=f"{loss}: slope {fit.coef[0]:.2f}")
ax.set(xlabel="x", ylabel="y", title="the true slope is 0.5")
ax.legend()

if __name__ == "__main__":
    plt.show()
