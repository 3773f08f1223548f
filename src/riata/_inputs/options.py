"""The options that every way of fitting shares, checked once and reduced to arrays."""

from __future__ import annotations

import copy
from difflib import get_close_matches
from typing import Any

import numpy as np

from riata._design.operator import MeasuredOperator, OperatorDesign
from riata._families.losses import LOSSES, with_exposure
from riata._inputs.arrays import choice, count, filled, flag, floats, number, vector
from riata._inputs.data import Data
from riata._inputs.frames import row_index
from riata._inputs.groups import Groups
from riata._kernels.types import Floats
from riata._kernels.values import extremes
from riata._results.criteria import Sample

SOLVERS = ("auto", "cd", "fista", "ista")
DEFAULT_MAX_ITER = {"auto": 100_000, "cd": 100_000, "fista": 1_000_000, "ista": 1_000_000}
SYNONYMS = {  # from other libraries
    "alpha": "l1_ratio (glmnet's alpha), or alphas (its lambda)",
    "family": "loss",
    "n_jobs": "n_threads",
    "normalize": "standardize",
    "positive": "bounds=(0, np.inf)",
    "verbose": "progress",
    "weights": "sample_weight",
}


def refuse(what: str, given: dict[str, Any]) -> None:
    """`given` says, for each option that `what` cannot take, whether it was asked for."""
    for name, is_given in given.items():
        if is_given:
            raise ValueError(f"{what} does not support {name}")


def _unknown_option(name: str) -> TypeError:
    known = Options.__init__.__kwdefaults__ or {}
    others = {"alphas", "eps", "max_features", "scoring"} - {name}  # of the functions themselves
    if close := SYNONYMS.get(name) or "".join(get_close_matches(name, [*known, *others], 1, 0.75)):
        return TypeError(f"unknown option {name!r}: did you mean {close}?")
    return TypeError(f"unknown option {name!r}: the shared options are {', '.join(known)}")


def _check_group_order(index: Any, feature_groups: Any) -> None:
    """A pandas series of factors is matched to the groups by position."""
    if index is not None and list(index) != np.unique(feature_groups).tolist():
        raise ValueError(
            "penalty_factor has a pandas index that differs from the sorted feature_groups"
        )


