"""Labels that are missing, or that would be matched to the wrong rows or groups, are refused."""

import numpy as np
import pandas as pd
import pytest

import riata

X = np.random.default_rng(0).normal(size=(12, 4))
Y = X.sum(axis=1)


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_a_missing_label_in_a_list_of_text(missing):
    labels = ["a", "b", "c", missing]
    with pytest.raises(ValueError, match="feature_groups has missing"):
        riata.solve(X, Y, 0.1, feature_groups=labels)
    with pytest.raises(ValueError, match="groups has missing"):
        riata.cross_validate(X, Y, cv=2, groups=labels * 3)
    with pytest.raises(ValueError, match="cv has missing"):
        riata.cross_validate(X, Y, cv=labels * 3)


@pytest.mark.parametrize("name", ["groups", "cv"])
def test_row_labels_must_share_the_index_of_y(name):
    labels = pd.Series(np.arange(12) // 2)
    with pytest.raises(ValueError, match=f"{name} has a pandas index"):
        riata.cross_validate(X, pd.Series(Y), **{name: labels[::-1]})


def test_a_series_of_group_factors_must_be_in_sorted_order():
    groups, factors = ["b", "b", "a", "a"], pd.Series({"b": np.inf, "a": 1})
    with pytest.raises(ValueError, match="penalty_factor has a pandas index"):
        riata.solve(X, Y, 0.1, feature_groups=groups, penalty_factor=factors)
    fit = riata.solve(X, Y, 0.1, feature_groups=groups, penalty_factor=factors.sort_index())
    assert fit.support.tolist() == [2, 3]
