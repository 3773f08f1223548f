"""What the estimators that choose their penalty share: scikit-learn's folds, scores and routing."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.metrics import brier_score_loss, get_scorer, log_loss, make_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing as take_rows  # public, in spite of its name
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import indexable

from riata._api.lazy import dask
from riata._api.solver import Solver
from riata._api.validate import fold_paths
from riata._cv.fitting import BATCH
from riata._estimators.base import LinearModel, parameters, row_weights, rows_together
from riata._estimators.classifier import Classifier, unboxed
from riata._families import losses_where
from riata._inputs.arrays import floats, is_a
from riata._inputs.data import read_data
from riata._inputs.lazy import is_lazy
from riata._kernels.types import Floats, Integers, Matrix
from riata._results.fits import Fit, Path

OF_THE_DATA = {"classes_", "_is_multi_label", "_negative", "feature_names_in_", "n_features_in_"}
LABELLED_LOSSES = {"neg_log_loss": log_loss}
if "labels" in inspect.signature(brier_score_loss).parameters:  # not in scikit-learn 1.6
    LABELLED_LOSSES["neg_brier_score"] = brier_score_loss


class Metadata(NamedTuple):
    """Keywords for the splitter and for the scorer, and the weights that the user gave."""

    split: dict[str, Any]
    score: dict[str, Any]
    weights: Any

    def held_out(self, rows: Integers, n_rows: int) -> tuple[Integers, dict[str, Any]]:
        """The rows to score, without any of no weight, and the scorer's keywords for them."""
        keywords = dict(self.score)
        if self.weights is not None:
            weights = row_weights(range(n_rows), {"sample_weight": self.weights})
            rows = rows[weights[rows] > 0]
            if keywords.get("sample_weight") is self.weights:
                keywords["sample_weight"] = weights
        return rows, {name: _cut(each, rows, n_rows) for name, each in keywords.items()}


