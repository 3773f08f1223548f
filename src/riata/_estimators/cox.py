"""The Cox model, with scikit-survival's y."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from riata._estimators.base import by_position, parameters, rows_together
from riata._estimators.glm import GLM
from riata._inputs.survival import survival_columns
from riata._kernels.types import Floats, Matrix
from riata._results.fits import Fit
from riata._results.scoring import error_of


@parameters
class CoxRegressor(GLM):
    """The Cox model as a scikit-learn estimator, scored by concordance.

    y is scikit-survival's structured array, or columns (time, event) or (start, stop, event).

    Args:
        ties: "efron" (the default) or "breslow".
        **options: The other parameters are those of `GLMRegressor`. There is never an intercept.

    Attributes:
        alpha_, l1_ratio_, cross_validation_: As for `GLMRegressor`.
        coef_, dual_gap_, n_iter_: As for `ElasticNet`.
    """

    ties: str = "efron"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(
        self,
        X: Matrix,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        strata: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit the model. Rows with one label in `groups` are held out together."""
        return self._fit(X, y, sample_weight, offset, strata=strata, groups=groups, cv=self.cv)

    def predict(self, X: Matrix, offset: Any = None) -> Any:
        """The relative hazard, exp(eta), of each row. A model fitted with an offset needs one."""
        return np.exp(self._eta(X, offset))

    @rows_together
    def predict_survival(
        self, X: Matrix, times: Any, offset: Any = None, *, strata: Any = None
    ) -> Floats:
        """The chance of outlasting each time, as rows x times."""
        eta = self._eta(X, offset)
        return self._baseline.survival(eta, times, strata)  # type: ignore[union-attr]

    @rows_together
    def score(
        self, X: Matrix, y: Any, sample_weight: Any = None, offset: Any = None, strata: Any = None
    ) -> float:
        """Harrell's concordance index, C."""
        eta = self._eta(X, offset)
        rows = {"sample_weight": by_position(sample_weight), "strata": by_position(strata)}
        return 1 - error_of(eta, self._model, survival_columns(y), "concordance", rows)

    def _eta(self, X: Matrix, offset: Any) -> Floats:
        return np.asarray(self._linear(X, offset), float)

    def _read_y(self, y: Any) -> Any:
        return survival_columns(y)

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"loss": "cox", "ties": self.ties}

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        return self._solve_or_choose(X, y, options, self._start(self._width(X)))

    def _keep(self, fit: Fit, dtype: type) -> None:
        # Columns far from zero make eta large, so float32 would lose the differences that count.
        self.coef_, self.intercept_ = fit.coef, 0.0
        self.dual_gap_, self.n_iter_ = fit.dual_gap, fit.n_iter
        self._model, self._baseline = fit.model, fit.baseline
