"""A subclass that lacks a method is refused when it is made, and never answers with a 0."""

import pytest

from riata._penalties import PenaltySpec

PENALTY = PenaltySpec(3), 1.0, 1, None


@pytest.mark.parametrize(
    ("name", "arguments", "missing"),
    [
        ("EmptyFamily", (), "at"),
        ("FamilyWithValue", (), "gap_at"),
        ("FamilyWithGap", (), "dual_domain"),
        ("CoupledFamily", (), "gap"),
        ("EmptyPenalty", PENALTY, "entry_alpha"),
        ("PenaltyWithEntry", PENALTY, "value"),
        ("EmptyMethod", (None, None), "iterate"),
        ("EmptyHessian", (1,), "product"),
        ("HessianWithProduct", (1,), "add"),
    ],
)
def test_a_missing_method_is_named(probe, name, arguments, missing):
    with pytest.raises(NotImplementedError, match=f"^{name} must define {missing}$"):
        getattr(probe, name)(*arguments)


def test_inherited_methods_count(probe):
    probe.WholeFamily()
    probe.WholeMethod(None, None)
