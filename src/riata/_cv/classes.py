"""How the classes fall among the folds."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from riata._cv.folds import Folds
from riata._inputs.options import Options
from riata._inputs.response import Response
from riata._kernels.types import Floats, Integers

ADVICE = "use fewer folds, or folds that are stratified"


def strata(response: Response) -> Integers | None:
    """Each row's class; with several targets, its combination of them. An event is a class too."""
    if response.parts[0].family.compares_rows:
        return np.asarray(response.parts[0].target[0], np.intp)
    if response.classes is None:
        return None
    target = np.vstack([part.target for part in response.parts])
    if len(response.classes) > 2:
        return np.asarray(target.argmax(axis=0))
    combined = np.zeros(target.shape[1], np.intp)
    for row in target:
        combined = np.unique(2 * combined + row, return_inverse=True)[1]
    return combined


def check_folds(folds: Folds, response: Response, options: Options, needs_both: bool) -> None:
    """Refuse a training set that `solve` would, and a held-out one of one class if `needs_both`."""
    if options.family.compares_rows:
        for k in range(len(folds)):
            if not folds.weighting(k) @ response.parts[0].target[0] > 0:
                raise ValueError(f"the training rows of fold {k} of cv have no events: {ADVICE}")
    if response.classes is None and not (options.family.asymptotes and options.fit_intercept):
        return
    target = np.vstack([part.target for part in response.parts])
    positive, differs = target > 0, {end: target != end for end in options.family.asymptotes}
    # Two classes are one output that varies. Of more classes, some may be missing.
    enough = np.any if options.family.is_multiclass else np.all
    for k in range(len(folds)):
        training = folds.weighting(k) > 0
        for end, rows in differs.items():
            if not (rows & training).any(axis=1).all():
                raise ValueError(
                    f"y is {end or 'zero'} in every training row of fold {k} of cv: {ADVICE}"
                )
        if response.classes is not None and not enough(_varies(positive[:, training])):
            raise ValueError(f"the training rows of fold {k} of cv have only one class: {ADVICE}")
        if needs_both and not enough(_varies(positive[:, folds.held_out(k)])):
            raise ValueError(
                f"scoring='auc' needs two classes, but fold {k} of cv holds out only one: {ADVICE}"
            )


def _varies(positive: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.asarray(positive.any(axis=1) & ~positive.all(axis=1))


def unseen_odds(target: Floats, weights: Floats) -> Floats | None:
    """For each class, 0 if the training rows have it, and else the odds to predict it with.

    The fit gives such a class no chance, which would make the deviance infinite at every alpha.
    It is given that of one more training row.
    """
    unseen = target @ weights == 0
    return unseen / np.count_nonzero(weights) if unseen.any() else None
