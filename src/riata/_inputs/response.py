"""Reads y, and splits it into the targets of independent problems."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riata._families import Family
from riata._inputs.arrays import ENCODING_HINT, floats, label_array
from riata._inputs.data import VALUE_RANGE
from riata._inputs.objective import Objective
from riata._inputs.survival import read_times
from riata._kernels.types import Floats
from riata._kernels.values import extremes, largest_magnitude

LARGE_Y = 2**16  # values


class Part(NamedTuple):
    """One independent problem's share of y. Arrays are outputs x rows."""

    target: Floats  # classes are 0 or 1; for the squared loss, the offset is already taken off
    offset: Floats | None
    family: Family


class Response(NamedTuple):
    parts: list[Part]
    is_2d: bool
    classes: NDArray[Any] | None
    parameters: tuple[float, ...] = ()  # the loss's, for each part

    def check_independent(self, what: str, options: Objective) -> None:
        """Refuse a y whose columns are not each a problem of its own."""
        if not self.is_2d or options.multi_task or options.family.is_multiclass:
            raise ValueError(f"{what} needs a 2-D y of independent targets, without multi_task")


class Targets(NamedTuple):
    """All of y, before it is split. The fields are those of `Part` and `Response`."""

    values: Floats
    offsets: Floats | None
    is_2d: bool
    classes: NDArray[Any] | None
    family: Family | None = None  # where the loss itself holds a part of y

    def width(self, options: Objective) -> int:
        """The outputs of each independent problem."""
        return len(self.values) if options.multi_task or options.family.is_multiclass else 1

    def split(self, options: Objective, parameters: tuple[float, ...]) -> Response:
        """`parameters` has the loss's for each part, and is empty if the loss has none."""
        width, parts = self.width(options), []
        for k in range(len(self.values) // width):
            own = slice(k * width, (k + 1) * width)
            offset = None if self.offsets is None else self.offsets[own]
            family = self.family or options.family
            if parameters:
                family = family.with_parameter(parameters[k])
                family.check(self.values[own])  # since the parameter may narrow the range of y
            parts.append(Part(self.values[own], offset, family))
        return Response(parts, self.is_2d, self.classes, parameters)


def read_targets(y: Any, options: Objective, as_view: bool = False, fit: Any = None) -> Targets:
    """`as_view` is for ridge, which unlike the engine can read a transposed view of y.

    With the model of a `fit`, y is only to be scored: it has that fit's classes, and need not vary.
    """
    if options.family.compares_rows:
        return _read_survival(y, options)
    classes = None if fit is None else fit.classes
    if options.family.is_classifier and (y is None or np.ma.is_masked(y)):
        raise ValueError("y must give a label for every row")
    is_sound = as_view and options.offset is None and _is_large_and_sound(y)
    array = y
    if not is_sound:
        array = label_array(y, "y") if options.family.is_classifier else _numbers(y)
    if array.ndim not in (1, 2) or len(array) != options.n_rows or array.size == 0:
        raise ValueError(
            f"y needs one value or row for each of the {options.n_rows} rows of X, "
            f"but has shape {array.shape}"
        )
    if type(y) is not np.ndarray:
        options.check_index(y, "y")
    targets = array[None] if array.ndim == 1 else array.T
    if options.family.is_classifier:
        targets, classes = _encode(targets, options, classes)
    offsets = None if options.offset is None else _offsets(options.offset, targets)
    if options.family.is_quadratic and offsets is not None:
        targets, offsets = targets - offsets, None
    targets = targets if as_view else np.ascontiguousarray(targets)
    if not is_sound:
        _check_values(targets, options, fit is None)
    return Targets(targets, offsets, array.ndim == 2, classes)


def _read_survival(y: Any, options: Objective) -> Targets:
    """The target is the events, and the loss holds the times."""
    events, family = read_times(y, options)
    offsets = None if options.offset is None else _offsets(options.offset, events[None])
    return Targets(events[None], offsets, False, None, family)


def _is_large_and_sound(y: Any) -> bool:
    """Whether one pass of BLAS shows that y needs no conversion, and has no value out of range."""
    if type(y) is not np.ndarray or y.size < LARGE_Y or y.dtype != np.float64:
        return False
    with np.errstate(all="ignore"):
        return bool(y.flags.c_contiguous and y.flags.aligned and 1e-280 < np.vdot(y, y) < 1e300)


def _numbers(y: Any) -> Floats:
    try:
        return floats(y, "y")
    except ValueError as error:
        hint = "for labels, use loss='logistic' or 'multinomial', or a classifier"
        raise ValueError(str(error).replace(ENCODING_HINT, hint)) from None


def _encode(labels: NDArray[Any], options: Objective, classes: Any) -> tuple[Floats, NDArray[Any]]:
    if classes is None:
        classes = _find_classes(labels, options)
    elif unseen := set(_counted(labels, options).ravel().tolist()) - set(classes.tolist()):
        raise ValueError(f"y has the label {unseen.pop()!r}, which the fit has not seen")
    if not options.family.is_multiclass:
        return (labels == classes[1]).astype(np.float64), classes
    if len(labels) > 1:
        raise ValueError(
            f"loss={options.loss!r} takes one label per row, but y has several columns"
        )
    return (labels == classes[:, None]).astype(np.float64), classes


def _find_classes(labels: NDArray[Any], options: Objective) -> NDArray[Any]:
    """Rows of zero weight are as good as absent, and so are labels that only they have."""
    try:
        classes = np.unique(_counted(labels, options))
    except TypeError:
        raise TypeError("y has labels of mixed types, which cannot be sorted") from None
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}: a classifier needs two")
    is_proportion = labels.dtype.kind == "f" and classes[0] >= 0 and classes[-1] <= 1
    if is_proportion and len(classes) > 2 and not options.family.is_multiclass:
        raise ValueError(
            f"y looks like continuous proportions, but loss={options.loss!r} takes two labels: "
            "use loss='binomial', with the numbers of trials as sample_weight"
        )
    if labels.dtype.kind == "f" and len(classes) > max(20, options.n_rows / 2):
        raise ValueError(f"y has {len(classes)} distinct values: it looks continuous, not labels")
    if len(classes) > 2 and not options.family.is_multiclass:
        raise ValueError(
            f"y has {len(classes)} classes, but loss={options.loss!r} takes two: "
            "use loss='multinomial'"
        )
    return classes


