"""What the regressors share."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import column_or_1d

from riata._engine.tolerance import gap_share
from riata._estimators.base import LinearModel, rows_together
from riata._inputs.arrays import real_array
from riata._inputs.frames import categories_as_numbers
from riata._kernels.types import Matrix
from riata._results.fits import Fit


def keep_targets(model: Any, fit: Fit, dtype: type) -> None:
    """Set the fitted attributes. A y of one column counts as a vector, except in the intercept."""
    coef = fit.coef[0] if fit.coef.shape[:-1] == (1,) else fit.coef
    model.coef_ = coef.astype(dtype, copy=coef.ndim == 1)  # many targets' are too large to copy
    model.intercept_ = np.array(fit.intercept, dtype)[()] if model.fit_intercept else 0.0
    model.dual_gap_ = np.squeeze(fit.dual_gap)[()]
    model.n_iter_ = np.squeeze(fit.n_iter).tolist()


class Regressor(RegressorMixin, LinearModel):  # type: ignore[misc]
    coef_: Any
    intercept_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = not isinstance(self, MultiTask)
        tags.target_tags.multi_output = not isinstance(self, SingleTarget)
        return tags

    def predict(self, X: Matrix, offset: Any = None) -> Any:
        """The prediction for each row of X. A model fitted with an offset needs one."""
        return self._linear(X, offset)

    @rows_together
    def score(self, X: Matrix, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The coefficient of determination, R^2."""
        predicted = self.predict(X) if offset is None else self.predict(X, offset)
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def _read_y(self, y: Any) -> Any:
        return real_array(categories_as_numbers(y), "y")

    def _keep(self, fit: Fit, dtype: type) -> None:
        keep_targets(self, fit, dtype)


class SingleTarget(Regressor):
    def _read_y(self, y: Any) -> Any:
        y = super()._read_y(y)
        return y if y.ndim == 1 else column_or_1d(y, warn=True)


class MultiTask(Regressor):
    """Gives the targets one support."""

    def _read_y(self, y: Any) -> Any:
        y = super()._read_y(y)
        if y.ndim != 2:
            single = type(self).__name__.removeprefix("MultiTask")
            raise ValueError(f"y needs a column for each task: for a 1-D y, use {single}")
        return y

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"multi_task": True}

    def _keep(self, fit: Fit, dtype: type) -> None:
        super()._keep(fit, dtype)
        self.coef_ = np.atleast_2d(self.coef_)
        self.eps_ = gap_share(self.tol) * float(np.sum(fit.null_objective))
