"""Every loss and option of riata's, behind the estimator interface."""

from __future__ import annotations

from dataclasses import field
from typing import Any, Self

import numpy as np
from sklearn import linear_model, svm

from riata._api.lazy import dask
from riata._api.solver import solve
from riata._api.validate import cross_validate
from riata._cv.folds import Splitting
from riata._estimators.base import LinearModel, parameters, row_weights, rows_together
from riata._estimators.classifier import ABSENT, Classifier
from riata._estimators.regressor import Regressor
from riata._estimators.tweedie import with_link
from riata._families import FAMILIES, PARAMETERS, losses_where
from riata._inputs.arrays import choice, floats, number
from riata._inputs.data import read_data, read_raw
from riata._inputs.lazy import is_lazy
from riata._inputs.raw.matrix import encoded
from riata._inputs.raw.survey import Recipe
from riata._inputs.rows import Rows
from riata._kernels.types import Integers, Matrix
from riata._results.fits import Fit

SEARCH_OPTIONS = ("alphas", "eps", "scoring", "random_state")
OWN_OPTIONS = ("within_groups", *Recipe._fields)

REGRESSION_LOSSES = tuple(
    name for name in losses_where("is_classifier", False) if not FAMILIES[name].compares_rows
)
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
    within_groups: float = 0.0
    warm_start: bool = False
    alphas: Any = 100
    eps: float | None = None
    cv: Any = 5
    scoring: Any = None
    random_state: Any = 0
    missing: str = "error"
    interactions: Any = None
    unseen: str = "error"

    _takes_raw_frames = True
    _encoding = None  # of the last fit, if its X was a raw frame

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "impute"
        tags.input_tags.sparse = not (self.missing == "impute" or self.interactions)
        return tags

    @property
    def feature_names_(self) -> Any:
        """The name of each entry of `coef_`: for a raw frame, `column=level` and the like."""
        if self._encoding is None:
            return self.feature_names_in_
        return np.fromiter(self._encoding.feature_names, object)

    def to_sklearn(self) -> Any:
        if self._encoding is not None:
            raise ValueError("scikit-learn's estimators take no raw frame, which this fit needs")
        return super().to_sklearn()

    def _features(self, X: Matrix) -> Matrix:
        if self._encoding is None:
            return super()._features(X)
        features = encoded(X, self._encoding.with_unseen(self.unseen))
        if features.shape[1] != len(self._encoding.feature_names):
            self._check_features(X)  # which raises, in words that users know
        return features

    def _width(self, X: Matrix) -> int:
        if not (self.warm_start and hasattr(self, "coef_")):
            return 0  # there is no start, so X need not be surveyed
        recipe = Recipe.split(self._options())[0]
        features = dask().learnt(X, recipe) if is_lazy(X) else read_raw(X, recipe).design
        return int(features.n_columns)

    def _options(self) -> dict[str, Any]:
        return super()._options() | {name: getattr(self, name) for name in OWN_OPTIONS}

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
            fit = solve(X, y, number(self.alpha, "alpha"), coef_init=start, **options)
        self.alpha_, self.l1_ratio_, self._encoding = fit.alpha, fit.l1_ratio, fit.model.encoding
        return fit


@parameters
class GLMRegressor(Regressor, GLM):
    """`riata.solve` or `riata.cross_validate` as a scikit-learn regressor.

    Args:
        alpha: A number; "cv" (the default) for the alpha of least held-out error; or "cv_1se" for
            the largest within one standard error of that.
        loss: "squared", "huber", "quantile", "poisson", "negative_binomial", "gamma", "tweedie"
            or "binomial".
        warm_start: With a given alpha, start from `coef_`.
        alphas, eps, cv, scoring, random_state: As for `riata.cross_validate`.
        **options: The other parameters are those of `riata.Solver`.

    Attributes:
        alpha_, l1_ratio_: Those of the fit.
        huber_delta_, quantile_, dispersion_, power_: The loss's parameter as used, or None.
        feature_names_: The name of each coefficient, if X was a frame.
        cross_validation_: The `riata.CrossValidation`, if alpha was chosen.
        coef_, intercept_, dual_gap_, n_iter_: As for `ElasticNet`.
    """

    loss: str = "squared"
    huber_delta: float | None = None
    quantile: float | None = None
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
        loss = choice(self.loss, "loss", REGRESSION_LOSSES)
        own = {"loss": loss, "multi_task": self.multi_task}
        return super()._options() | own | {name: getattr(self, name) for name in PARAMETERS}

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        fit = self._solve_or_choose(X, y, options, self._start(*y.shape[1:], self._width(X)))
        self.__dict__.update({f"{name}_": fit.model.parameter(name) for name in PARAMETERS})
        return fit

    def _twin(self) -> Any:
        """Any regressor with the same link predicts the same."""
        family = FAMILIES[self.loss]
        if family.has_log_link and self.coef_.ndim == 1:
            power = getattr(self, "power_", None) or (2.0 if self.loss == "gamma" else 1.0)
            return with_link(linear_model.TweedieRegressor(power=power, alpha=self.alpha_))
        if family.predict(np.zeros(1), None) == 0:  # as only the identity link gives
            return linear_model.ElasticNet(self.alpha_, l1_ratio=self.l1_ratio_)
        return super()._twin()


