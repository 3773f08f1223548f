"""Options that name their features: dicts, and `feature_groups="columns"`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from riata._inputs.arrays import choice, floats
from riata._inputs.data import Data
from riata._inputs.raw.encoding import interaction_name, refuse_repeats
from riata._kernels.types import Floats, Integers


def column_groups(data: Data, given: str) -> tuple[Sequence[Any], Integers]:
    """The name of each column and interaction, and each feature's place among them."""
    choice(given, "feature_groups", ("columns",))
    if data.encoding is None:
        return _feature_names(data), np.arange(data.design.n_columns)
    blocks = data.encoding.blocks
    return list(blocks), np.repeat(np.arange(len(blocks)), list(map(len, blocks.values())))


def per_feature(
    given: Mapping[Any, Any], name: str, default: float, data: Data, with_gaps: bool
) -> Floats:
    """A key names a column, an interaction or a feature. That of a feature has the last word.

    A numeric column's key covers its feature `column=missing` only `with_gaps`.
    """
    labels, owners = column_groups(data, "columns")
    columns, features = _places(labels, given), _places(_feature_names(data), given)
    if not with_gaps:
        columns = {label: j for label, j in columns.items() if label not in features}
    found = {key: known(key, name, "column or feature", columns, features) for key in given}
    of_columns = np.full(len(labels), default)
    for key, label in found.items():
        if label in columns:
            of_columns[columns[label]] = _value(given, key, name)
    values = of_columns[owners]
    for key, label in found.items():
        if label not in columns:
            values[features[label]] = _value(given, key, name)
    return values


def per_group(given: Mapping[Any, Any], name: str, labels: Sequence[Any]) -> Floats:
    """A key is a group's label. The other groups get 1."""
    values, places = np.ones(len(labels)), _places(labels, given)
    for key in given:
        values[places[known(key, name, "group", places)]] = _value(given, key, name)
    return values


def bound_dicts(bounds: Mapping[Any, Any]) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """The lower and the upper bounds, from a dict of pairs in which None is no bound."""
    lower, upper = {}, {}
    for key, pair in bounds.items():
        try:
            low, high = pair
        except (TypeError, ValueError):
            raise ValueError(f"bounds[{key!r}] must be a pair: (lower, upper)") from None
        lower[key], upper[key] = -np.inf if low is None else low, np.inf if high is None else high
    return lower, upper


def _feature_names(data: Data) -> Sequence[Any]:
    """The columns of an array go by their numbers."""
    return data.feature_names or range(data.design.n_columns)


def _places(labels: Sequence[Any], given: Mapping[Any, Any]) -> dict[Any, int]:
    places = {label: j for j, label in enumerate(labels)}
    if len(places) < len(labels):
        refuse_repeats([label for label in labels if label in given], "X has several columns")
    return places


def known(key: Any, name: str, kind: str, *places: dict[Any, int]) -> Any:
    """The key's label. An interaction may go by its tuple of columns."""
    for label in (key, interaction_name(key)) if isinstance(key, tuple) else (key,):
        if any(label in each for each in places):
            return label
    texts = [label for each in places for label in each if isinstance(label, str)]
    hint = "".join(f": did you mean {close!r}?" for close in get_close_matches(str(key), texts, 1))
    raise ValueError(f"{name} names {key!r}, which is no {kind} of X{hint}")


def _value(given: Mapping[Any, Any], key: Any, name: str) -> float:
    value = floats(given[key], f"{name}[{key!r}]", allow_infinite=True)
    if value.ndim:
        raise ValueError(f"{name}[{key!r}] must be one number")
    return float(value)
