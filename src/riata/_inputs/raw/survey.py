"""Learns an `Encoding` from the training rows. Those of a Dask frame are surveyed part by part."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from riata._design.coded import Term
from riata._inputs.arrays import choice, is_sparse
from riata._inputs.raw.columns import TIME_HINT, Labels
from riata._inputs.raw.encoding import (
    LARGEST_TABLE,
    UNSEEN,
    Column,
    Encoding,
    Interaction,
    as_text,
    cells_of,
    interaction_name,
    refuse_repeats,
)
from riata._kernels.types import Integers

MISSING = ("error", "impute")
FEW_LEVELS = 10  # so few distinct texts are categories, however few the rows are
NEARLY_ALL = 0.9

# As spreadsheets write them: with a currency, a percent sign, or separators of either convention.
NUMBER = re.compile(r"[-+]?[$€£¥]? ?[-+]?(\d[\d,. ']*|\.\d+)(e[-+]?\d+)? ?[%$€£¥]?", re.IGNORECASE)
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|(19|20)\d\d-(0\d|1[0-2])|\d\d?[- ]?{MONTH}[- ]?\d{{2,4}}"
    rf"|{MONTH} \d\d?,? \d{{4}})([ t]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
AS_CATEGORIES = "If these are categories, give the column a categorical type"


class Recipe(NamedTuple):
    """The options that say how a frame is to be encoded."""

    missing: str = "error"
    interactions: Any = None
    unseen: str = "error"

    @classmethod
    def split(cls, options: dict[str, Any]) -> tuple[Recipe, dict[str, Any]]:
        """These options, and the others."""
        if options.keys().isdisjoint(cls._fields):
            return PLAIN, options
        others = dict(options)
        recipe = cls(*(others.pop(name, default) for name, default in PLAIN._asdict().items()))
        choice(recipe.missing, "missing", MISSING)
        choice(recipe.unseen, "unseen", UNSEEN)
        return recipe._replace(interactions=_listed(recipe.interactions)), others

    @property
    def changes_numbers(self) -> bool:
        """Whether even a numeric X needs an encoding."""
        return self.missing == "impute" or bool(self.interactions)


PLAIN = Recipe()


def _listed(interactions: Any) -> list[Any]:
    if interactions is None:
        return []
    if isinstance(interactions, str) or not np.iterable(interactions):
        raise _not_tuples(interactions)
    listed = list(interactions)
    if not listed and isinstance(interactions, Iterator):
        raise ValueError("interactions is an iterator that may have been used up: pass a list")
    return listed


class Tally(NamedTuple):
    """What some rows hold in one column."""

    levels: Counter[Any] | None = None  # the rows of each, if it is not numeric
    is_text: bool = False
    n_numbers: int = 0
    mean: float = 0.0
    n_gaps: int = 0

    @classmethod
    def of(cls, found: Any, missing: str) -> Tally:
        if isinstance(found, Labels):
            return cls._of_labels(found)
        if is_sparse(found):
            zeros = cls(n_numbers=found.shape[0] - found.nnz)
            return zeros.joined(cls.of(found.data, missing))
        n_gaps = int(np.count_nonzero(np.isnan(found)))
        n_numbers, mean = len(found) - n_gaps, 0.0
        if missing == "impute" and (is_finite := np.isfinite(found)).any():
            mean = float(found.mean(dtype=np.float64, where=is_finite))
        return cls(None, False, n_numbers, mean, n_gaps)

    @classmethod
    def _of_labels(cls, labels: Labels) -> Tally:
        n_gaps, *counts = np.bincount(labels.codes + np.intp(1), None, len(labels.levels)).tolist()
        levels: Counter[Any] = Counter()
        for level, rows in zip(labels.levels, counts, strict=False):
            if rows:
                levels[level] += rows
        return cls(levels, labels.is_text, n_gaps=n_gaps + levels.pop(None, 0))

    def joined(self, other: Tally) -> Tally:
        levels = self.levels if other.levels is None else other.levels + (self.levels or Counter())
        n_numbers = self.n_numbers + other.n_numbers
        mean = self.mean + (other.mean - self.mean) * (other.n_numbers / max(n_numbers, 1))
        is_text = self.is_text or other.is_text
        return Tally(levels, is_text, n_numbers, mean, self.n_gaps + other.n_gaps)

    def column(self, name: Any, recipe: Recipe) -> Column:
        if self.levels is None:
            imputes = recipe.missing == "impute"
            return Column(name, None, self.mean, self.n_gaps > 0) if imputes else Column(name)
        if self.n_numbers:
            raise ValueError(f"column {name!r} of X has numbers in one partition, text in another")
        if self.is_text:
            _check_text(self.levels, name)
        return Column(name, (*_in_order(self.levels), *[None] * (self.n_gaps > 0)))


def _in_order(levels: Counter[Any]) -> list[Any]:
    """By value, so that the features do not depend on the library or on the order of the rows."""
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=as_text)


def _check_text(levels: Counter[Any], name: Any) -> None:
    """Refuse text that was probably not meant as categories."""
    subject, rows = f"column {name!r} of X is text that", levels.total() - levels[""]
    texts = {as_text(level).strip(): count for level, count in levels.items()}
    kinds = (DATE, "dates", TIME_HINT), (NUMBER, "numbers", "convert it to numbers")
    for pattern, kind, advice in kinds:
        alike = [text for text in texts if pattern.fullmatch(text)]
        # A word for a gap, such as "n/a", may fill most rows of a column of numbers.
        if (
            2 * sum(map(texts.__getitem__, alike)) > rows
            or len(alike) > FEW_LEVELS + len(texts) / 2
        ):
            raise ValueError(
                f"{subject} is mostly {kind}, such as {alike[0]!r}: {advice}. {AS_CATEGORIES}"
            )
    if len(levels) > max(FEW_LEVELS, NEARLY_ALL * rows):
        raise ValueError(
            f"{subject} is nearly all distinct ({len(levels):,} values in {rows:,} rows), "
            f"as an identifier is: drop it. {AS_CATEGORIES}"
        )


def of_columns(names: Sequence[Any], tallies: Sequence[Tally], recipe: Recipe) -> Encoding:
    """An encoding whose interactions have no cells yet: `with_cells` completes it."""
    refuse_repeats(names, "X has several columns")
    columns = tuple(tally.column(name, recipe) for name, tally in zip(names, tallies, strict=True))
    members = [_members(given, columns) for given in recipe.interactions or ()]
    if len({tuple(sorted(each)) for each in members}) < len(members):
        raise ValueError("interactions lists the same columns twice")
    labels = [interaction_name(names[j] for j in each) for each in members]
    refuse_repeats([*names, *labels], "X would have a column and an interaction")
    return Encoding(columns, tuple(map(Interaction, members)), recipe.unseen)


def _not_tuples(given: Any) -> TypeError:
    return TypeError(
        f"interactions must be a list of tuples of columns, as [('area', 'age')], but has {given!r}"
    )


def _members(given: Any, columns: Sequence[Column]) -> tuple[int, ...]:
    if not isinstance(given, tuple | list) or len(given) < 2:
        raise _not_tuples(given)
    names = [column.name for column in columns]
    for name in given:
        if name not in names:
            raise ValueError(f"interactions names {name!r}, which is not a column of X")
    members = tuple(map(names.index, given))
    coded = [j for j in members if columns[j].levels is not None]
    if len(set(coded)) < len(coded):
        raise ValueError(f"the interaction {given!r} has a categorical column twice")
    if math.prod(len(columns[j].levels or ()) for j in coded) >= 2**63:
        raise ValueError(f"the interaction {given!r} has too many combinations of levels")
    return members


def seen_cells(encoding: Encoding, column_terms: list[list[Term]]) -> list[Integers | None]:
    """For each interaction, the combinations of levels in these rows, or None if it is numeric."""
    seen: list[Integers | None] = []
    for each in encoding.interactions:
        terms = [column_terms[j][0] for j in each.members]
        if all(term.codes is None for term in terms):
            seen.append(None)
            continue
        cells, size = cells_of(terms)
        seen.append(
            np.flatnonzero(np.bincount(cells)) if size <= LARGEST_TABLE else np.unique(cells)
        )
    return seen


def with_cells(encoding: Encoding, seen: Sequence[Integers | None]) -> Encoding:
    pairs = zip(encoding.interactions, seen, strict=True)
    whole = replace(encoding, interactions=tuple(each._replace(cells=c) for each, c in pairs))
    refuse_repeats(whole.feature_names, "X would have several features")
    return whole
