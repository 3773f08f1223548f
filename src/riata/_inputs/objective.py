"""The options that define what is minimised: the loss, the penalty and the bounds."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from riata._families import FAMILIES, LOSSES, PARAMETERS, losses_where
from riata._inputs.arrays import (
    by_target,
    choice,
    dense_array,
    flag,
    floats,
    label_array,
    number,
    vector,
)
from riata._inputs.by_name import bound_dicts, column_groups, per_feature, per_group
from riata._inputs.data import Data, read_data
from riata._inputs.frames import row_index
from riata._inputs.rows import Rows
from riata._kernels.types import Floats, Integers
from riata._kernels.values import extremes
from riata._penalties import PenaltySpec


class Groups(NamedTuple):
    """Groups are numbered in the sorted order of their labels."""

    of_feature: NDArray[np.int32]
    features: NDArray[np.int32]  # in order of group
    start: NDArray[np.int32]  # of each group in `features`, and then the end

    @classmethod
    def read(cls, labels: Any, n_features: int) -> Groups:
        if isinstance(labels, list) and labels and isinstance(labels[0], list | np.ndarray):
            raise ValueError(
                "feature_groups takes a label per feature, not a list of features per group"
            )
        array = label_array(labels, "feature_groups")
        if array.shape != (n_features,):
            raise ValueError(
                f"feature_groups needs one label per feature ({n_features}), "
                f"but has shape {array.shape}"
            )
        try:
            _, numbers, sizes = np.unique(array, return_inverse=True, return_counts=True)
        except TypeError:
            raise TypeError("feature_groups needs labels that can be sorted") from None
        arrays = numbers, np.argsort(numbers, kind="stable"), np.cumsum(np.append(0, sizes))
        return cls(*(array.astype(np.int32) for array in arrays))

    @classmethod
    def singletons(cls, n_features: int) -> Groups:
        start = np.arange(n_features + 1, dtype=np.int32)
        return cls(start[:-1], start[:-1], start)

    @property
    def n_groups(self) -> int:
        return len(self.start) - 1


class Objective(Rows):
    """An objective on some rows. The `with_` methods return changed copies.

    `lower` and `upper` are both None or both arrays, and hold an excluded feature at 0, so
    `factor` is finite.
    """

    parameter: Floats | None = None  # the loss's, if one of `PARAMETERS` gave it
    factor: Floats | None = None
    group_labels: Sequence[Any] | None = None  # in the groups' order, if `feature_groups` gave them
    strata: Integers | int = 0  # each row's place in `strata_labels`
    strata_labels: NDArray[Any] | None = None
    ties = ""  # one of the loss's `tie_rules`, if it has any
    lower: Floats | None
    upper: Floats | None

    def __init__(
        self,
        data: Data,
        /,
        *,
        l1_ratio: float = 1.0,
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        loss: str = "squared",
        exposure: Any = None,
        strata: Any = None,
        ties: str | None = None,
        feature_groups: Any = None,
        within_groups: float = 0.0,
        multi_task: bool = False,
        **rows: Any,
    ) -> None:
        given = {name: rows.pop(name) for name in PARAMETERS if name in rows} if rows else {}
        super().__init__(data, **rows)
        self.l1_ratio = number(l1_ratio, "l1_ratio", 0, 1)
        self.fit_intercept = flag(fit_intercept, "fit_intercept")
        self.standardize = flag(standardize, "standardize")
        self.loss = choice(loss, "loss", LOSSES)
        self.family = FAMILIES[loss]
        for name, value in given.items():
            if value is not None:
                self.parameter = self._parameter(name, value)
        if self.family.compares_rows or strata is not None or ties is not None:
            self._set_comparisons(strata, ties)
        self.multi_task = flag(multi_task, "multi_task")
        if exposure is not None:
            self.offset = self.family.with_exposure(self.offset, self.by_row(exposure, "exposure"))
        self.groups = self._groups(feature_groups)
        self.within_groups = number(within_groups, "within_groups", 0, 1)
        if self.within_groups and self.groups is None:
            raise ValueError("within_groups needs feature_groups or multi_task")
        self.lower, self.upper = self.given_bounds = self._bounds(bounds)
        self.bounded = self.lower is not None  # by the user, and not only by excluded features
        if penalty_factor is not None:
            self._set_factor(self._factor(penalty_factor))
        if self.standardize:
            self.data = data.measuring()

    def penalty(self, concave: Any = None) -> PenaltySpec:
        arrays = self.factor, self.lower, self.upper
        return PenaltySpec(
            self.n_features, *arrays, self.standardize, self.groups, concave, self.within_groups
        )

    @property
    def is_excluded(self) -> NDArray[np.bool_]:
        """Whether each feature is held at 0, by its bounds or by an infinite factor."""
        if self.lower is None:
            return np.zeros(self.n_features, bool)
        return np.asarray((self.lower == 0) & (self.upper == 0))

    def with_l1_ratio(self, l1_ratio: float) -> Self:
        other = copy.copy(self)
        other.l1_ratio = number(l1_ratio, "l1_ratio", 0, 1)
        return other

    def with_factor(self, factor: Floats) -> Self:
        """Replace the penalty factors. An infinite one holds its feature at or nearest 0."""
        other = copy.copy(self)
        other._set_factor(factor)
        return other

    def with_penalty_factor(self, penalty_factor: Any) -> Self:
        """As if this had been the option, so the features that the old one excluded are back."""
        other = copy.copy(self)
        other.lower, other.upper = self.given_bounds
        other._set_factor(other._factor(penalty_factor))
        return other

    def factor_rows(self, penalty_factor: Any, n_targets: int) -> Floats | None:
        """One call's factors as targets x features, with their infinities. There are no groups."""
        if penalty_factor is None:
            return None
        if is_per_target(penalty_factor):
            shape = n_targets, self.n_features
            rows = by_target(penalty_factor, "penalty_factor", shape, allow_infinite=True)
        else:
            rows = self.by_feature(penalty_factor, "penalty_factor")[None].repeat(n_targets, 0)
        self._check_factor(rows)
        return rows

    def allows_batch(self, alpha: float, penalty_factor: Any) -> bool:
        """Whether a compiled problem with these options can take one call's alpha and factors.

        It would not find the least-norm answer at alpha = 0, nor let an excluded feature back in.
        """
        has_excluded = self.lower is not self.given_bounds[0]
        return (alpha > 0 or self.bounded) and (penalty_factor is None or not has_excluded)

    def with_weights(self, weights: Floats) -> Self:
        """Replace the row weights by a fold's. `sample` still describes all rows."""
        if weights.shape != self.weights.shape or not abs(weights.sum() - 1) < 1e-6:
            raise ValueError("a fold needs a weight for each row, and they must sum to 1")
        other = copy.copy(self)
        other.weights = weights
        return other

    def with_features(self, features: Integers) -> Self:
        """Keep only a copy of these columns of X, which are whole groups if there are groups."""
        other, groups = copy.copy(self), self.groups
        other.data, other.n_features = read_data(self.data.design.narrowed(features)), len(features)
        other.groups = groups and Groups.read(groups.of_feature[features], len(features))
        other.factor, other.lower, other.upper = (
            None if each is None else each[features]
            for each in (self.factor, self.lower, self.upper)
        )
        return other

    def by_feature(
        self, value: Any, name: str, default: float = 1.0, with_gaps: bool = True
    ) -> Floats:
        """`default` and `with_gaps` say how a dict is read: see `per_feature`."""
        if isinstance(value, Mapping):
            return per_feature(value, name, default, self.data, with_gaps)
        self._check_labels(value, name)
        return vector(value, name, self.n_features, "feature", allow_infinite=True).copy()

    def _check_labels(self, value: Any, name: str) -> None:
        """A pandas series is matched by position too, so its labels must be X's columns."""
        labels, names = row_index(value), self.data.feature_names
        if labels is not None and names is not None and tuple(labels) != names:
            raise ValueError(f"{name} has a pandas index that differs from the columns of X")

    def _parameter(self, name: str, value: Any) -> Floats:
        if name != self.family.parameter_name:
            raise ValueError(f"{name} is for loss={PARAMETERS[name]!r}, not loss={self.loss!r}")
        if np.ndim(value) == 0:
            number(value, name)
        values = floats(value, name)
        if values.size:
            self.family.check_parameter(values)
        return values.copy()

    def _set_comparisons(self, strata: Any, ties: Any) -> None:
        if not self.family.compares_rows:
            name, (owner,) = "ties" if strata is None else "strata", losses_where("compares_rows")
            raise ValueError(f"{name} is for loss={owner!r}, not loss={self.loss!r}")
        # The loss ignores an intercept, so the solvers may use one to centre the columns.
        self.fit_intercept = True
        rules = self.family.tie_rules
        self.ties = rules[0] if ties is None else choice(ties, "ties", rules)
        if strata is not None:
            self.strata_labels, self.strata = self.labelled(strata, "strata")
            self.adopt_index(strata, "strata")

    def _groups(self, labels: Any) -> Groups | None:
        if labels is None:
            return Groups.singletons(self.n_features) if self.multi_task else None
        if isinstance(labels, str):
            self.group_labels, numbers = column_groups(self.data, labels)
            return Groups.read(numbers, self.n_features)
        if isinstance(labels, Mapping):
            raise TypeError(
                "feature_groups takes a label for each feature or 'columns', not a dict"
            )
        self._check_labels(labels, "feature_groups")
        groups = Groups.read(labels, self.n_features)
        self.group_labels = dense_array(labels)[groups.features[groups.start[:-1]]].tolist()
        return groups

    def _bounds(self, bounds: Any) -> tuple[Floats, Floats] | tuple[None, None]:
        if bounds is None:
            return None, None
        if isinstance(bounds, Mapping):
            bounds = bound_dicts(bounds)
        try:
            lower, upper = bounds
        except (TypeError, ValueError):
            raise ValueError("bounds must be a pair: (lower, upper)") from None
        lower, upper = -np.inf if lower is None else lower, np.inf if upper is None else upper
        # A bound on a column's slope says nothing of the effect of its gaps.
        lower = self.by_feature(lower, "bounds[0]", -np.inf, with_gaps=False)
        upper = self.by_feature(upper, "bounds[1]", np.inf, with_gaps=False)
        floor, ceiling = extremes(lower)[1], extremes(upper)[0]  # the tightest on each side
        if floor >= ceiling:
            empty = (lower > upper) | (lower == np.inf) | (upper == -np.inf)
            if empty.any():
                j, names = int(empty.argmax()), self.data.feature_names
                raise ValueError(f"bounds leave no value for feature {names[j] if names else j!r}")
        if self.groups is not None and np.r_[lower[lower > -np.inf], upper[upper < np.inf]].any():
            raise ValueError("with feature_groups or multi_task, bounds must be 0 or infinite")
        return (None, None) if floor == -np.inf and ceiling == np.inf else (lower, upper)

    def _factor(self, penalty_factor: Any) -> Floats:
        """A penalty factor for each feature, given one for each feature or group."""
        name, groups = "penalty_factor", self.groups
        if groups is None or self.group_labels is None:
            factor = self.by_feature(penalty_factor, name)
        else:
            factor = _by_group(penalty_factor, name, self.group_labels)[groups.of_feature]
        self._check_factor(factor)
        return factor

    def _check_factor(self, factor: Floats) -> None:
        if extremes(factor)[0] < 0:
            raise ValueError("penalty_factor must not be negative")
        if self.bounded and (np.isinf(factor) & (np.clip(0, self.lower, self.upper) != 0)).any():
            raise ValueError("penalty_factor excludes a feature whose bounds do not allow 0")

    def _set_factor(self, factor: Floats) -> None:
        least, largest = extremes(factor)
        if least < 0:
            raise ValueError("penalty_factor must not be negative")
        self.factor = factor
        if largest == np.inf:
            held = np.isinf(factor)
            lower = -np.inf if self.lower is None else self.lower
            upper = np.inf if self.upper is None else self.upper
            rest = np.clip(0.0, lower, upper)
            self.lower, self.upper = np.where(held, rest, lower), np.where(held, rest, upper)
            self.factor = np.where(held, 1.0, factor)


def _by_group(value: Any, name: str, labels: Sequence[Any]) -> Floats:
    if isinstance(value, Mapping):
        return per_group(value, name, labels)
    index = row_index(value)  # a pandas series is matched to the groups by position
    if index is not None and list(index) != list(labels):
        raise ValueError(f"{name} has a pandas index that differs from the sorted feature_groups")
    return vector(value, name, len(labels), "group", allow_infinite=True)


def is_per_target(penalty_factor: Any) -> bool:
    """Whether one call's `penalty_factor` has a row for each target."""
    return np.ndim(penalty_factor) == 2
