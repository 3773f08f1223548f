"""What the estimators that choose their penalty share: scikit-learn's folds, scores and routing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing as take_rows  # public, in spite of its name
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import indexable

from riata._arrays import floats
from riata._data import read_data
from riata._estimators.base import LinearModel, parameters, row_weights
from riata._frames import is_lazy
from riata._results import Fit, Path
from riata._solver import Solver
from riata._types import Floats, Integers, Matrix


class Metadata(NamedTuple):
    """Keywords for the splitter and for the scorer."""

    split: dict[str, Any]
    score: dict[str, Any]


@parameters
class Tuned(LinearModel):
    cv: Any = None

    scoring = None

    def fit(
        self, X: Matrix, y: Any, sample_weight: Any = None, *, offset: Any = None, **params: Any
    ) -> Self:
        """Choose the penalty and fit all rows. `params` are routed to the splitter and scorer."""
        metadata = self._route("fit", sample_weight, params)
        return self._fit(X, y, sample_weight=sample_weight, offset=offset, metadata=metadata)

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
        if not get_config()["enable_metadata_routing"]:
            if params:
                raise ValueError(
                    f"passing {sorted(params)} to {method} is only supported if "
                    "enable_metadata_routing=True: see sklearn.set_config"
                )
            return Metadata({}, weights)
        routed = process_routing(self, method, **weights, **params)
        split = routed.splitter.split if method == "fit" else {}
        return Metadata(split, routed.scorer.score if callable(self.scoring) else weights)

    def _folds(self, X: Matrix, y: Any, metadata: Metadata) -> list[tuple[Integers, Integers]]:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        shown = np.broadcast_to(0.0, (len(y), X.shape[1])) if is_lazy(X) else X
        return list(splitter.split(shown, y, **metadata.split))


class ScoredFolds(Tuned):
    """For strengths that multiply a summed loss, so that each fold has alphas of its own."""

    def _trials(
        self,
        X: Matrix,
        y: Any,
        options: dict[str, Any],
        strengths: Floats,
        folds: list[tuple[Integers, Integers]],
        metadata: Metadata,
    ) -> Iterator[tuple[Iterator[Fit], Floats]]:
        """For each fold, the fit to its training rows at each strength, and their test scores."""
        data = X if is_lazy(X) else read_data(X)
        rows, given = np.arange(len(y)), row_weights(y, options)
        places = np.argsort(np.argsort(-strengths))  # of the strengths in the path
        for fold in folds:
            train, test = (rows[each] for each in fold)
            weights = given * np.bincount(train, minlength=len(rows))
            solver = Solver(data, **options | {"sample_weight": weights})
            path = solver.path(y, alphas=strengths / weights.sum())
            keywords = {name: _cut(each, test, len(rows)) for name, each in metadata.score.items()}
            if callable(self.scoring):  # it may look at X and at the coefficients
                if is_lazy(X) and hasattr(X, "columns"):
                    raise TypeError("with a Dask frame as X, scoring must be a scorer's name")
                held_out = take_rows(indexable(X)[0], test)
                scores = [self._score_fit(fit, held_out, y[test], keywords) for fit in path]
            else:
                etas = self._held_out(path, data, options.get("offset"), test)
                scores = self._score_linear(etas, y[test], keywords)
            yield map(path.__getitem__, places), np.asarray(scores)[places]

    def _held_out(self, path: Path, X: Matrix, offset: Any, rows: Integers) -> Floats:
        """The linear predictors of these rows, for each alpha."""
        return np.asarray(path.predict_linear(X, offset))[rows].swapaxes(0, 1)

    def _score_fit(self, fit: Fit, X: Matrix, y: Any, keywords: dict[str, Any]) -> float:
        raise NotImplementedError

    def _score_linear(self, etas: Floats, y: Any, keywords: dict[str, Any]) -> Any:
        """A score for each of the linear predictors."""
        raise NotImplementedError

    def _candidate(self, model: Any, fit: Fit) -> Any:
        """`model`, as if fitted to this estimator's X with the result `fit`."""
        model._keep(fit, np.float64)
        model._needs_offset = fit.model.needs_offset
        vars(model).update(
            {name: each for name, each in vars(self).items() if name.endswith("_in_")}
        )
        return model

    def _scorer(self, default: str) -> Any:
        return get_scorer(default if self.scoring is None else self.scoring)


def read_grid(values: Any, name: str, *, allow_infinite: bool = False) -> Floats:
    """The strengths to try, in the order given."""
    grid = np.atleast_1d(floats(values, name, allow_infinite=allow_infinite))
    if grid.ndim != 1 or len(grid) == 0 or grid.min() < 0:
        raise ValueError(f"{name} must be a list of one or more numbers, none of them negative")
    return grid.copy()


def best_index(scores: Floats) -> Any:
    """Along the first axis, the first of the highest scores. An undefined score never wins."""
    return np.where(np.isnan(scores), -np.inf, scores).argmax(axis=0)


def _cut(value: Any, rows: Integers, n_rows: int) -> Any:
    """These rows of a value that has one entry per row. Any other value is passed whole."""
    return np.asarray(value)[rows] if np.asarray(value).shape[:1] == (n_rows,) else value
