"""How each library is called. They may live in separate environments, so each imports its own."""

import subprocess
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import interpolate, sparse

from .. import references
from .workloads import by_class, by_columns

MANY = 10**6
MOST_STEPS = 10_000  # of a smooth solver
LARGEST_FACTOR = 2000  # features, or rows for ridge, that a Cholesky solver is given


class Answer(NamedTuple):
    coefs: Any = None  # alphas x features
    intercepts: Any = None
    curve: Any = None  # the validation error at each alpha
    seconds: float | None = None  # if another process did the timing


def riata(w, tol):
    import riata

    options = {"loss": w.loss, "l1_ratio": w.l1_ratio, "tol": tol, "n_threads": 1}
    if w.task == "fit":
        fit = riata.solve(w.X, w.y, w.alphas[0], **options)
        return Answer(np.atleast_2d(fit.coef), fit.intercept)
    if w.task == "cv":
        cv = riata.cross_validate(w.X, w.y, alphas=w.alphas, cv=w.folds, **options)
        return Answer(curve=cv.mean_error)
    path = riata.path(w.X, w.y, alphas=w.alphas, **options)
    return Answer(path.coefs, path.intercepts)


def on_columns(solve):
    """For a library that needs X by columns, so that it pays for the copy."""
    return lambda w, *given, **variant: solve(replace(w, X=by_columns(w.X)), *given, **variant)


def centred(w, gram=False):
    """X, y, the means of X, and the keywords with which a path function centres implicitly."""
    means, y = references.column_means(w.X), w.y - w.y.mean()
    if gram:
        products = w.X.T @ w.X - len(y) * np.outer(means, means)
        return w.X, y, means, {"precompute": products, "Xy": y @ w.X}
    if sparse.issparse(w.X):
        return w.X, y, means, {"X_offset": means, "X_scale": np.ones_like(means)}
    return w.X - means, y, means, {}


def with_intercepts(w, coefs, means):
    return Answer(coefs, w.y.mean() - coefs @ means)


def cross_validated(w, solve):
    """For libraries whose own cross-validation takes no folds. `solve` gets the training rows."""
    whole = solve(slice(None))
    if w.task != "cv":
        return whole
    total = 0
    for train, test in w.folds:
        fit = solve(train)
        total += len(test) * w.mean_loss(sparse.csr_matrix(fit.coefs), fit.intercepts, test)
    return Answer(curve=2 * total / len(w.y))


def training_data(w, rows):
    """All rows are passed as they are, since even a full slice copies a sparse matrix."""
    return (w.X, w.y) if isinstance(rows, slice) else (w.X[rows], w.y[rows])


def run_up(w, steps):
    """Path solvers can reach a single alpha sooner by way of a few larger ones."""
    return np.geomspace(w.alpha_max, w.alphas[0], steps + 1)[1:] if w.task == "fit" else w.alphas


def scipy(w, tol, solver):
    """L-BFGS-B, and for ridge `lsqr` too."""

    def solve(rows):
        X, y = training_data(w, rows)
        if solver == "lsqr":
            stop = {"atol": tol, "btol": tol, "iter_lim": MOST_STEPS}
            dampings = np.sqrt(len(y) * w.alphas)
            coefs = np.array([references.centred_lsqr(X, y, d, **stop)[0] for d in dampings])
            return Answer(coefs, y.mean() - coefs @ references.column_means(X))
        y = by_class(y) if w.loss == "multinomial" else y
        loss = getattr(references, f"{w.loss}_loss")
        fits = references.lbfgsb_path(X, y, w.alphas, loss, w.l1_ratio, ftol=tol)
        coefs, intercepts, _ = zip(*fits, strict=True)
        return Answer(np.vstack([coef.T for coef in coefs]), np.hstack(intercepts))

    return cross_validated(w, solve)


@on_columns
def sklearn(w, tol, gram):
    from sklearn.linear_model import ElasticNetCV, enet_path

    options = {"alphas": w.alphas, "l1_ratio": w.l1_ratio, "tol": tol, "max_iter": MANY}
    if w.task == "cv":
        errors = ElasticNetCV(cv=w.folds, precompute=gram, **options).fit(w.X, w.y).mse_path_
        return Answer(curve=np.average(errors, axis=1, weights=np.bincount(w.fold_labels)))
    X, y, means, centring = centred(w, gram)
    options |= {"precompute": False, "check_input": False} | centring
    return with_intercepts(w, enet_path(X, y, **options)[1].T, means)


