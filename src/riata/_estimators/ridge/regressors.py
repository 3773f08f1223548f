"""Ridge regression, whose alpha multiplies the summed squares and not their mean."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from riata._estimators.base import parameters
from riata._estimators.regressor import Regressor
from riata._estimators.ridge.fitting import GivenRidge, TunedRidge
from riata._inputs.arrays import choice, vector
from riata._kernels.types import Floats, Matrix


@parameters
class Ridge(GivenRidge, Regressor):
    """Least squares with an L2 penalty, as scikit-learn's `Ridge`.

        minimise   |y - X w - b|^2 + alpha |w|^2

    Args:
        alpha: The penalty's strength, or one for each target. 0 gives the least-norm answer.
        positive: Keep the coefficients at or above 0.
        solver: One of riata's. scikit-learn's names all mean "auto".
        copy_X, random_state: Accepted, and without effect.
        **options: The other parameters are those of `riata.Solver`.

    Attributes:
        coef_, intercept_, dual_gap_: As for `ElasticNet`, whose objective is this one over 2 n.
        n_iter_: The number of steps, for each target.
        solver_: The method of riata's that made the fit.
    """


@parameters
class RidgeCV(TunedRidge, Regressor):
    """`Ridge` with the alpha of best held-out score, as scikit-learn's `RidgeCV`.

    Args:
        alphas: The values to try.
        cv: None leaves out each row in turn, for about the price of one fit. Otherwise a number
            of consecutive folds, a splitter, or (train, test) pairs.
        scoring: A scorer or its name. The default is minus the mean squared error for
            leave-one-out and folds of one row, and R^2 for other folds.
        store_cv_results: Keep `cv_results_`. Leave-one-out only.
        alpha_per_target: Choose an alpha for each target. Leave-one-out only.
        gcv_mode: Accepted, and without effect.
        **options: The other parameters are those of `riata.Solver`.

    Attributes:
        alpha_, best_score_: The choice and its score.
        cv_results_: rows x alphas, or rows x targets x alphas: each left-out row's weighted
            squared error, or its prediction if `scoring` is given.
        coef_, intercept_, dual_gap_, n_iter_: Of the fit to all rows at the choice.
    """

    gcv_mode: str | None = None
    alpha_per_target: bool = False

    _untuned = Ridge

    def _options(self) -> dict[str, Any]:
        choice(self.gcv_mode or "auto", "gcv_mode", ("auto", "svd", "eigen"))
        return super()._options()

    def _judge(self, folds: Any, weights: Floats) -> TunedRidge:
        if self.scoring is None and all(np.count_nonzero(weights[test]) < 2 for _, test in folds):
            return RidgeCV(scoring="neg_mean_squared_error")  # one row has no R^2
        return self

    def _score_linear(self, etas: Floats, y: Any, keywords: dict[str, Any]) -> Any:
        if self.scoring is None and len(y) < 2:
            return np.nan
        scores = _plain_r2(etas, y, **keywords) if self.scoring is None else None
        if scores is None:
            scorer = get_scorer(self.scoring or "r2")
            return [scorer(Predicted(), eta, y, **keywords) for eta in etas]
        return scores


class Predicted(Regressor):
    """Lets a scorer judge predictions that are already made, which it is given as X."""

    def _linear(self, X: Matrix, offset: Any) -> Any:
        return X


def _plain_r2(etas: Floats, y: Any, sample_weight: Any = 1.0) -> Floats | None:
    """R^2 for each of `etas`, or None if a target is constant. A scorer costs more than a fit."""
    weights = vector(sample_weight, "sample_weight", len(y), "row of X")
    y = y.reshape(len(y), -1).astype(np.float64)
    present = y[weights > 0]
    if (present == present[:1]).all(axis=0).any():
        return None
    total = weights @ (y - weights @ y / weights.sum()) ** 2
    unexplained = weights @ (etas.reshape(-1, *y.shape) - y) ** 2
    return np.asarray(1 - (unexplained / total).mean(axis=1))
