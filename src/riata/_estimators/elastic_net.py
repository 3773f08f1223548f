"""The lasso and the elastic net at one alpha."""

from __future__ import annotations

from dataclasses import field
from typing import Any, Self

from sklearn.utils.metadata_routing import UNUSED

from riata._api.solver import solve
from riata._estimators.base import parameters
from riata._estimators.paths import enet_path, lasso_path
from riata._estimators.regressor import MultiTask, Regressor
from riata._inputs.arrays import choice, number
from riata._kernels.types import Matrix
from riata._results.fits import Fit


@parameters
class Descent(Regressor):
    """Parameters that steer scikit-learn's coordinate descent, and change nothing here."""

    copy_X: bool = True
    random_state: Any = None
    selection: str = "cyclic"

    path = staticmethod(enet_path)

    def _options(self) -> dict[str, Any]:
        choice(self.selection, "selection", ("cyclic", "random"))
        return super()._options()


class OnlyL1:
    """The lasso's estimators, for which `l1_ratio` is no parameter."""

    l1_ratio = 1.0
    path = staticmethod(lasso_path)


@parameters
class OneAlpha(Descent):
    alpha: float = field(default=1.0, kw_only=False)
    warm_start: bool = False

    __metadata_request__fit = {"check_input": UNUSED}  # noqa: RUF012

    def fit(
        self,
        X: Matrix,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        offset: Any = None,
    ) -> Self:
        """Fit the model. The checks cost next to nothing, so they run whatever `check_input` is."""
        return self._fit(X, y, sample_weight, offset)

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        start = self._start(*y.shape[1:], X.shape[1])
        return solve(X, y, number(self.alpha, "alpha"), coef_init=start, **options)


@parameters
class ElasticNet(OneAlpha):
    """Least squares with L1 and L2 penalties, as scikit-learn's `ElasticNet`.

        minimise   |y - X w - b|^2 / (2 n) + alpha * (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2)

    The columns of a 2-D y are independent problems.

    Args:
        alpha: The penalty's strength. 0 is least squares.
        l1_ratio: From 1 (lasso) to 0 (ridge).
        positive: Keep the coefficients at or above 0.
        warm_start: Start from `coef_`, if there is one of the right size.
        precompute, copy_X, selection, random_state: Accepted, and without effect.
        **options: The other parameters are those of `riata.Solver`.

    Attributes:
        coef_: (features,), or (targets, features).
        intercept_: A number, or one per target.
        dual_gap_: A proven bound on the objective's distance from its minimum, for each target.
        n_iter_: The number of sweeps, for each target.
    """

    l1_ratio: float = 0.5
    positive: bool = False
    precompute: Any = False


@parameters
class Lasso(OnlyL1, OneAlpha):
    """Least squares with an L1 penalty: `ElasticNet` with `l1_ratio=1`."""

    positive: bool = False
    precompute: Any = False


@parameters
class MultiTaskElasticNet(MultiTask, OneAlpha):
    """`ElasticNet` for targets that share one support.

    The L1 term is the sum, over the features, of the 2-norm of each one's coefficients. `eps_` is
    the target for `dual_gap_`.
    """

    l1_ratio: float = 0.5


@parameters
class MultiTaskLasso(OnlyL1, MultiTask, OneAlpha):
    """`MultiTaskElasticNet` with `l1_ratio=1`."""
