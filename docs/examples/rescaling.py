"""A feature in small numbers needs a large coefficient, which the penalty resists."""

import matplotlib.pyplot as plt
import numpy as np

import riata

rng = np.random.default_rng(0)
X = rng.standard_normal((200, 2))
y = X.sum(axis=1) + 0.5 * rng.standard_normal(200)
scales = np.geomspace(0.01, 100, 30)

_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
for name, alpha, options in [
    ("least squares", 0, {}),
    ("lasso", 0.2, {}),
    ("ridge", 0.2, {"l1_ratio": 0}),
    ("lasso, standardize=True", 0.2, {"standardize": True}),
]:
    effects = [s * riata.solve(X * [s, 1], y, alpha, **options).coef[0] for s in scales]
    ax.semilogx(scales, effects, label=name)
ax.set(xlabel="factor applied to the first feature", ylabel="its effect, in the original units")
ax.legend()

if __name__ == "__main__":
    plt.show()
