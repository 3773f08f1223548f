"""The lasso and the elastic net, with alpha chosen by cross-validation."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_scalar

from riata._api.validate import cross_validate
from riata._estimators.base import parameters, with_jobs
from riata._estimators.elastic_net import Descent, OnlyL1
from riata._estimators.paths import with_count
from riata._estimators.regressor import MultiTask, SingleTarget
from riata._estimators.tuning import Metadata, Tuned
from riata._inputs.arrays import real_array
from riata._inputs.frames import categories_as_numbers
from riata._kernels.types import Matrix
from riata._results.fits import Fit


@parameters
class PathSearch(Descent, Tuned):
    eps: float = 1e-3
    alphas: Any = 100
    n_alphas: Any = "deprecated"
    verbose: Any = False
    n_jobs: int | None = None

    def _options(self) -> dict[str, Any]:
        return with_jobs(super()._options(), self.n_jobs, self.verbose)

    def _folds(self, X: Matrix, y: Any, metadata: Metadata) -> Any:
        """`KFold`'s folds as labels, which are cheaper than pairs, and let Dask read X once."""
        n_folds = 5 if self.cv is None else self.cv
        if type(n_folds) is not int or not 2 <= n_folds <= len(y):
            return super()._folds(X, y, metadata)
        folds = np.arange(n_folds)
        return folds.repeat(len(y) // n_folds + (folds < len(y) % n_folds))

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        if isinstance(self.alphas, list | tuple):
            for i, value in enumerate(self.alphas):
                check_scalar(value, f"alphas[{i}]", Real, min_val=0.0)
        folds = self._folds(X, y, options.pop("metadata"))
        alphas = with_count(self.alphas, self.n_alphas)
        result = cross_validate(X, y, alphas=alphas, eps=self.eps, cv=folds, **options)
        by_ratio = result.by_l1_ratio
        curves = [by_ratio[ratio] for ratio in np.ravel(options["l1_ratio"]).tolist()]
        errors = np.array([curve.fold_errors for curve in curves])
        # scikit-learn counts the folds alike, whatever their weights.
        ratio, alpha = np.unravel_index(errors.mean(axis=2).argmin(), errors.shape[:2])
        fit = curves[ratio].path[alpha]
        has_own_grids = len(curves) > 1 and np.ndim(alphas) == 0
        self.alphas_ = (
            np.array([each.alphas for each in curves]) if has_own_grids else result.alphas
        )
        self.mse_path_, self.alpha_ = np.squeeze(errors), fit.alpha
        if "l1_ratio" in vars(self):
            self.l1_ratio_ = fit.l1_ratio
        return fit


@parameters
class OneTarget(SingleTarget, PathSearch):
    positive: bool = False
    precompute: Any = "auto"

    def _read_y(self, y: Any) -> Any:
        y = real_array(categories_as_numbers(y), "y")
        if y.ndim == 2 and y.shape[1] > 1:
            raise ValueError(f"y has several columns: for that, use MultiTask{type(self).__name__}")
        return super()._read_y(y)


@parameters
class ElasticNetCV(OneTarget):
    """`ElasticNet` with the alpha of least held-out error, as scikit-learn's `ElasticNetCV`.

    Args:
        l1_ratio: One value, or a list to choose from.
        alphas: The values, or how many to space geometrically from `alpha_max` to `eps` times it.
        n_alphas: The older name for that count.
        cv: A number of consecutive folds (5 by default), a splitter, or (train, test) pairs.
        n_jobs: If positive, the default for `n_threads`.
        verbose: If true, the default for `progress`.
        **options: The other parameters are those of `ElasticNet`.

    Attributes:
        alpha_, l1_ratio_: The choice.
        alphas_: The grid, decreasing, with a row for each ratio that has its own.
        mse_path_: ratios x alphas x folds, without the axes of length 1.
        coef_, intercept_, dual_gap_, n_iter_: Of the fit to all rows at the choice.
    """

    l1_ratio: Any = 0.5


@parameters
class LassoCV(OnlyL1, OneTarget):
    """`ElasticNetCV` with `l1_ratio=1`."""


@parameters
class MultiTaskElasticNetCV(MultiTask, PathSearch):
    """`MultiTaskElasticNet`, tuned as `ElasticNetCV` is, by the mean error of the targets."""

    l1_ratio: Any = 0.5


@parameters
class MultiTaskLassoCV(OnlyL1, MultiTask, PathSearch):
    """`MultiTaskElasticNetCV` with `l1_ratio=1`."""
