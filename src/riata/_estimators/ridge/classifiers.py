"""Classification by ridge regression on targets of -1 and 1."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._estimators.base import parameters
from riata._estimators.classifier import Classifier, unboxed
from riata._estimators.ridge.fitting import GivenRidge, RidgeModel, TunedRidge
from riata._estimators.tuning import ScoredClassifier
from riata._kernels.types import Matrix
from riata._results.fits import Fit


class SignedTargets(RidgeModel, Classifier):
    """Each class is one target against the rest, so all share one factorisation."""

    loss = "squared"

    _takes_multi_label = True
    _balances_weights = False

    def _engine_loss(self) -> str:
        return self.loss

    def _for_engine(self, y: Any, options: dict[str, Any]) -> dict[str, Any]:
        """Unlike a multinomial, ridge keeps a class that has no weight."""
        return options

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        signs = np.where(self._one_vs_rest(y), 1.0, -1.0)
        return super()._solve(X, signs, self._with_class_weight(y, options))

    def _twin(self) -> Any:
        """scikit-learn's keeps its labels in private state too, which only a fit can set."""
        if self._is_multi_label and self._negative:
            raise TypeError("scikit-learn's would predict 0 for -1: fit to a y of 0 and 1")
        twin, size = super()._twin(), len(self.classes_)
        labels = np.eye(size, dtype=int) if self._is_multi_label else unboxed(self.classes_)
        primed = type(twin)().fit(np.arange(size, dtype=float)[:, None], labels)
        return primed.set_params(**twin.get_params(deep=False))


@parameters
class RidgeClassifier(SignedTargets, GivenRidge):
    """`Ridge` on a target of -1 and 1 for each class, as scikit-learn's `RidgeClassifier`.

    y has a label for each row, or is multi-label: a column of 0 and 1 for each label.

    Args:
        class_weight: A factor on `sample_weight` for each label, as a dict, or "balanced".
        **options: The other parameters are those of `Ridge`.

    Attributes:
        classes_: The sorted labels, or the numbers of a multi-label y's columns.
        coef_, intercept_, dual_gap_, n_iter_, solver_: As for `Ridge`, with a target for each
            class, or just one with two classes.
    """


@parameters
class RidgeClassifierCV(SignedTargets, TunedRidge, ScoredClassifier):
    """`RidgeClassifier` with the alpha of best held-out score, as scikit-learn's.

    Args:
        cv: None leaves out each row in turn, for about the price of one fit. Otherwise a number
            of stratified folds, a splitter, or (train, test) pairs.
        scoring: A scorer or its name. The default is minus the mean squared error for
            leave-one-out, and the accuracy for folds.
        class_weight: As for `RidgeClassifier`. The held-out rows are weighted too.
        **options: The other parameters are those of `RidgeCV`.

    Attributes:
        alpha_, best_score_, cv_results_: As for `RidgeCV`.
        classes_, coef_, intercept_, dual_gap_, n_iter_: As for `RidgeClassifier`.
    """

    _untuned = RidgeClassifier

    def _as_given(self, y: Any) -> Any:
        return self._decide(y[:, 0] if y.shape[1] == 1 else y)
