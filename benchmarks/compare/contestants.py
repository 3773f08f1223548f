"""How each library is called. They may live in separate environments, so each imports its own."""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import interpolate, sparse

MANY = 10**6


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
        return Answer(fit.coef[None], fit.intercept)
    if w.task == "cv":
        cv = riata.cross_validate(w.X, w.y, alphas=w.alphas, cv=w.folds, **options)
        return Answer(curve=cv.mean_error)
    path = riata.path(w.X, w.y, alphas=w.alphas, **options)
    return Answer(path.coefs, path.intercepts)


def centred(w, gram=False):
    """X, y, the means of X, and the keywords with which a path function centres implicitly."""
    means, y = np.asarray(w.X.mean(axis=0)).ravel(), w.y - w.y.mean()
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


def run_up(w, steps):
    """Path solvers can reach a single alpha sooner by way of a few larger ones."""
    return np.geomspace(w.alpha_max, w.alphas[0], steps + 1)[1:] if w.task == "fit" else w.alphas


def sklearn(w, tol, gram):
    from sklearn.linear_model import ElasticNetCV, enet_path

    options = {"alphas": w.alphas, "l1_ratio": w.l1_ratio, "tol": tol, "max_iter": MANY}
    if w.task == "cv":
        errors = ElasticNetCV(cv=w.folds, precompute=gram, **options).fit(w.X, w.y).mse_path_
        return Answer(curve=np.average(errors, axis=1, weights=np.bincount(w.fold_labels)))
    X, y, means, centring = centred(w, gram)
    options |= {"precompute": False, "check_input": False} | centring
    return with_intercepts(w, enet_path(X, y, **options)[1].T, means)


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


def celer(w, tol):
    import celer

    options = {"l1_ratio": w.l1_ratio, "tol": tol, "max_iter": 1000, "prune": True}
    if w.task == "fit":
        fit = celer.ElasticNet(w.alphas[0], **options).fit(w.X, w.y)
        return Answer(fit.coef_[None], fit.intercept_)
    X, y, means, centring = centred(w)
    coefs = celer.celer_path(X, y, "lasso", alphas=w.alphas, **options, **centring)[1].T
    return with_intercepts(w, coefs, means)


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
    if sparse.issparse(w.X):
        arrays |= {"x": w.X.data, "indices": w.X.indices, "indptr": w.X.indptr}
    else:
        arrays["x"] = w.X.ravel(order="F")
    family = "binomial" if w.loss == "logistic" else "gaussian"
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
    last = slice(-len(w.alphas), None)
    return Answer(coefs[last], out["intercepts"][last], seconds=out["seconds"][0])


def tolerances(name):
    """Loosest first. riata is not tuned: it runs at its default."""
    loosest, tightest = (3, 13) if name in ("glmnet", "adelie") else (1, 8)
    ladder = np.logspace(-loosest, -tightest, 2 * (tightest - loosest) + 1).tolist()
    return {"riata": [1e-4], "lars": [None]}.get(name, ladder)


def variants(name, w):
    """The ways in which an expert would call a library: none, if it cannot do the job."""
    is_dense = not sparse.issparse(w.X)
    if name == "riata":
        return [{}]
    if name in ("glmnet", "adelie"):
        return [{"steps": 1}, {"steps": 6}] if w.task == "fit" else [{"steps": 1}]
    if w.loss == "logistic":  # liblinear penalises the intercept, and celer fits none
        return [{}] if name == "skglm" and w.task == "fit" else []
    if name in ("celer", "skglm"):  # celer's cross-validation fails on scikit-learn 1.9
        return [] if w.task == "cv" else [{}]
    if name == "lars" and not (is_dense and w.l1_ratio == 1):
        return []
    is_tall = is_dense and w.X.shape[0] > w.X.shape[1]
    return [{"gram": is_tall}] + ([{"gram": False}] if is_tall and w.task == "fit" else [])
