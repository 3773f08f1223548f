"""`cross_validate`, and the fits on folds by which estimators tune themselves."""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from riata._api.form_arguments import UNPENALISED, candidates, read_forms
from riata._api.lazy import localised
from riata._api.solver import Solver
from riata._cv.classes import check_folds, strata
from riata._cv.errors import outlier_errors
from riata._cv.fitting import FoldFitter
from riata._cv.folds import Folds, Splitting
from riata._cv.trials import Curve, Trials
from riata._engine.tasks import Request
from riata._inputs.arrays import flag
from riata._inputs.response import Response
from riata._kernels.types import Floats, Matrix
from riata._results.assembly import make_path, translated, with_baseline
from riata._results.fits import Path
from riata._results.prediction import Model
from riata._results.scoring import Scorer, scorer_for
from riata._results.validation import CrossValidation, weighted_mean, winner
from riata._solvers.noise import with_noise

GRID_SIZE = 100


def cross_validate(
    X: Matrix,
    y: Any,
    *,
    alphas: Any = None,
    eps: float | None = None,
    max_features: int | None = None,
    cv: Any = 5,
    groups: Any = None,
    scoring: Any = None,
    random_state: Any = 0,
    l1_ratio: Any = 1.0,
    penalty: str | None = None,
    gamma: float | None = None,
    q: float | None = None,
    relax: Any = None,
    keep: bool = False,
    per_target: bool = False,
    **options: Any,
) -> CrossValidation:
    """Choose alpha by the error on held-out rows, and fit all rows at every alpha.

    Each fold is centred and standardised from its own training rows. The targets of a 2-D y share
    one alpha, chosen by their mean error, unless `per_target`.

    Args:
        alphas, eps, max_features: As for `path`. With a count of alphas and no `eps`, the grid
            grows downwards until the least error is inside it or the curve is flat, and no
            column in small units is still waiting to enter. With neither, it has 100, and
            may also end early, once the error has clearly turned upwards.
        cv: A number of shuffled folds (stratified by class or by event), a fold label for each
            row, "loo" to leave out each row in turn, a scikit-learn splitter, or any iterable of
            (train, test) row indices.
        groups: A label for each row. Rows with one label are held out together.
        scoring: The error to minimise: "deviance" (the default; for the squared loss, the mean
            squared error), "mae", "misclassification", "brier", "auc" (as 1 - AUC), "concordance"
            (as 1 - Harrell's C), or a function `error(y_true, y_predicted)`, which is also given
            `sample_weight=` if there is one.
        random_state: The seed or generator that shuffles the rows.
        l1_ratio: One value, or a list to choose from on the same folds.
        penalty, gamma, q: Fit `solve_penalized` instead of the elastic net.
        relax: Fit `relax` after each fit, with this gamma, the best of this list, or with True the
            best of 0, 0.25, 0.5, 0.75 and 1. Every stage of a fit sees only its fold's rows.
        keep: Also keep the out-of-fold linear predictors as `held_out`, and each row's fold as
            `folds`. `plot_calibration` needs them.
        per_target: Choose an alpha for each column of y.
        **options: See `Solver`.
    """
    ratios, splitting = candidates(l1_ratio, "l1_ratio"), Splitting(cv, groups, random_state)
    keep, per_target = flag(keep, "keep"), flag(per_target, "per_target")
    may_stop, alphas = alphas is None and not per_target, GRID_SIZE if alphas is None else alphas
    forms = read_forms("cross_validate", penalty, gamma, q, relax, max_features)
    inner = alphas if forms == [None] else UNPENALISED
    wanted = "rows" if keep or per_target else scoring  # which a condensed Dask X cannot give
    X, y, options, splitting = localised(X, y, options, splitting, inner, eps, ratios, wanted)
    solver = Solver(X, l1_ratio=max(ratios), **options)
    checked = solver._options
    pairs = list(product(ratios, forms))
    for ratio, form in pairs:
        if form is not None:
            form.check(checked.with_l1_ratio(ratio))
    response = solver._response(y)
    checked.adopt_index(y, "y")  # which `groups` and `cv` must share
    tasks, request = solver._tasks(response), solver._path_request(alphas, eps, max_features)
    scorer = scorer_for(scoring, y, response, checked, options.get("sample_weight") is not None)
    folds = splitting.folds(X, y, checked, strata(response))
    check_folds(folds, response, checked, needs_both=scorer.kind == "auc")
    if keep and np.bincount(folds.rows).max() > 1:
        raise ValueError("keep needs one fold for each row, but cv holds out a row more than once")
    if per_target:
        response.check_independent("per_target", checked)
    scorers = [scorer.of_target(k) for k in range(len(tasks))] if per_target else [scorer]
    trials, results = Trials(checked, tasks, folds, scorers, keep), []
    with trials.session:
        for ratio, form in pairs:
            trials.form = form
            curve = trials.follow(response, ratio, request, may_stop, 1 / len(pairs))
            model = solver._model(response, trials.latest)._replace(l1_ratio=ratio)
            result = _result(trials, curve, model, response, scorer)
            if per_target:
                result = replace(result, by_target=_by_target(trials, curve, model, response))
            results.append(result)
    trials.check()
    return winner(results)