def estimator(w, solver, alpha, n, tol, scaling):
    """liblinear penalises the intercept, and less so the larger `scaling` is."""
    from sklearn import linear_model, svm

    loss, options = w.loss, {"tol": tol, "max_iter": MOST_STEPS}
    if loss == "squared":
        return linear_model.Ridge(alpha * n, solver=solver, **options)
    if loss in ("poisson", "gamma"):
        kind = linear_model.PoissonRegressor if loss == "poisson" else linear_model.GammaRegressor
        return kind(alpha=alpha, solver=solver, **options)
    options |= {"C": 1 / (alpha * n), "dual": solver == "liblinear-dual"}
    options |= {"intercept_scaling": scaling, "random_state": 0}
    if loss == "squared_hinge":
        return svm.LinearSVC(**options)
    solver = solver.removesuffix("-dual")
    return linear_model.LogisticRegression(l1_ratio=w.l1_ratio, solver=solver, **options)


def sklearn_estimators(w, tol, solver, scaling=1):
    """scikit-learn's estimators. Those that can do so start each alpha from the last."""

    def solve(rows):
        X, y = training_data(w, rows)
        coefs, intercepts = [], []
        for alpha in w.alphas:
            model = estimator(w, solver, alpha, len(y), tol, scaling)
            if coefs and hasattr(model, "warm_start"):
                model.warm_start, model.coef_, model.intercept_ = True, coefs[-1], intercepts[-1]
            coefs.append(model.fit(X, y).coef_)
            intercepts.append(model.intercept_)
        return Answer(np.vstack(coefs), np.hstack(intercepts))

    return cross_validated(w, solve)


@on_columns
def lars(w, tol, gram):
    """scikit-learn's homotopy, read off at the alphas. It has no tolerance."""
    from sklearn.linear_model import lars_path, lars_path_gram

    options = {"method": "lasso", "alpha_min": w.alphas[-1], "max_iter": 20 * min(w.X.shape)}

    def solve(rows):
        part = replace(w, X=w.X[rows], y=w.y[rows])
        X, y, means, centring = centred(part, gram)
        if gram:
            products = centring["Xy"], centring["precompute"]
            kinks, _, coefs = lars_path_gram(*products, n_samples=len(y), **options)
        else:
            kinks, _, coefs = lars_path(X, y, copy_X=False, **options)
        used, on_grid = coefs.any(axis=1), np.zeros((len(w.alphas), len(means)))
        lines = interpolate.make_interp_spline(kinks[::-1], coefs[used].T[::-1], k=1)
        on_grid[:, used] = lines(w.alphas.clip(kinks[-1], kinks[0]))
        return with_intercepts(part, on_grid, means)

    return cross_validated(w, solve)


@on_columns
def celer(w, tol):
    import celer

    options = {"l1_ratio": w.l1_ratio, "tol": tol, "max_iter": 1000, "prune": True}
    if w.task == "fit":
        fit = celer.ElasticNet(w.alphas[0], **options).fit(w.X, w.y)
        return Answer(fit.coef_[None], fit.intercept_)
    X, y, means, centring = centred(w)
    coefs = celer.celer_path(X, y, "lasso", alphas=w.alphas, **options, **centring)[1].T
    return with_intercepts(w, coefs, means)


@on_columns
def skglm(w, tol):
    import skglm

    options = {"l1_ratio": w.l1_ratio, "tol": tol * w.alpha_max, "max_iter": 1000}
    if w.loss == "logistic":
        fit = skglm.SparseLogisticRegression(w.alphas[0], **options).fit(w.X, w.y)
        return Answer(fit.coef_, fit.intercept_)
    if sparse.issparse(w.X):
        model = skglm.ElasticNet(w.alphas[0], **options)
        if w.task == "fit":
            return Answer(model.fit(w.X, w.y).coef_[None], model.intercept_)
        coefs = model.path(w.X, w.y, w.alphas)[1].T
        return Answer(coefs[:, :-1], coefs[:, -1])
    X, y, means, _ = centred(w)
    model = skglm.ElasticNet(w.alphas[0], fit_intercept=False, **options)
    coefs = model.fit(X, y).coef_[None] if w.task == "fit" else model.path(X, y, w.alphas)[1].T
    return with_intercepts(w, coefs, means)