def _counted(targets: NDArray[Any], options: Objective) -> NDArray[Any]:
    """The targets on the rows of positive weight."""
    return targets if extremes(options.weights)[0] > 0 else targets[:, options.weights > 0]


def _offsets(offset: Floats, targets: Floats) -> Floats:
    if offset.ndim == 2 and offset.shape[1] not in (1, len(targets)):
        raise ValueError(f"offset has {offset.shape[1]} columns, but the model has {len(targets)}")
    return np.ascontiguousarray(np.broadcast_to(offset.T, targets.shape))


def _check_values(targets: Floats, options: Objective, must_vary: bool) -> None:
    largest = largest_magnitude(targets)
    if largest > 1e152 or 0 < largest < 1e-152:
        raise ValueError(f"y has squares that float64 cannot hold: {VALUE_RANGE}")
    family = options.family
    family.check(targets)
    if must_vary and (family.asymptotes or (family.is_classifier and not family.is_multiclass)):
        ranges = list(map(extremes, np.ascontiguousarray(_counted(targets, options))))
        if family.is_classifier and any(least == most for least, most in ranges):
            raise ValueError("a column of y has only one class: a classifier needs two")
        for end, sign in zip(family.asymptotes, ("minus", "plus"), strict=False):
            if options.fit_intercept and (end, end) in ranges:
                raise ValueError(
                    f"y is {end or 'zero'} in every row, so the best intercept is {sign} infinity"
                )
