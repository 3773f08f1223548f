"""A small result of each type. As a script, this adds those that tests/saved lacks.

The files there are what users have on disk. Every later version must open them, so none is ever
rewritten: a new format version gets a folder of its own.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import riata
from riata._saving import FORMAT_VERSION

FOLDER = Path(__file__).parent / "saved"

_values = np.sin(np.arange(240.0) ** 2).reshape(40, 6)
X = pd.DataFrame(_values, columns=["age", "größe", "$x$", "a b", "", "<b>"])
y = _values[:, 0] - 2 * _values[:, 3] + 0.3 * np.cos(np.arange(40.0) ** 2)
Y = np.column_stack([y, _values[:, 1] - y])
labels = np.array(["low", "mid", "high"], object)[np.digitize(y, [-1, 1])]

RESULTS = {
    "fit": lambda: riata.solve(X, y, 0.1),
    "fit_labels": lambda: riata.solve(X, labels, 0.05, loss="multinomial"),
    "fit_targets": lambda: riata.solve(X, Y, 0.1),
    "fit_mcp": lambda: riata.solve_penalized(X, y, 0.1, penalty="mcp"),
    "path": lambda: riata.path(X, y, alphas=4),
    "path_targets": lambda: riata.path(X, Y, alphas=4, multi_task=True),
    "cross_validation": lambda: riata.cross_validate(X, y, alphas=4, eps=0.01, l1_ratio=[0.5, 1]),
    "posterior": lambda: riata.ridge_posterior(X, y),
    "subset": lambda: riata.best_subset(X, y, 2),
    "stochastic": lambda: riata.solve_stochastic(X, y, 0.1, max_iter=5),
}
ESTIMATORS = {
    "lasso_cv": lambda: riata.LassoCV(alphas=4).fit(X, y),
    "glm_classifier": lambda: riata.GLMClassifier(alpha=0.05).fit(X, labels),
}


def predictions(result):
    return np.asarray(getattr(result, "best", result).predict(X).tolist())


def add_missing(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in (RESULTS | ESTIMATORS).items():
        file = folder / (f"{name}.npz" if name in RESULTS else f"{name}.pickle")
        if file.exists():
            continue
        result = make()
        if name in RESULTS:
            result.save(file)
        else:
            file.write_bytes(pickle.dumps(result, protocol=5))
        np.save(file.with_suffix(".npy"), predictions(result))


if __name__ == "__main__":
    add_missing(FOLDER / f"v{FORMAT_VERSION}")