@on_columns
def adelie(w, tol, steps):
    import adelie

    X = (adelie.matrix.sparse if sparse.issparse(w.X) else adelie.matrix.dense)(w.X)
    family = adelie.glm.binomial if w.loss == "logistic" else adelie.glm.gaussian
    options = {"alpha": w.l1_ratio, "lmda_path": run_up(w, steps), "progress_bar": False}
    options |= {"tol": tol, "irls_tol": max(tol, 1e-9), "max_iters": 100 * MANY}
    options |= {"early_exit": False, "adev_tol": 1.0}

    def solve(rows):
        weights = np.zeros(len(w.y))
        weights[rows] = 1
        state = adelie.grpnet(X, family(w.y, weights=weights / weights.sum()), **options)
        return Answer(state.betas[-len(w.alphas) :], state.intercepts[-len(w.alphas) :])

    return cross_validated(w, solve)


def glmnet(w, tol, steps, rscript):
    arrays = {"y": w.y, "alphas": run_up(w, steps), "folds": w.fold_labels + 1}
    X = by_columns(w.X)  # as an R user would already have it
    if sparse.issparse(X):
        arrays |= {"x": X.data, "indices": X.indices, "indptr": X.indptr}
    else:
        arrays["x"] = X.ravel(order="F")
    family = {"logistic": "binomial", "squared": "gaussian"}.get(w.loss, w.loss)
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            array.astype(float).tofile(Path(folder, name))
        arguments = Path(__file__).with_name("glmnet.R"), folder, w.task, family, w.l1_ratio, tol
        subprocess.run([rscript, *map(str, arguments)], check=True)
        out = {file.stem: np.fromfile(file) for file in Path(folder).glob("*.out")}
    if w.task == "cv":
        return Answer(curve=out["curve"], seconds=out["seconds"][0])
    parts = out["values"], out["indices"].astype(int), out["indptr"].astype(int)
    coefs = sparse.csr_matrix(parts, (len(out["intercepts"]), w.X.shape[1]))
    last = slice(None if w.loss == "multinomial" else -len(w.alphas), None)
    return Answer(coefs[last], out["intercepts"][last], seconds=out["seconds"][0])


def tolerances(name):
    """Loosest first. riata is not tuned: it runs at its default."""
    ends = {"glmnet": (3, 13), "adelie": (3, 13), "scipy": (2, 13), "sklearn_estimators": (1, 10)}
    loosest, tightest = ends.get(name, (1, 8))
    ladder = np.logspace(-loosest, -tightest, 2 * (tightest - loosest) + 1).tolist()
    return {"riata": [1e-4], "lars": [None]}.get(name, ladder)


def estimator_variants(w):
    n, p = w.X.shape
    if w.l1_ratio > 0:
        scalings = [10, 100] if w.loss == "logistic" else []
        return [{"solver": "liblinear", "scaling": scaling} for scaling in scalings]
    if w.loss == "squared":
        is_small = not sparse.issparse(w.X) and min(n, p) <= LARGEST_FACTOR
        return [{"solver": each} for each in ["lsqr", "sparse_cg"] + ["cholesky"] * is_small]
    solvers = ["lbfgs"] + ["newton-cholesky"] * (p <= min(n, LARGEST_FACTOR))
    if w.loss in ("logistic", "multinomial"):
        solvers.append("newton-cg")
    exact = [] if w.loss == "squared_hinge" else [{"solver": each} for each in solvers]
    if w.loss not in ("logistic", "squared_hinge"):
        return exact
    pairs = product(["liblinear", "liblinear-dual"], [1, 10, 100])
    return exact + [{"solver": each, "scaling": scaling} for each, scaling in pairs]


def variants(name, w):
    """The ways in which an expert would call a library: none, if it cannot do the job."""
    is_dense = not sparse.issparse(w.X)
    if name == "riata":
        return [{}]
    if name == "sklearn_estimators":
        return estimator_variants(w)
    if name == "scipy":
        is_ridge = w.loss == "squared" and w.l1_ratio == 0
        return [{"solver": each} for each in ["lbfgsb"] + ["lsqr"] * is_ridge]
    steps = [{"steps": 1}, {"steps": 6}] if w.task == "fit" else [{"steps": 1}]
    if name == "glmnet":
        return [] if w.loss == "squared_hinge" else steps
    if w.l1_ratio == 0 or w.loss not in ("squared", "logistic"):
        return []
    if name == "adelie":
        return steps
    if w.loss == "logistic":  # celer fits no intercept
        return [{}] if name == "skglm" and w.task == "fit" else []
    if name in ("celer", "skglm"):  # celer's cross-validation fails on scikit-learn 1.9
        return [] if w.task == "cv" else [{}]
    if name == "lars" and not (is_dense and w.l1_ratio == 1):
        return []
    is_tall = is_dense and w.X.shape[0] > w.X.shape[1]
    return [{"gram": is_tall}] + ([{"gram": False}] if is_tall and w.task == "fit" else [])