@parameters
class GLMClassifier(Classifier, GLM):
    """`riata.solve` or `riata.cross_validate` as a scikit-learn classifier.

    y has a label for each row, or is multi-label: a column of 0 and 1 for each label. Those share
    one alpha, and one that never varies gets zero coefficients and an intercept of -50 or 50.

    Args:
        loss: "logistic" (the default, which is multinomial for three classes or more),
            "multinomial", or for two classes "hinge" or "squared_hinge", with no probabilities.
        class_weight: A factor on `sample_weight` for each label, as a dict, or "balanced".
        **options: The other parameters are those of `GLMRegressor`.

    Attributes:
        alpha_, l1_ratio_, cross_validation_: As for `GLMRegressor`.
        classes_, coef_, intercept_, dual_gap_, n_iter_: As for `LogisticRegression`.
    """

    loss: str = "logistic"

    _is_kept = np.ones(0, bool)  # for each label of y, whether it is in `classes_`
    _takes_multi_label = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.loss not in TWO_CLASSES_ONLY
        tags.classifier_tags.multi_label = self.loss not in losses_where("is_multiclass")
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
        if self._is_multi_label:
            return self._solve_labels(X, y, self._with_class_weight(y, options))
        if self.loss in TWO_CLASSES_ONLY and len(self.classes_) > 2:
            raise ValueError('Only binary classification is supported. y needs loss="multinomial".')
        options = self._for_engine(y, self._with_class_weight(y, options))
        fit = self._solve_or_choose(X, self.classes_[y], options, self._warm_start(X, y, options))
        self._is_kept = np.isin(self.classes_, np.asarray(fit.classes))
        self.classes_ = np.asarray(fit.classes)  # without any that have no weight
        self._fitted_loss = fit.loss
        return fit

    def _solve_labels(self, X: Matrix, y: Integers, options: dict[str, Any]) -> Fit:
        """The fit to the labels that vary. Those that vary in every training fold choose alpha."""
        is_counted = row_weights(y, options) > 0
        varies = tunes = _varies(y[is_counted])
        if not varies.any():
            raise ValueError("every column of y has only one class: a classifier needs two")
        self._constants = np.where(varies, 0, np.where(y[is_counted.argmax()], -ABSENT, ABSENT))
        self._fitted_loss = self.loss
        cv, groups = options.pop("cv", None), options.pop("groups", None)
        if isinstance(self.alpha, str):
            cv = _label_folds(X, y, options, Splitting(cv, groups, self.random_state))
            always = np.all([_varies(y[i[is_counted[i]]]) for i, _ in cv], axis=0)
            tunes = always if always.any() else varies  # for which `cross_validate` gives advice
        start = self._start(y.shape[1], self._width(X))
        own = _for_labels(options, tunes) | {"cv": cv}
        fit = self._solve_or_choose(X, y[:, tunes], own, None if start is None else start[tunes])
        if np.array_equal(tunes, varies):
            return fit
        own = _for_labels(options, varies) | {"l1_ratio": fit.l1_ratio}
        return solve(X, y[:, varies], fit.alpha, **own)

    def _keep(self, fit: Fit, dtype: type) -> None:
        super()._keep(fit, dtype)
        if not self._is_multi_label:
            return
        for name in ("coef_", "intercept_", "dual_gap_", "n_iter_"):
            fitted = getattr(self, name)
            whole = np.zeros((len(self.classes_), *fitted.shape[1:]), fitted.dtype)
            whole[self._constants == 0] = fitted
            setattr(self, name, whole)
        self.intercept_ += self._constants

    def _twin(self) -> Any:
        if self._is_multi_label:
            return super()._twin()
        is_logistic = FAMILIES[self.loss].is_likelihood
        return linear_model.LogisticRegression() if is_logistic else svm.LinearSVC()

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


def _varies(labels: Integers) -> Any:
    """Whether each column has both classes."""
    return labels.any(axis=0) & ~labels.all(axis=0)


def _for_labels(options: dict[str, Any], kept: Any) -> dict[str, Any]:
    """The options for these columns of a multi-label y."""
    if np.shape(options.get("offset", 0))[1:] != kept.shape:
        return options
    return options | {"offset": floats(options["offset"], "offset")[:, kept]}


def _label_folds(X: Matrix, y: Integers, options: dict[str, Any], splitting: Splitting) -> Any:
    """`cross_validate`'s folds as (train, test) pairs, stratified by the combination of labels."""
    rows = Rows(read_data(np.zeros((len(y), 1))), sample_weight=options.get("sample_weight"))
    shown = np.broadcast_to(0.0, (len(y), X.shape[1])) if is_lazy(X) else X
    folds = splitting.folds(shown, y, rows, np.unique(y, axis=0, return_inverse=True)[1].ravel())
    trains = (folds.listed.get(k, np.flatnonzero(folds.weighting(k))) for k in range(len(folds)))
    return [(train, folds.held_out(k)) for k, train in enumerate(trains)]
