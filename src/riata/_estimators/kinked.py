"""scikit-learn's quantile regressor and linear support vector classifier."""

from __future__ import annotations

from dataclasses import field, replace
from typing import Any

import numpy as np

from riata._api.solver import solve
from riata._estimators.base import parameters, row_weights, with_jobs, with_solver
from riata._estimators.classifier import ABSENT, Classifier
from riata._estimators.regressor import SingleTarget
from riata._inputs.arrays import choice, floats, number
from riata._kernels.types import Matrix
from riata._results.fits import Fit

LINPROG_SOLVERS = ("highs", "highs-ds", "highs-ipm", "interior-point", "revised simplex")


@parameters
class QuantileRegressor(SingleTarget):
    """A conditional quantile of y, as scikit-learn's `QuantileRegressor`.

        minimise   mean(max(t r, (t - 1) r)) + alpha |w|_1,   where r = y - X w - b

    Args:
        quantile: t, between 0 and 1.
        alpha: The penalty's strength. 0 is no penalty.
        l1_ratio: From 1 (the default, L1) to 0 (L2), as for `ElasticNet`.
        solver: One of riata's. scikit-learn's names all mean "auto".
        solver_options: Accepted, and without effect.
        **options: The other parameters are those of `riata.Solver`.

    Attributes:
        coef_, intercept_, dual_gap_, n_iter_: As for `ElasticNet`.
    """

    quantile: float = 0.5
    alpha: float = 1.0
    l1_ratio: float = 1.0
    solver: str = "highs"
    solver_options: Any = None

    def _options(self) -> dict[str, Any]:
        own = {"loss": "quantile", "quantile": number(self.quantile, "quantile")}
        return with_solver(super()._options(), LINPROG_SOLVERS) | own

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        return solve(X, y, number(self.alpha, "alpha"), **options)


@parameters
class LinearSVC(Classifier):
    """A linear support vector machine for each class against the rest, as scikit-learn's.

        minimise   C * sum_i s_i loss_i + |w|^2 / 2,   or + |w|_1

    Unlike scikit-learn's, it leaves the intercept out of the penalty.

    Args:
        penalty: "l2" or "l1", with either loss.
        loss: "squared_hinge" or "hinge".
        C: The inverse of the penalty's strength.
        class_weight: A factor on `sample_weight` for each label, as a dict, or "balanced".
        multi_class: Only "ovr".
        verbose: If true, the default for `progress`.
        dual, intercept_scaling, random_state: Accepted, and without effect.
        **options: The other parameters are those of `riata.Solver`.

    Attributes:
        classes_: The sorted labels.
        coef_, intercept_: A row and an entry for each class, or just one with two classes.
        dual_gap_: A proven bound on the distance of the objectives' sum from its minimum, over
            C sum(s).
        n_iter_: The most iterations that a class took.
    """

    penalty: Any = field(default="l2", kw_only=False)
    loss: str = field(default="squared_hinge", kw_only=False)
    C: float = 1.0
    multi_class: str = "ovr"
    dual: Any = "auto"
    intercept_scaling: float = 1
    verbose: Any = 0
    random_state: Any = None

    def _engine_loss(self) -> str:
        return choice(self.loss, "loss", ("hinge", "squared_hinge"))

    def _options(self) -> dict[str, Any]:
        choice(self.multi_class, "multi_class", ("ovr",))
        ratio = float(choice(self.penalty, "penalty", ("l1", "l2")) == "l1")
        return with_jobs(super()._options(), None, self.verbose) | {"l1_ratio": ratio}

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        if number(self.C, "C") == 0:
            raise ValueError("C must be greater than 0")
        options = self._with_class_weight(y, options)
        weights, labels = row_weights(y, options), self._one_vs_rest(y)
        alpha = 1 / (self.C * weights.sum())
        if labels.shape[1] == 1:
            return solve(X, labels, alpha, **options)
        # An L2 penalty ties nothing together, so one walk over each row can serve every class.
        options["multi_task"] = self.penalty == "l2" and self.feature_groups is None
        is_present = labels[weights > 0].any(axis=0)
        if np.shape(options.get("offset", 0))[1:] == is_present.shape:
            options["offset"] = floats(options["offset"], "offset")[:, is_present]
        fit = solve(X, labels[:, is_present], alpha, **options)
        coef, intercept = np.zeros((len(is_present), X.shape[1])), np.full(len(is_present), ABSENT)
        coef[is_present], intercept[is_present] = fit.coef, fit.intercept
        return replace(fit, coef=coef, intercept=intercept)

    def _keep(self, fit: Fit, dtype: type) -> None:
        super()._keep(fit, dtype)
        self.dual_gap_, self.n_iter_ = float(np.sum(fit.dual_gap)), int(np.max(fit.n_iter))
