"""What the classifiers share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from riata._estimators.base import LinearModel, parameters, row_weights, rows_together
from riata._families import FAMILIES, losses_where
from riata._inputs.arrays import choice, floats, is_sparse, label_array, number, real_array
from riata._kernels.types import Floats, Integers, Matrix
from riata._results.fits import Fit

ABSENT = -50.0  # a linear predictor whose probability is lost in rounding


def _has_probabilities(classifier: Classifier) -> bool:
    return classifier.loss in {*losses_where("is_likelihood")} & {*losses_where("is_classifier")}


def _are_plain_labels(y: Any) -> bool:
    """scikit-learn's check costs as much as a small fit, so it gets only the unusual cases."""
    if y.dtype.kind == "f":
        return not (y % 1).any()
    return y.dtype.kind in "biuU" or set(map(type, y)) in ({str}, {int}, {bool})


def unboxed(labels: Any) -> Any:
    """scikit-learn does not take numbers in an array of objects for labels."""
    labels = labels.toarray() if is_sparse(labels) else np.asarray(labels)
    is_boxed = labels.dtype == object and not any(isinstance(each, str) for each in labels.flat)
    return np.array(labels.tolist()) if is_boxed else labels


@parameters
class Classifier(ClassifierMixin, LinearModel):  # type: ignore[misc]
    """y is read as each label's position in `classes_`, or if multi-label as columns of 0 and 1."""

    class_weight: Any = None

    loss = "logistic"

    _takes_multi_label = False
    _is_multi_label = False
    _negative = 0  # how a multi-label y says that a row lacks a label
    _balances_weights = True  # whether "balanced" goes by each class's weight, or by its rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._takes_multi_label
        return tags

    def decision_function(self, X: Matrix, offset: Any = None) -> Any:
        """rows x classes, or with two classes a vector that is positive for the second."""
        eta = self._linear(X, offset)
        return eta[:, 0] if eta.shape[1:] == (1,) else eta

    def predict(self, X: Matrix, offset: Any = None) -> Any:
        """The label for each row of X. A model fitted with an offset needs one."""
        return self._decide(self._decisions(X, offset))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Matrix, offset: Any = None) -> Any:
        """rows x classes, or for a multi-label y rows x labels."""
        eta = self._decisions(X, offset)
        return special.expit(eta) if self._is_multi_label else special.softmax(_by_class(eta), 1)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Matrix, offset: Any = None) -> Any:
        """The log of `predict_proba`, finite even where that underflows."""
        eta = self._decisions(X, offset)
        if self._is_multi_label:
            return special.log_expit(eta)
        return special.log_softmax(_by_class(eta), axis=1)

    @rows_together
    def score(self, X: Matrix, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy. A row of a multi-label y counts if all its labels are right."""
        predicted = self.predict(X) if offset is None else self.predict(X, offset)
        return float(accuracy_score(unboxed(y), unboxed(predicted), sample_weight=sample_weight))

    def sparsify(self) -> Self:
        """Store `coef_` as a CSR matrix."""
        check_is_fitted(self, "coef_")
        self.coef_: Any = self.sparse_coef_
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array."""
        check_is_fitted(self, "coef_")
        self.coef_ = real_array(self.coef_, "coef_")
        return self

    def _decisions(self, X: Matrix, offset: Any) -> Any:
        """A subclass may override `decision_function` as scikit-learn has it, with no offset."""
        return self.decision_function(X) if offset is None else self.decision_function(X, offset)

    def _decide(self, eta: Any) -> Any:
        """The labels that these values of `decision_function` stand for."""
        if self._is_multi_label:
            return np.where(eta > 0, 1, self._negative)
        return self.classes_[_by_class(eta).argmax(axis=1)]

    def _read_y(self, y: Any) -> Integers:
        if self._takes_multi_label and is_sparse(y):
            y = y.toarray()
        y = y if is_sparse(y) else label_array(y, "y")
        self._is_multi_label = self._takes_multi_label and y.ndim == 2 and y.shape[1] > 1
        if self._is_multi_label:
            self._negative = -1 if (y == -1).any() else 0
            if not ((y == self._negative) | (y == 1)).all():
                raise ValueError("a multi-label y must be all 0 and 1, or all -1 and 1")
            self.classes_: Any = np.arange(y.shape[1])
            return np.asarray(y == 1, np.intp)
        if y.ndim != 1:
            y = column_or_1d(y, warn=True)
        if not _are_plain_labels(y):
            check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(
                f"y needs two classes or more, but has only one class: {self.classes_}"
            )
        return codes

    def _one_vs_rest(self, y: Integers) -> Any:
        """A column for each row of `coef_`, which says whether a row of X has that label."""
        if self._is_multi_label:
            return y == 1
        size = len(self.classes_)
        return y[:, None] == np.arange(1 if size == 2 else 0, size)

    def _engine_loss(self) -> str:
        loss = choice(self.loss, "loss", losses_where("is_classifier"))
        if len(self.classes_) > 2 and not self._is_multi_label:
            return FAMILIES[loss].multiclass_name or loss
        return loss

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"loss": self._engine_loss()}

    def _with_class_weight(self, y: Integers, options: dict[str, Any]) -> dict[str, Any]:
        """The factors of a multi-label y's columns multiply, as in scikit-learn."""
        if self.class_weight is None:
            return options
        weights = given = row_weights(y, options)
        classes = [0, 1] if self._is_multi_label else list(self.classes_)
        for column in np.atleast_2d(y.T):
            if isinstance(self.class_weight, str) and self.class_weight == "balanced":
                totals = np.bincount(column, given if self._balances_weights else None)
                factors = totals[totals > 0].mean() / np.where(totals > 0, totals, 1)
            else:
                factors = _class_factors(self.class_weight, classes)
            weights = weights * factors[column]
        return options | {"sample_weight": weights}

    def _for_engine(self, y: Integers, options: dict[str, Any]) -> dict[str, Any]:
        """The engine takes no column of the offset for a class that has no weight."""
        if np.shape(options.get("offset", 0))[1:] != self.classes_.shape:
            return options
        columns = present_rows(floats(options["offset"], "offset").T, y, options)
        return options | {"offset": columns.T}

    def _warm_start(self, X: Matrix, y: Integers, options: dict[str, Any]) -> Any:
        rows = len(self.classes_) if FAMILIES[options["loss"]].is_multiclass else 1
        return present_rows(self._start(rows, self._width(X)), y, options)

    def _with_every_class(self, fit: Fit) -> Fit:
        """The engine leaves out a class that has no weight. Here it gets no probability."""
        size = len(self.classes_)
        if not fit.model.family.is_multiclass or len(fit.coef) == size:
            return fit
        coef, intercept = np.zeros((size, fit.coef.shape[1])), np.full(size, ABSENT)
        coef[fit.classes], intercept[fit.classes] = fit.coef, fit.intercept
        return replace(fit, coef=coef, intercept=intercept)

    def _keep(self, fit: Fit, dtype: type) -> None:
        fit = self._with_every_class(fit)
        coef, intercept = np.atleast_2d(fit.coef), np.atleast_1d(fit.intercept)
        if len(coef) == 2 and fit.model.family.is_multiclass:
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        self.coef_ = coef.astype(dtype)
        self.intercept_: Any = intercept.astype(dtype)
        self.dual_gap_ = fit.dual_gap
        self.n_iter_: Any = np.atleast_1d(fit.n_iter)


def _by_class(eta: Any) -> Any:
    """A column for each class, where two classes have one vector for the second."""
    return eta if eta.ndim == 2 else np.column_stack([np.zeros_like(eta), eta])


def _class_factors(given: Any, classes: list[Any]) -> Floats:
    """A class that is not named weighs 1, unless a name that is no class suggests a mistake."""
    if not isinstance(given, Mapping):
        raise ValueError(f'class_weight must be a dict, "balanced" or None, not {given!r}')
    if (unnamed := set(classes) - set(given)) and (unknown := set(given) - set(classes)):
        raise ValueError(
            f"The classes, {np.array(sorted(unnamed)).tolist()}, are not in class_weight, "
            f"and y has none of its {list(unknown)}"
        )
    return np.array([number(given.get(label, 1), "class_weight") for label in classes])


def present_rows(coef: Any, y: Integers, options: dict[str, Any]) -> Any:
    """The rows of `coef`, one for each class of a multinomial, whose class has some weight."""
    if coef is None or not FAMILIES[options["loss"]].is_multiclass:
        return coef
    return coef[np.bincount(y, row_weights(y, options)) > 0]