def _result(
    trials: Trials, curve: Curve, model: Model, response: Response, scorer: Scorer
) -> CrossValidation:
    options, folds = trials.options, trials.folds
    model = model if trials.form is None else trials.form.label(model)
    path = make_path(curve.alphas, curve.whole, model, response.is_2d)
    path = with_noise(translated(path, options.data.origin), response, options)
    path = with_baseline(path, response, options)
    training = weighted_mean(curve.training.mean(axis=0), trials.weights)
    errors = curve.held_out.mean(axis=0)
    result = CrossValidation(path, errors, trials.weights, training, scorer.name)
    if curve.kept:
        result = _with_held_out(result, np.concatenate(curve.kept, axis=1), folds, scorer)
    if options.family.is_robust and scorer.kind != "function":
        excess = outlier_errors(result.best, response, options, folds, scorer)
        return replace(result, _outlier_errors=excess)
    return result


def _by_target(
    trials: Trials, curve: Curve, model: Model, response: Response
) -> tuple[CrossValidation, ...]:
    results = []
    for k, scorer in enumerate(trials.scorers):
        own = Response(scorer.parts, False, response.classes, response.parameters[k : k + 1])
        single = model._replace(parameters=own.parameters)
        results.append(_result(trials, curve.of_target(k), single, own, scorer))
    return tuple(results)


def _with_held_out(
    result: CrossValidation, eta: Floats, folds: Folds, scorer: Scorer
) -> CrossValidation:
    """`eta` has no offset, and its rows are in the order of the folds."""
    n, offset = len(folds.weights), scorer.offset
    held_out, labels = np.full((n, *eta.shape[1:]), np.nan), np.full(n, -1)
    held_out[folds.rows] = eta if offset is None else eta + offset[folds.rows]
    labels[folds.rows] = np.repeat(np.arange(len(folds)), np.diff(folds.bounds))
    held_out = held_out.reshape(n, *result.path.intercepts.shape)
    observed = scorer.target[:, 0], folds.weights, None if offset is None else offset[:, 0]
    return replace(result, held_out=held_out, folds=labels, _observed=observed)


def fold_paths(solver: Solver, y: Any, weights: list[Floats], strengths: Floats) -> list[Path]:
    """A path for each fold's row `weights`, at decreasing `strengths` that multiply a summed loss.

    A fold's alphas are the strengths over its total weight. The folds share what is measured of
    X, and those of equal weight share their scans too.
    """
    options, response = solver._options, solver._response(y)
    tasks, model = solver._tasks(response), Model.of(options, response.classes)
    totals, batch = [float(each.sum()) for each in weights], range(len(weights))
    alike: dict[str, list[int]] = {}
    for k in batch:
        alike.setdefault(f"{totals[k]:.12g}", []).append(k)  # equal but for rounding
    paths: dict[int, Path] = {}
    fitter = FoldFitter(options, tasks, lambda k: weights[k] / totals[k], len(batch))
    with fitter.session:
        for members in alike.values():
            fitter.session.begin(len(members) / len(batch))
            request = Request(strengths / totals[members[0]])
            alphas, solved = fitter.solve(batch, members, options.l1_ratio, request, {})
            paths |= {k: make_path(alphas, solved[k], model, response.is_2d) for k in members}
    fitter.check()
    return [paths[k] for k in batch]
