"""`infer`, and the checks of its arguments."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._api.solver import Solver
from riata._cv.fitting import Stages
from riata._engine.tasks import NO_MINIMISER, REASON, Task
from riata._families import losses_where
from riata._inputs.arrays import number
from riata._inputs.interest import Interest
from riata._inputs.lazy import is_lazy
from riata._inputs.options import Options, refuse, refuse_keywords
from riata._inputs.raw.encoding import listing
from riata._kernels.types import Integers, Matrix
from riata._results.convergence import check_summaries, warn
from riata._results.display import feature_label
from riata._results.prediction import Model
from riata._results.uncertainty.inference import Inference
from riata._solvers.inference.clusters import Clusters
from riata._solvers.inference.controls import double_selection
from riata._solvers.inference.jackknife import Dependent, Estimates, estimates
from riata._solvers.inference.refit import Refit, refit


def infer(
    X: Matrix, y: Any, of: Any, *, level: float = 0.95, groups: Any = None, **options: Any
) -> Inference:
    """Estimate a few coefficients with confidence intervals, while controlling for all the others.

    Lassos choose the controls that predict y or any feature in `of`, and the model is fitted on
    those with no penalty. That assumes that few controls matter. If the features are few beside
    the rows, all are kept.

    Args:
        of: The features of interest, chosen before y was seen: a name or number, or a list of them.
            A categorical column stands for its levels, which are compared with the first. Levels
            that are named are compared with the first that is not.
        level: The chance that each interval is to hold its true coefficient.
        groups: A label for each row. Rows with one label may depend on each other.
        **options: See `Solver`. `loss` is "squared", "logistic" or "poisson". A `penalty_factor`
            of 0 keeps a control in, and inf keeps it out. `standardize` changes nothing.
    """
    if not 0 < (level := number(level, "level", 0, 1)) < 1:
        raise ValueError(f"level must be between 0 and 1, not {level}")
    refuse("infer", {"an X that is not in memory": is_lazy(X)})
    refuse_keywords("infer", options, "max_iter")  # a lasso that is cut short chooses wrongly
    solver = Solver(X, **options)
    checked, interest = solver._options, Interest.read(of, solver._options.data)
    _check(checked, interest)
    response = solver._response(y)
    (task, *others), model = solver._tasks(response), Model.of(checked, response.classes)
    refuse("infer", {"several columns of y": bool(others)})
    checked.adopt_index(y, "y")  # which `groups` must share
    labels = None if groups is None else checked.labelled(groups, "groups")[1]
    clusters = Clusters(checked, labels, options.get("frequency_weights", False))
    if clusters.count < 2:
        raise ValueError(f"infer needs more than one {'row' if labels is None else 'group'}")
    controls, fit = _fit(checked, task, interest, clusters)
    if (spare := checked.sample.size - fit.rank) < 1:
        raise ValueError(
            f"the model has {fit.rank} parameters, which leave none of its rows to measure the "
            "noise: name fewer features in of, or leave fewer unpenalised"
        )
    features, references, _ = interest
    try:
        found = estimates(checked, task, features, controls, fit, clusters)
    except Dependent as error:
        raise ValueError(
            f"{feature_label(model, features[error.args[0]])!r} is constant or a combination of "
            "other features, so it has no coefficient of its own: drop those that it is made of, "
            "or from a full set of dummies, the one to compare it with"
        ) from None
    _warn(found, fit, model, features, checked)
    df, n_clusters = (spare, None) if labels is None else (clusters.count - 1, int(clusters.count))
    return Inference(
        features, found.coef, found.std_error, level, df, controls, references, n_clusters, model
    )


def _check(options: Options, interest: Interest) -> None:
    if not options.family.gives_intervals:
        losses = ", ".join(map(repr, losses_where("gives_intervals")))
        raise ValueError(f"infer takes the losses {losses}, not loss={options.loss!r}")
    unsupported = {
        "an X that is not in memory": not options.data.design.has_rows,
        "l1_ratio": options.l1_ratio != 1,
        "bounds": options.bounded,
        "multi_task": options.multi_task,
        "within_groups": options.within_groups > 0,
        "levels in of without an intercept": len(interest.held) > 0 and not options.fit_intercept,
    }
    refuse("infer", unsupported)
    if options.is_excluded[interest.features].any():
        raise ValueError("of names a feature that penalty_factor excludes")


def _fit(
    options: Options, task: Task, interest: Interest, clusters: Clusters
) -> tuple[Integers, Refit]:
    """The controls, and the fit on them and the features of interest."""
    session, features = Stages(options), interest.features
    chosen = features
    with session:
        for more in double_selection(options, task, interest, clusters, session):
            chosen = np.union1d(chosen, more)
            session.advance(1 / (1 + len(features)))
        return np.setdiff1d(chosen, features), refit(options, task, chosen, session)


def _warn(found: Estimates, fit: Refit, model: Model, of: Integers, options: Options) -> None:
    """A control that goes to infinity does no harm, so only the features of interest are judged."""
    causes = {
        "the loss falls for ever along it, as when the model separates the classes or picks out "
        "counts that are all zero, so the coefficient is arbitrary": found.is_separated,
        "one row or group alone determines it, so its noise cannot be measured": found.is_lone,
    }
    messages = [
        f"The interval of {listing(repr(feature_label(model, j)) for j in of[is_hit])} is "
        f"infinite: {cause}."
        for cause, is_hit in causes.items()
        if is_hit.any()
    ]
    if messages:
        warn(" ".join(messages))
    elif fit.summaries.size and fit.summaries[0, REASON] != NO_MINIMISER:
        check_summaries(fit.summaries, [0.0], options)
