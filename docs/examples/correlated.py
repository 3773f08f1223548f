"""Among nearly equal features the lasso picks a few. The elastic net moves them together."""

import matplotlib.pyplot as plt
import numpy as np

import riata

rng = np.random.default_rng(0)
causes = rng.standard_normal((100, 2))
X = causes.repeat(3, axis=1) + 0.1 * rng.standard_normal((100, 6))  # three readings of each
y = causes @ [3, -1.5] + rng.standard_normal(100)

_, axes = plt.subplots(1, 2, figsize=(9, 3.5), sharey=True, layout="constrained")
for ax, l1_ratio in zip(axes, [1.0, 0.3], strict=True):
    riata.path(X, y, l1_ratio=l1_ratio, eps=0.01).plot(ax=ax)

if __name__ == "__main__":
    plt.show()
