"""The losses: one file for each, behind `Family`."""

from importlib import import_module

from riata._families.family import Family as Family

# A loss is registered by its name, which is also that of its file.
LOSSES = (
    "squared",
    "huber",
    "quantile",
    "poisson",
    "negative_binomial",
    "gamma",
    "tweedie",
    "binomial",
    "logistic",
    "hinge",
    "squared_hinge",
    "multinomial",
    "cox",
)

FAMILIES: dict[str, Family] = {name: import_module(f"{__name__}.{name}").FAMILY for name in LOSSES}

# The options that set a loss's parameter, and the loss that each is for.
PARAMETERS = {each.parameter_name: name for name, each in FAMILIES.items() if each.parameter_name}


def losses_where(trait: str, value: object = True) -> tuple[str, ...]:
    """The names of the losses that have this value of a trait."""
    return tuple(name for name, family in FAMILIES.items() if getattr(family, trait) == value)
