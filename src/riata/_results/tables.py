"""Results as pandas frames. pandas is optional, so it loads when the first one is asked for."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from riata._families import Family
from riata._kernels.types import Floats, Integers
from riata._results.prediction import Model


def fit_table(model: Model, coef: Floats, support: Integers) -> Any:
    """A row for each feature in `support`. Several outputs make a second level of columns."""
    pandas, family = _pandas(), model.family
    columns = {"coef": coef[..., support]}
    if model.scales is not None:
        columns["effect"] = columns["coef"] * model.scales[support]
    if has_ratios(family):
        with np.errstate(over="ignore"):
            columns["ratio"] = np.exp(columns["coef"])
    index, header = _feature_index(model, support), list(columns)
    if coef.ndim == 2:
        outputs = model.classes if family.is_multiclass else range(len(coef))
        header = pandas.MultiIndex.from_product([header, outputs])
    return pandas.DataFrame(np.vstack(list(columns.values())).T, index, header)


def has_ratios(family: Family) -> bool:
    """Whether exp(coef) is a ratio of means, odds or hazards."""
    gives_odds = family.is_classifier and family.is_likelihood and not family.is_multiclass
    gives_odds = gives_odds or family.asymptotes == (0, 1)
    return family.has_log_link or family.compares_rows or gives_odds


def feature_table(model: Model, features: Integers, columns: dict[str, Any]) -> Any:
    """`columns` have an entry for each of these features."""
    return _pandas().DataFrame(columns, _feature_index(model, features))


def _feature_index(model: Model, features: Integers) -> Any:
    names = model.feature_names
    labels = features if names is None else [names[j] for j in features]
    return _pandas().Index(labels, name="feature", tupleize_cols=False)


def frame(columns: dict[str, Any]) -> Any:
    return _pandas().DataFrame(columns)


def _pandas() -> Any:
    try:
        return importlib.import_module("pandas")
    except ImportError as error:
        raise ImportError("table needs pandas: pip install pandas") from error
