"""A small one of all that users can save or pickle. As a script, adds what tests/saved lacks.

The files there are what users have on disk. Every later version must open them, so none is ever
rewritten: a new format version gets a folder of its own.
"""

import pickle
import warnings
from functools import partial
from pathlib import Path
from types import MethodType

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import exceptions

import riata
from riata._results.saving import FORMAT_VERSION

FOLDER = Path(__file__).parent / "saved"

_values = np.sin(np.arange(240.0) ** 2).reshape(40, 6)
X = pd.DataFrame(_values, columns=["age", "größe", "$x$", "a b", "", "<b>"])
y = _values[:, 0] - 2 * _values[:, 3] + 0.3 * np.cos(np.arange(40.0) ** 2)
Y = np.column_stack([y, _values[:, 1] - y])
labels = np.array(["low", "mid", "high"], object)[np.digitize(y, [-1, 1])]
counts = np.round(np.exp(y / 2))
lives = np.column_stack([counts, np.arange(40) % 3 > 0])
weights = np.resize([1.0, 2, 0, 1], 40)


def history():
    record = riata.History()
    riata.solve(X, y, 0.01, solver="fista", callback=record)
    return record


def warning_from(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(max_iter=1, solver="ista")
    return caught[0].message


def public_names():
    every = {name: getattr(riata, name) for name in dir(riata) if not name.startswith("_")}
    return {name: each for name, each in every.items() if callable(each)}


def stream(**options):
    return riata.StreamingElasticNet(0.01, batch_size=4, **options)


RESULTS = {
    "fit": lambda: riata.solve(X, y, 0.1),
    "fit_raw": lambda: riata.solve(
        X.astype({"<b>": "category"}), y, 0.01, missing="impute", interactions=[("age", "<b>")]
    ),
    "fit_labels": lambda: riata.solve(X, labels, 0.05, loss="multinomial"),
    "fit_targets": lambda: riata.solve(X, Y, 0.1),
    "fit_mcp": lambda: riata.solve_penalized(X, y, 0.1, penalty="mcp"),
    "path": lambda: riata.path(X, y, alphas=4),
    "path_targets": lambda: riata.path(X, Y, alphas=4, multi_task=True),
    "cross_validation": lambda: riata.cross_validate(X, y, alphas=4, eps=0.01, l1_ratio=[0.5, 1]),
    "posterior": lambda: riata.ridge_posterior(X, y),
    "subset": lambda: riata.best_subset(X, y, 2),
    "stochastic": lambda: riata.solve_stochastic(X, y, 0.1),
    "stability": lambda: riata.stability_selection(X, y, resamples=10, false_positives=2),
    "inference": lambda: riata.infer(X, counts, ["age", "a b"], loss="poisson"),
    "fit_logistic": lambda: riata.solve(X, y > 0, 0.05, loss="logistic", sample_weight=weights),
    "fit_hinge": lambda: riata.solve(X, y > 0, 0.05, loss="squared_hinge"),
    "fit_huber": lambda: riata.solve(X, y, 0.1, loss="huber", standardize=True),
    "fit_poisson": lambda: riata.solve(X, counts, 0.1, loss="poisson"),
    "fit_groups": lambda: riata.solve(X, y, 0.1, feature_groups=[0, 0, 1, 1, 2, 2]),
    "fit_ridge": lambda: riata.solve(_values, y, 0.1, l1_ratio=0),
    "fit_gram": lambda: riata.solve_gram(_values.T @ _values / 40, y @ _values / 40, 0.1),
    "fit_relaxed": lambda: riata.relax(riata.solve(X, y, 0.1), X, y, gamma=0.5),
    "fit_constrained": lambda: riata.solve_constrained(X, y, 1.0),
    "fit_scad": lambda: riata.solve_penalized(X, y, 0.1, penalty="scad"),
    "fit_bridge": lambda: riata.solve_penalized(X, y, 0.1, penalty="bridge", q=1.5),
    "fit_adaptive": lambda: riata.solve_penalized(X, y, 0.1, penalty="adaptive"),
    "path_cox": lambda: riata.path(X, lives, alphas=3, eps=0.1, loss="cox"),
    "path_labels": lambda: riata.path(X, labels, alphas=3, eps=0.1, loss="multinomial"),
    "cross_validation_mcp": lambda: riata.cross_validate(X, y, alphas=3, eps=0.1, penalty="mcp"),
    "cross_validation_relaxed": lambda: riata.cross_validate(X, y, alphas=3, relax=[0, 1]),
}
# These have no `save`, so they are only pickled.
OTHERS = {
    "lasso": lambda: riata.Lasso(0.1).fit(X, y),
    "lasso_targets": lambda: riata.Lasso(0.1).fit(X, Y),
    "lasso_cv": lambda: riata.LassoCV(alphas=4).fit(X, y),
    "elastic_net": lambda: riata.ElasticNet(0.1, warm_start=True).fit(X, y, weights),
    "elastic_net_cv": lambda: riata.ElasticNetCV(alphas=3, l1_ratio=[0.5, 1]).fit(X, y),
    "multi_task_lasso": lambda: riata.MultiTaskLasso(0.1).fit(X, Y),
    "multi_task_lasso_cv": lambda: riata.MultiTaskLassoCV(alphas=3).fit(X, Y),
    "multi_task_elastic_net": lambda: riata.MultiTaskElasticNet(0.1).fit(X, Y),
    "multi_task_elastic_net_cv": lambda: riata.MultiTaskElasticNetCV(alphas=3).fit(X, Y),
    "ridge": lambda: riata.Ridge().fit(X, y),
    "ridge_cv": lambda: riata.RidgeCV(alpha_per_target=True).fit(X, Y),
    "ridge_classifier": lambda: riata.RidgeClassifier().fit(X, Y > 0),
    "ridge_classifier_cv": lambda: riata.RidgeClassifierCV().fit(X, labels),
    "logistic": lambda: riata.LogisticRegression().fit(X, y > 0),
    "logistic_cv": lambda: riata.LogisticRegressionCV(Cs=[0.1, 1], cv=3).fit(X, labels),
    "poisson_regressor": lambda: riata.PoissonRegressor().fit(X, counts),
    "gamma_regressor": lambda: riata.GammaRegressor().fit(X, counts + 1),
    "tweedie_regressor": lambda: riata.TweedieRegressor(power=1.5).fit(X, counts),
    "quantile_regressor": lambda: riata.QuantileRegressor(quantile=0.8, alpha=0.02).fit(X, y),
    "linear_svc": lambda: riata.LinearSVC(loss="hinge").fit(X, labels),
    "glm_regressor": lambda: riata.GLMRegressor(0.1, loss="huber").fit(X, y),
    "glm_regressor_cv": lambda: riata.GLMRegressor(alphas=3, loss="poisson").fit(X, counts),
    "glm_classifier": lambda: riata.GLMClassifier(alpha=0.05).fit(X, labels),
    "glm_classifier_cv": lambda: riata.GLMClassifier(alphas=3, eps=0.1).fit(X, y > 0),
    "cox_regressor": lambda: riata.CoxRegressor(0.1).fit(X, lives, strata=weights > 0),
    "stream": lambda: stream().partial_fit(X[:20], y[:20]),
    "stream_after_fit": lambda: stream(optimizer="momentum", tol=0.01).fit(X[:20], y[:20]),
    "stream_unfitted": stream,
    "solver": lambda: riata.Solver(_values, l1_ratio=0.5, sample_weight=weights, tol=1e-12),
    "solver_sparse": lambda: riata.Solver(sparse.csc_array(_values.clip(0)), tol=1e-12),
    "history": history,
    "warning": lambda: warning_from(partial(riata.solve, X, y, 1e-3)),
    "warning_estimator": lambda: warning_from(lambda **few: riata.Lasso(1e-3, **few).fit(X, y)),
    "public_names": public_names,
    "method_predict_std": lambda: RESULTS["posterior"]().predict_std,
    "method_predict_proba": lambda: RESULTS["fit_labels"]().predict_proba,
    "method_estimator_proba": lambda: OTHERS["logistic_cv"]().predict_proba,
}


def behaviour(thing):
    """What it gives a user: as a rule, its predictions. A stream first learns some more."""
    match thing:
        case riata.StreamingElasticNet():
            return thing.partial_fit(X[20:], y[20:]).predict(X)
        case riata.Solver():
            return thing.solve(y, 0.1).coef
        case riata.History():
            thing(1000, 0.5, 0.0)
            return np.array([thing.n_iter, thing.objective, thing.dual_gap])
        case riata.ConvergenceWarning():
            return np.array([str(thing), str(isinstance(thing, exceptions.ConvergenceWarning))])
        case dict():
            return np.array([name for name, each in thing.items() if each is getattr(riata, name)])
        case riata.Path(baseline=baseline) if baseline is not None:
            return thing.predict_survival(X, [1, 2])
        case riata.StabilitySelection() | riata.Inference():
            return thing.table().to_numpy(float)
        case MethodType():
            return thing(X)
    return np.asarray(getattr(thing, "best", thing).predict(X).tolist())


def add_missing(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in (RESULTS | OTHERS).items():
        archive, pickled, expected = (folder / f"{name}.{end}" for end in ("npz", "pickle", "npy"))
        thing = make()
        if name in RESULTS and not archive.exists():
            thing.save(archive)
        if not pickled.exists():
            pickled.write_bytes(pickle.dumps(thing, protocol=5))
        if not expected.exists():
            np.save(expected, behaviour(thing))


if __name__ == "__main__":
    add_missing(FOLDER / f"v{FORMAT_VERSION}")