class Options:
    """The keywords are documented in `riata.Solver`.

    `weights` sum to 1. `lower` and `upper` are both None or both arrays, and hold an excluded
    feature at 0, so `factor` is finite.
    """

    concave: tuple[float, float, float] | None = None  # `ConcaveTerms`' arguments, for MCP or SCAD

    def __init__(
        self,
        data: Data,
        /,
        *,
        l1_ratio: float = 1.0,
        fit_intercept: bool = True,
        standardize: bool = False,
        sample_weight: Any = None,
        frequency_weights: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        offset: Any = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        n_threads: int | None = None,
        progress: bool | None = None,
        loss: str = "squared",
        huber_delta: Any = None,
        exposure: Any = None,
        feature_groups: Any = None,
        multi_task: bool = False,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise _unknown_option(next(iter(unknown)))
        self.data, self.index = data, data.index
        self.n_rows, self.n_features = data.design.n_rows, data.design.n_columns
        self.l1_ratio = number(l1_ratio, "l1_ratio", 0, 1)
        self.fit_intercept = flag(fit_intercept, "fit_intercept")
        self.standardize = flag(standardize, "standardize")
        self.solver = choice(solver, "solver", SOLVERS)
        self.loss = choice(loss, "loss", LOSSES)
        self.huber_delta = None if huber_delta is None else self._huber_delta(huber_delta)
        self.multi_task = flag(multi_task, "multi_task")
        self.tol = number(tol, "tol")
        self.max_iter = (
            DEFAULT_MAX_ITER[solver] if max_iter is None else count(max_iter, "max_iter")
        )
        self.n_threads = None if n_threads is None else count(n_threads, "n_threads")
        self.progress = None if progress is None else flag(progress, "progress")
        self.weights, sample = self._weights(sample_weight)
        self.total_weight = sample.size
        self.sample = (data.sample or sample).counted(flag(frequency_weights, "frequency_weights"))
        self.offset = None if offset is None else self.by_row(offset, "offset")
        if exposure is not None:
            self.offset = with_exposure(self.offset, self.by_row(exposure, "exposure"), loss)
        self.groups = self._groups(feature_groups)
        self.lower: Floats | None
        self.upper: Floats | None
        self.lower, self.upper = self._bounds(bounds)
        self.bounded = self.lower is not None
        self.factor = None if penalty_factor is None else self._factor(penalty_factor)
        if feature_groups is not None:
            _check_group_order(row_index(penalty_factor), feature_groups)
        if isinstance(data.design, OperatorDesign):
            self._suit_operator(data.design)

    def check_index(self, value: Any, name: str) -> None:
        """Rows are matched by position, so pandas indexes that disagree are a mistake."""
        index = row_index(value)
        if index is not None and self.index is not None and not index.equals(self.index):
            raise ValueError(
                f"{name} has a pandas index that differs from the other arguments': "
                "align them, or pass arrays to match rows by position"
            )

    def adopt_index(self, value: Any, name: str) -> None:
        """The first index seen rules."""
        self.check_index(value, name)
        if self.index is None:
            self.index = row_index(value)

    def by_row(self, value: Any, name: str) -> Floats:
        """An option with one value per row, or per row and target."""
        array = floats(value, name)
        if array.ndim != 2 or len(array) != self.n_rows or array.shape[1] == 1:
            array = vector(array, name, self.n_rows, "row of X")
        self.adopt_index(value, name)
        return array.copy()

    def by_feature(self, value: Any, name: str) -> Floats:
        self._check_labels(value, name)
        return vector(value, name, self.n_features, "feature", allow_infinite=True).copy()

    def _check_labels(self, value: Any, name: str) -> None:
        """A pandas series is matched by position too, so its labels must be X's columns."""
        labels, names = row_index(value), self.data.feature_names
        if labels is not None and names is not None and tuple(labels) != names:
            raise ValueError(f"{name} has a pandas index that differs from the columns of X")

    def _suit_operator(self, design: OperatorDesign) -> None:
        if self.solver == "cd":
            raise ValueError("solver='cd' needs the columns of X, so it cannot take an operator")
        self.n_threads = 1  # the user's code need not be safe in threads
        if self.standardize:
            self.data = Data(MeasuredOperator(design))

    def _huber_delta(self, huber_delta: Any) -> Floats:
        if self.loss != "huber":
            raise ValueError(f"huber_delta is for loss='huber', not loss={self.loss!r}")
        if np.ndim(huber_delta) == 0:
            number(huber_delta, "huber_delta")
        deltas = floats(huber_delta, "huber_delta")
        if not (deltas > 0).all():
            raise ValueError("huber_delta must be greater than 0")
        return deltas.copy()

    def _groups(self, labels: Any) -> Groups | None:
        if labels is not None:
            self._check_labels(labels, "feature_groups")
            return Groups.read(labels, self.n_features)
        return Groups.singletons(self.n_features) if self.multi_task else None

    def _weights(self, sample_weight: Any) -> tuple[Floats, Sample]:
        if sample_weight is None:
            n = self.n_rows
            return filled(n, 1 / n), Sample(n, n)
        weights = vector(sample_weight, "sample_weight", self.n_rows, "row of X")
        self.adopt_index(sample_weight, "sample_weight")
        least, largest = extremes(weights)
        if least < 0:
            raise ValueError("sample_weight must not be negative")
        if largest == 0:
            raise ValueError("sample_weight is zero for every row: some weight must be positive")
        rows = int(np.count_nonzero(weights))
        weights = weights / largest  # so that the sum cannot overflow
        total = float(np.add.reduce(weights))
        return weights / total, Sample(total * largest, rows, least < largest)

    def _bounds(self, bounds: Any) -> tuple[Floats, Floats] | tuple[None, None]:
        if bounds is None:
            return None, None
        try:
            lower, upper = bounds
        except (TypeError, ValueError):
            raise ValueError("bounds must be a pair: (lower, upper)") from None
        lower = self.by_feature(-np.inf if lower is None else lower, "bounds[0]")
        upper = self.by_feature(np.inf if upper is None else upper, "bounds[1]")
        floor, ceiling = extremes(lower)[1], extremes(upper)[0]  # the tightest on each side
        if floor >= ceiling:
            empty = (lower > upper) | (lower == np.inf) | (upper == -np.inf)
            if empty.any():
                raise ValueError(f"bounds leave no value for feature {empty.argmax()}")
        if self.groups is not None and np.r_[lower[lower > -np.inf], upper[upper < np.inf]].any():
            raise ValueError("with feature_groups or multi_task, bounds must be 0 or infinite")
        return (None, None) if floor == -np.inf and ceiling == np.inf else (lower, upper)

    def _factor(self, penalty_factor: Any) -> Floats:
        name, groups = "penalty_factor", self.groups
        if groups is None:
            factor = self.by_feature(penalty_factor, name)
        else:
            per_group = vector(penalty_factor, name, groups.n_groups, "group", allow_infinite=True)
            factor = per_group[groups.of_feature]
        least, largest = extremes(factor)
        if least < 0:
            raise ValueError("penalty_factor must not be negative")
        if largest == np.inf:
            excluded = np.isinf(factor)
            if self.lower is None or self.upper is None:
                self.lower, self.upper = np.full_like(factor, -np.inf), np.full_like(factor, np.inf)
            if (self.lower[excluded] > 0).any() or (self.upper[excluded] < 0).any():
                raise ValueError("penalty_factor excludes a feature whose bounds do not allow 0")
            self.lower[excluded], self.upper[excluded], factor[excluded] = 0, 0, 1
        return factor


def changed(options: Options, **fields: Any) -> Options:
    """A copy with other values for some fields, which are not checked again."""
    other = copy.copy(options)
    vars(other).update(fields)
    return other
