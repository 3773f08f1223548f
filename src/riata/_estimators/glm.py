"""Every loss and option of riata's, behind the estimator interface."""

from __future__ import annotations

from dataclasses import field
from typing import Any, Self

import numpy as np

from riata._api.solver import solve
from riata._api.validate import cross_validate
from riata._estimators.base import LinearModel, parameters, rows_together
from riata._estimators.classifier import Classifier
from riata._estimators.regressor import Regressor
from riata._families import FAMILIES, PARAMETERS, losses_where
from riata._inputs.arrays import choice, floats
from riata._kernels.types import Matrix
from riata._results.fits import Fit

SEARCH_OPTIONS = ("alphas", "eps", "scoring", "random_state")

LOSSES_OF_POSITIVE_Y = tuple(name for name, family in FAMILIES.items() if family.asymptotes)
TWO_CLASSES_ONLY = tuple(
    name
    for name, family in FAMILIES.items()
    if family.is_classifier and not (family.is_multiclass or family.multiclass_name)
)


@parameters
class GLM(LinearModel):
    alpha: Any = field(default="cv", kw_only=False)
    l1_ratio: Any = 1.0
    warm_start: bool = False
    alphas: Any = 100
    eps: float | None = None
    cv: Any = 5
    scoring: Any = None
    random_state: Any = 0

    _takes_categories = False

    def _solve_or_choose(self, X: Matrix, y: Any, options: dict[str, Any], start: Any) -> Fit:
        groups, cv = options.pop("groups", None), options.pop("cv", None)
        self.__dict__.pop("cross_validation_", None)
        if isinstance(self.alpha, str):
            rule = choice(self.alpha, "alpha", ("cv", "cv_1se"))
            search = {name: getattr(self, name) for name in SEARCH_OPTIONS}
            result = self.cross_validation_ = cross_validate(
                X, y, cv=cv, groups=groups, **search, **options
            )
            fit = result.best if rule == "cv" else result.best_1se
            if fit.model.family.is_multiclass:  # slow to converge, and a path is not polished
                chosen: dict[str, Any] = options | {"l1_ratio": fit.l1_ratio}
                fit = solve(X, y, fit.alpha, coef_init=fit.coef, **chosen)
        else:
            fit = solve(X, y, self.alpha, coef_init=start, **options)
        self.alpha_, self.l1_ratio_ = fit.alpha, fit.l1_ratio
        return fit


@parameters
class GLMRegressor(Regressor, GLM):
    """`riata.solve` or `riata.cross_validate` as a scikit-learn regressor.

    Args:
        alpha: A number; "cv" (the default) for the alpha of least held-out error; or "cv_1se" for
            the largest within one standard error of that.
        loss: "squared", "huber", "poisson", "negative_binomial", "gamma", "tweedie" or "binomial".
        warm_start: With a given alpha, start from `coef_`.
        alphas, eps, cv, scoring, random_state: As for `riata.cross_validate`.
        **options: The other parameters are those of `riata.Solver`.

    Attributes:
        alpha_, l1_ratio_: Those of the fit.
        huber_delta_, dispersion_, power_: The loss's parameter, as given or estimated, or None.
        cross_validation_: The `riata.CrossValidation`, if alpha was chosen.
        coef_, intercept_, dual_gap_, n_iter_: As for `ElasticNet`.
    """

    loss: str = "squared"
    huber_delta: float | None = None
    dispersion: float | None = None
    power: float | None = None
    multi_task: bool = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in LOSSES_OF_POSITIVE_Y
        return tags

    def fit(
        self,
        X: Matrix,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit the model. Rows with one label in `groups` are held out together."""
        return self._fit(X, y, sample_weight, offset, exposure=exposure, groups=groups, cv=self.cv)

    @rows_together
    def predict(self, X: Matrix, offset: Any = None, *, exposure: Any = None) -> Any:
        """The mean of y for each row. A model fitted with an offset or exposure needs one."""
        eta = self._linear(X, self._whole_offset(offset, exposure))
        return FAMILIES[self.loss].predict(eta, None)

    @rows_together
    def score(
        self, X: Matrix, y: Any, sample_weight: Any = None, offset: Any = None, exposure: Any = None
    ) -> float:
        """The coefficient of determination, R^2."""
        return super().score(X, y, sample_weight, self._whole_offset(offset, exposure))

    def _whole_offset(self, offset: Any, exposure: Any) -> Any:
        if exposure is None:
            return offset
        given = None if offset is None else floats(offset, "offset")
        whole = FAMILIES[self.loss].with_exposure(given, floats(exposure, "exposure"))
        return whole.item() if whole.size == 1 else whole

    def _options(self) -> dict[str, Any]:
        loss = choice(self.loss, "loss", losses_where("is_classifier", False))
        own = {"loss": loss, "multi_task": self.multi_task}
        return super()._options() | own | {name: getattr(self, name) for name in PARAMETERS}

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        fit = self._solve_or_choose(X, y, options, self._start(*y.shape[1:], X.shape[1]))
        self.__dict__.update({f"{name}_": fit.model.parameter(name) for name in PARAMETERS})
        return fit


@parameters
class GLMClassifier(Classifier, GLM):
    """`riata.solve` or `riata.cross_validate` as a scikit-learn classifier.

    Args:
        loss: "logistic" (the default, which is multinomial for three classes or more),
            "multinomial", or for two classes "squared_hinge", which gives no probabilities.
        class_weight: A factor on `sample_weight` for each label, as a dict, or "balanced".
        **options: The other parameters are those of `GLMRegressor`.

    Attributes:
        alpha_, l1_ratio_, cross_validation_: As for `GLMRegressor`.
        classes_, coef_, intercept_, dual_gap_, n_iter_: As for `LogisticRegression`.
    """

    loss: str = "logistic"

    _is_kept = np.ones(0, bool)  # for each label of y, whether it is in `classes_`

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.loss not in TWO_CLASSES_ONLY
        return tags

    def fit(
        self,
        X: Matrix,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit the model. Rows with one label in `groups` are held out together."""
        return self._fit(X, y, sample_weight, offset, groups=groups, cv=self.cv)

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        if self.loss in TWO_CLASSES_ONLY and len(self.classes_) > 2:
            raise ValueError('Only binary classification is supported. y needs loss="multinomial".')
        options = self._for_engine(y, self._with_class_weight(y, options))
        fit = self._solve_or_choose(X, self.classes_[y], options, self._warm_start(X, y, options))
        self._is_kept = np.isin(self.classes_, np.asarray(fit.classes))
        self.classes_ = np.asarray(fit.classes)  # without any that have no weight
        self._fitted_loss = fit.loss
        return fit

    def _read_offset(self, offset: Any) -> Any:
        """A multinomial's has a column for each class, with or without those of no weight."""
        if offset is None or not FAMILIES[getattr(self, "_fitted_loss", self.loss)].is_multiclass:
            return super()._read_offset(offset)
        offset = floats(offset, "offset")
        if offset.shape[1:] == (len(self._is_kept),):
            offset = offset[:, self._is_kept]
        if len(self.classes_) > 2:
            return offset
        # Of two classes `coef_` is the difference, in which an offset that they share cancels.
        return np.diff(offset) if offset.shape[1:] == (2,) else np.zeros_like(offset)