@parameters
class Tuned(LinearModel):
    cv: Any = None

    scoring = None

    @rows_together
    def fit(
        self, X: Matrix, y: Any, sample_weight: Any = None, *, offset: Any = None, **params: Any
    ) -> Self:
        """Choose the penalty and fit all rows. `params` are routed to the splitter and scorer."""
        metadata = self._route("fit", sample_weight, params)
        return self._fit(X, y, sample_weight, offset, metadata=metadata)

    def get_metadata_routing(self) -> Any:
        """A scorer object gets the metadata that it asks for, and a named one the weights."""
        router = MetadataRouter(owner=self).add_self_request(self)
        router.add(
            splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        if callable(self.scoring):
            calls = MethodMapping().add(caller="fit", callee="score")
            router.add(
                scorer=self.scoring, method_mapping=calls.add(caller="score", callee="score")
            )
        return router

    def _route(self, method: str, sample_weight: Any, params: dict[str, Any]) -> Metadata:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        taken = weights if _takes_weights(get_scorer(self.scoring)) else {}
        if not get_config()["enable_metadata_routing"]:
            if params:
                raise ValueError(
                    f"passing {sorted(params)} to {method} is only supported if "
                    "enable_metadata_routing=True: see sklearn.set_config"
                )
            return Metadata({}, taken, sample_weight)
        routed = process_routing(self, method, **weights, **params)
        split = routed.splitter.split if method == "fit" else {}
        score = routed.scorer.score if callable(self.scoring) else taken
        return Metadata(split, score, sample_weight)

    def _folds(self, X: Matrix, y: Any, metadata: Metadata) -> list[tuple[Integers, Integers]]:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        shown = np.broadcast_to(0.0, (len(y), X.shape[1])) if is_lazy(X) else X
        return list(splitter.split(shown, y, **metadata.split))


class ScoredFolds(Tuned):
    """Tunes a strength that multiplies a summed loss, so each fold has alphas of its own."""

    scoring: Any
    _untuned: type[LinearModel]

    def _trials(
        self,
        X: Matrix,
        y: Any,
        options: dict[str, Any],
        strengths: Floats,
        folds: list[tuple[Integers, Integers]],
        metadata: Metadata,
    ) -> Iterator[tuple[int, Iterator[Fit], Floats]]:
        """Each fold's number, its training rows' fit at each strength, and their test scores.

        The folds come in any order. A score that the held-out rows leave undefined is NaN.
        """
        data, rows = X if is_lazy(X) else read_data(X), np.arange(len(y))
        order, offset = np.argsort(-strengths), options.get("offset")
        places = np.argsort(order)  # of the strengths in a path
        for own, weights in self._batches(y, options, [train for train, _ in folds]):
            paths = fold_paths(Solver(data, **own), y, list(weights.values()), strengths[order])
            for k, path in zip(weights, paths, strict=True):
                held, keywords = metadata.held_out(rows[folds[k][1]], len(rows))
                scores = np.full(len(path), np.nan)
                with self._excusing(y[held]):
                    if len(held) and callable(self.scoring):  # it may look at X and the model
                        fits = map(path.__getitem__, places)
                        scores[places] = self._score_models(fits, X, y, offset, held, keywords)
                    elif len(held):
                        etas = self._predictors(path, data, own.get("offset"), held)
                        scores[:] = self._score_linear(etas, y[held], keywords)
                yield k, map(path.__getitem__, places), scores[places]

    def _batches(
        self, y: Any, options: dict[str, Any], trains: list[Integers]
    ) -> Iterator[tuple[dict[str, Any], dict[int, Floats]]]:
        """Options, and the row weights of the folds that can be fitted together under them.

        A fit has only the classes that its rows have, so the folds of a batch agree in those.
        """
        given, rows = row_weights(y, options), np.arange(len(y))
        has_classes = options.get("loss") in losses_where("is_classifier")
        labels = y if has_classes else np.zeros(len(y), np.intp)

        def weights(k: int) -> Floats:
            return given * np.bincount(rows[trains[k]], minlength=len(y))

        by_classes: dict[tuple[bool, ...], list[int]] = {}
        for k in range(len(trains)):
            is_present = np.bincount(labels, weights(k)) > 0
            if not is_present.any():
                raise ValueError(f"cv leaves fold {k} no training rows with a positive weight")
            by_classes.setdefault(tuple(is_present), []).append(k)
        for classes, members in by_classes.items():
            own = self._for_engine(y, options | {"sample_weight": given * np.take(classes, labels)})
            for first in range(0, len(members), BATCH):
                yield own, {k: weights(k) for k in members[first : first + BATCH]}

    def _as_given(self, y: Any) -> Any:
        """What the user's y has, where the engine's has this."""
        return y

    def _excusing(self, y: Any) -> AbstractContextManager[None]:
        """Suppresses what a scorer may rightly raise for this held-out y."""
        return nullcontext()

    def _predictors(self, path: Path, X: Matrix, offset: Any, rows: Integers) -> Floats:
        """The linear predictors of these rows, for each alpha."""
        return np.asarray(path.predict_linear(X, offset))[rows].swapaxes(0, 1)

    def _score_linear(self, etas: Floats, y: Any, keywords: dict[str, Any]) -> Any:
        """A score for each of the linear predictors."""
        raise NotImplementedError

    def _score_models(
        self, fits: Any, X: Matrix, y: Any, offset: Any, held: Integers, keywords: dict[str, Any]
    ) -> Any:
        X, offset = _scored_rows(X, held), _cut(offset, held, len(y))
        y = self._as_given(y[held])
        models = (with_offset(self._candidate(fit), offset) for fit in fits)
        return [self.scoring(model, X, y, **keywords) for model in models]

    def _candidate(self, fit: Fit) -> Any:
        """The estimator for one penalty, as if fitted to this one's X with the result `fit`."""
        model = self._untuned()
        for name in vars(self).keys() & OF_THE_DATA:
            setattr(model, name, getattr(self, name))
        model._keep(fit, np.float64)
        model._needs_offset = fit.model.needs_offset
        return model


class ScoredClassifier(Classifier, ScoredFolds):
    """Scores the held-out rows by their labels, and with their class weights."""

    def _with_class_weight(self, y: Integers, options: dict[str, Any]) -> dict[str, Any]:
        if self.class_weight is None:
            return options
        options = super()._with_class_weight(y, options)
        metadata, weights = options["metadata"], options["sample_weight"]
        if callable(self.scoring) and get_config()["enable_metadata_routing"]:
            is_taken = get_routing_for_object(self.scoring).consumes("score", ["sample_weight"])
        else:
            is_taken = _takes_weights(get_scorer(self.scoring))
        score = metadata.score | ({"sample_weight": weights} if is_taken else {})
        return options | {"metadata": Metadata(metadata.split, score, weights)}

    def _folds(self, X: Matrix, y: Any, metadata: Metadata) -> list[tuple[Integers, Integers]]:
        return super()._folds(X, unboxed(self._as_given(y)), metadata)

    def _excusing(self, y: Any) -> AbstractContextManager[None]:
        """Many metrics refuse rows that lack a class."""
        is_whole = self._is_multi_label or len(np.unique(self._as_given(y))) == len(self.classes_)
        return nullcontext() if is_whole else suppress(ValueError)

    def _score_linear(self, etas: Floats, y: Any, keywords: dict[str, Any]) -> Any:
        return self._score_labels(etas, unboxed(self._as_given(y)), keywords)

    def _score_labels(self, etas: Any, labels: Any, keywords: dict[str, Any]) -> list[float]:
        """Named scorers take label 1 as positive. If two classes lack it, the second stands in."""
        model = PredictedLabels()
        model.loss, model._is_multi_label = self.loss, self._is_multi_label
        model._negative = self._negative
        model.classes_ = classes = unboxed(self.classes_)
        if len(classes) == 2 and 1 not in classes.tolist() and not callable(self.scoring):
            model.classes_ = np.arange(2)
            labels = np.select([labels == each for each in classes], [0, 1], -1)
        scorer = get_scorer(self.scoring or "accuracy")
        if self.scoring in LABELLED_LOSSES:  # told the labels, it can judge rows that lack some
            scorer = make_scorer(
                LABELLED_LOSSES[self.scoring],
                response_method="predict_proba",
                greater_is_better=False,
                labels=model.classes_,
            )
        return [float(scorer(model, eta, labels, **keywords)) for eta in etas]


class PredictedLabels(Classifier):
    """Lets a scorer judge linear predictors that are already made, which it is given as X."""

    def _linear(self, X: Matrix, offset: Any) -> Any:
        return X


def with_offset(model: LinearModel, offset: Any) -> LinearModel:
    """A copy that adds this offset unasked, since a scorer passes none."""
    model = copy.copy(model)
    model._bound_offset = offset
    return model


def _takes_weights(scorer: Any) -> bool:
    """Whether it takes `sample_weight`. A `make_scorer` scorer does only if its metric does."""
    if scorer is None:
        return True
    taken = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    return any(each.name == "sample_weight" or each.kind == each.VAR_KEYWORD for each in taken)


def read_grid(values: Any, name: str, *, allow_infinite: bool = False) -> Floats:
    """The strengths to try, in the order given."""
    grid = np.atleast_1d(floats(values, name, allow_infinite=allow_infinite))
    if grid.ndim != 1 or len(grid) == 0 or grid.min() < 0:
        raise ValueError(f"{name} must be a list of one or more numbers, none of them negative")
    return grid.copy()


def scored_folds(scores: Floats) -> Any:
    """Which rows of a table of folds x candidates have a score. The others take no part."""
    is_scored = np.isfinite(scores).any(axis=1)
    if not is_scored.any():
        raise ValueError(
            "scoring is undefined on every fold of cv, whose held-out rows are too few, or lack "
            "a class or any weight: use fewer folds, or another scoring"
        )
    return is_scored


def best_index(scores: Floats) -> Any:
    """Along the first axis, the first of the highest scores. An undefined score never wins."""
    if np.isnan(scores).all(axis=0).any():
        raise ValueError("scoring is undefined for every penalty that was tried")
    return np.nanargmax(scores, axis=0)


def _scored_rows(X: Matrix, rows: Integers) -> Matrix:
    """These rows of X, in the form that it was given in."""
    if is_a(X, "narwhals", "DataFrame"):
        return X[rows].to_native()
    if is_lazy(X):
        if X.names is not None:
            raise TypeError("with a Dask frame as X, scoring must be a scorer's name")
        X = dask().as_array(X)
    return take_rows(indexable(X)[0], rows)


def _cut(value: Any, rows: Integers, n_rows: int) -> Any:
    """These rows of a value that has one entry per row. Any other value is passed whole."""
    return np.asarray(value)[rows] if np.asarray(value).shape[:1] == (n_rows,) else value
