"""Logistic regression at one alpha, which multiplies the summed loss and not its mean."""

from __future__ import annotations

from dataclasses import field
from typing import Any

import numpy as np
from sklearn import linear_model

from riata._api.solver import solve
from riata._estimators.base import SMOOTH_SOLVERS, parameters, row_weights, with_jobs, with_solver
from riata._estimators.classifier import Classifier
from riata._inputs.arrays import choice, number
from riata._kernels.types import Matrix
from riata._results.fits import Fit

LOGISTIC_SOLVERS = ("liblinear", "sag", "saga", *SMOOTH_SOLVERS)
NAMED_RATIOS = {"l1": 1.0, "l2": 0.0}


@parameters
class LogisticModel(Classifier):
    dual: Any = "deprecated"
    intercept_scaling: Any = "deprecated"
    random_state: Any = None
    verbose: Any = 0
    n_jobs: int | None = None

    def _options(self) -> dict[str, Any]:
        options = with_solver(super()._options(), LOGISTIC_SOLVERS)
        return with_jobs(options, self.n_jobs, self.verbose)

    def _named_ratio(self) -> float | None:
        """The `l1_ratio` that the older parameter `penalty` dictates, if it does."""
        if self.penalty is not None:
            choice(self.penalty, "penalty", (*NAMED_RATIOS, "elasticnet", "deprecated"))
        return NAMED_RATIOS.get(self.penalty)

    def _solve_at(
        self, X: Matrix, y: Any, options: dict[str, Any], alpha: float, start: Any
    ) -> Fit:
        alpha /= row_weights(y, options).sum()
        return solve(X, y, alpha, coef_init=start, **self._for_engine(y, options))

    def _keep(self, fit: Fit, dtype: type) -> None:
        super()._keep(fit, dtype)
        self.solver_ = fit.method


@parameters
class LogisticRegression(LogisticModel):
    """Logistic regression, multinomial for three classes or more, as scikit-learn's.

        minimise   sum_i s_i loss_i + alpha * (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2)

    Args:
        alpha: The penalty's strength. 0 is no penalty.
        C: The older way to give that, as 1 / alpha.
        l1_ratio: From 0 (the default, L2) to 1 (L1).
        penalty: The older way to give that: "l1", "l2", "elasticnet" or None.
        class_weight: A factor on `sample_weight` for each label, as a dict, or "balanced".
        warm_start: Start from `coef_`, if there is one of the right size.
        solver: One of riata's. scikit-learn's names all mean "auto".
        n_jobs: If positive, the default for `n_threads`.
        verbose: If true, the default for `progress`.
        dual, intercept_scaling, random_state: Accepted, and without effect.
        **options: The other parameters are those of `riata.Solver`.

    Attributes:
        classes_: The sorted labels.
        coef_, intercept_: A row and an entry for each class, or just one with two classes.
        dual_gap_: A proven bound on the objective's distance from its minimum, over sum(s).
        n_iter_: The number of sweeps, in an array of one.
        solver_: The method of riata's that made the fit.
    """

    penalty: Any = field(default="deprecated", kw_only=False)
    alpha: float = 1.0
    C: Any = "deprecated"
    l1_ratio: Any = 0.0
    warm_start: bool = False

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        options = self._with_class_weight(y, options) | {"l1_ratio": self._ratio()}
        return self._solve_at(X, y, options, self._alpha(), self._warm_start(X, y, options))

    def _ratio(self) -> Any:
        if (named := self._named_ratio()) is not None:
            return named
        return self.l1_ratio if self.penalty == "elasticnet" else self.l1_ratio or 0.0

    def _alpha(self) -> float:
        if self.penalty is None:
            return 0.0
        if not is_given(self.C):
            return number(self.alpha, "alpha")
        if self.alpha != 1:
            raise ValueError("set either alpha or C, which is 1 / alpha, but not both")
        if self.C == 0:
            raise ValueError("C must be greater than 0")
        return 0.0 if np.inf == self.C else 1 / number(self.C, "C")

    def _twin(self) -> Any:
        twin = self._with_shared_parameters(linear_model.LogisticRegression())
        return with_penalty(twin, self._alpha(), self._ratio())


def is_given(value: Any) -> bool:
    """Whether a parameter that scikit-learn has deprecated was set."""
    return not (isinstance(value, str) and value == "deprecated")


def with_penalty(twin: Any, alpha: float, l1_ratio: float) -> Any:
    """scikit-learn's `LogisticRegression`, with this penalty in the words of its version."""
    defaults = type(twin)().get_params()
    twin.set_params(**{name: defaults[name] for name in defaults.keys() & {"C", "penalty"}})
    if "alpha" in defaults:
        return twin.set_params(alpha=alpha, l1_ratio=l1_ratio)
    twin.set_params(C=1 / alpha if alpha else np.inf, l1_ratio=l1_ratio or defaults["l1_ratio"])
    if l1_ratio:  # its default solver takes no L1 term
        twin.set_params(solver="saga")
    if l1_ratio and defaults["penalty"] == "l2":  # before 1.8, a ratio alone has no effect
        twin.set_params(penalty="elasticnet")
    return twin
