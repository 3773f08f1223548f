"""scikit-learn's regressors for counts and amounts, whose variance is a power of the mean."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.metrics import d2_tweedie_score

from riata._api.solver import solve
from riata._estimators.base import SMOOTH_SOLVERS, parameters, rows_together, with_jobs, with_solver
from riata._estimators.regressor import SingleTarget
from riata._inputs.arrays import choice, number
from riata._kernels.types import Matrix
from riata._results.fits import Fit

LOSS_OF_POWER = {0: "squared", 1: "poisson", 2: "gamma"}


def with_link(twin: Any) -> Any:
    """scikit-learn's regressor keeps its link in private state, which only a fit can set."""
    own = {name: each for name, each in twin.get_params().items() if name in ("power", "link")}
    primed = type(twin)(solver="newton-cholesky", **own).fit([[0.0], [1.0]], [1.0, 2.0])
    return primed.set_params(**twin.get_params())


@parameters
class PowerVariance(SingleTarget):
    alpha: float = 1.0
    l1_ratio: float = 0.0
    warm_start: bool = False
    verbose: Any = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.power != 0
        return tags

    def predict(self, X: Matrix, offset: Any = None) -> Any:
        """The mean of y for each row. A model fitted with an offset needs one."""
        eta = self._linear(X, offset)
        return eta if self.power == 0 else np.exp(eta)

    @rows_together
    def score(self, X: Matrix, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of the deviance that is explained, D^2."""
        predicted = self.predict(X) if offset is None else self.predict(X, offset)
        return float(d2_tweedie_score(y, predicted, sample_weight=sample_weight, power=self.power))

    def _options(self) -> dict[str, Any]:
        options = with_jobs(with_solver(super()._options(), SMOOTH_SOLVERS), None, self.verbose)
        if self.power in LOSS_OF_POWER:
            return options | {"loss": LOSS_OF_POWER[self.power]}
        return options | {"loss": "tweedie", "power": self.power}

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        fit = solve(X, y, number(self.alpha, "alpha"), coef_init=self._start(X.shape[1]), **options)
        self.solver_ = fit.method
        return fit

    def _keep(self, fit: Fit, dtype: type) -> None:
        super()._keep(fit, dtype)
        self.n_iter_ = max(fit.n_iter, 1)  # a direct solve is one step

    def _twin(self) -> Any:
        return with_link(super()._twin())


@parameters
class PoissonRegressor(PowerVariance):
    """Counts or rates with the mean `exp(X w + b)`, as scikit-learn's `PoissonRegressor`.

        minimise   deviance / (2 n) + alpha * (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2)

    Args:
        alpha: The penalty's strength. 0 is no penalty.
        l1_ratio: From 0 (the default, L2) to 1 (L1).
        warm_start: Start from `coef_`, if there is one of the right size.
        solver: One of riata's. scikit-learn's names all mean "auto".
        verbose: If true, the default for `progress`.
        **options: The other parameters are those of `riata.Solver`.

    Attributes:
        coef_, intercept_, dual_gap_, n_iter_: As for `ElasticNet`.
        solver_: The method of riata's that made the fit.
    """

    power = 1


@parameters
class GammaRegressor(PowerVariance):
    """`PoissonRegressor` with the gamma deviance, for positive amounts, as scikit-learn's."""

    power = 2


@parameters
class TweedieRegressor(PowerVariance):
    """`PoissonRegressor` for a variance that goes as `mean^power`, as scikit-learn's.

    Args:
        power: 0 for least squares, or from 1 (Poisson) to 2 (gamma). Between those, y is an amount
            that may be 0.
        link: "auto", or what that means: "identity" for the power 0, and "log" for the others.
        **options: The other parameters are those of `PoissonRegressor`.
    """

    power: float = 0.0
    link: str = "auto"

    def _options(self) -> dict[str, Any]:
        power = number(self.power, "power", -np.inf)
        if power != 0 and not 1 <= power <= 2:
            raise ValueError(f"riata fits power=0 and the powers in [1, 2], but not power={power}")
        link = "identity" if power == 0 else "log"
        if choice(self.link, "link", ("auto", "identity", "log")) not in ("auto", link):
            raise ValueError(f"riata fits power={power} with link={link!r} only, not {self.link!r}")
        return super()._options()
