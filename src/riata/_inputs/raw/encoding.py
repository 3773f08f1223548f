"""How the columns of a frame become features: what a fit keeps, to treat new rows the same."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from riata._design.coded import CodedDesign, Term
from riata._design.dense import DenseDesign
from riata._design.design import Design
from riata._design.sparse import SparseDesign
from riata._inputs.arrays import choice, is_sparse
from riata._inputs.raw.columns import Labels, Table, read_labels, read_numbers
from riata._kernels.types import Integers

UNSEEN = ("error", "zero")
GAP, OTHER_GAP = "missing", "<missing>"  # the second is for a column that has the first as a level
LARGEST_TABLE = 2**22  # of all combinations of levels, past which they are searched for
# Features per term, up to which X is mostly numbers and BLAS beats any sparse method.
MOSTLY_NUMBERS = 2


@dataclass(frozen=True, eq=False)
class Column:
    """What was learnt of one column.

    Attributes:
        levels: In the order of their features, with None for a gap; None for a numeric column.
        fill: What a numeric gap becomes, or None to refuse it.
        marks_gaps: Whether a numeric column is followed by the feature `column=missing`.
    """

    name: Any
    levels: tuple[Any, ...] | None = None
    fill: float | None = None
    marks_gaps: bool = False

    def __getstate__(self) -> dict[str, Any]:
        return _without_caches(self)

    @cached_property
    def feature_names(self) -> list[Any]:
        if self.levels is None:
            return [self.name, f"{self.name}={GAP}"] if self.marks_gaps else [self.name]
        gap = OTHER_GAP if GAP in self._places else GAP
        return [f"{self.name}={gap if level is None else as_text(level)}" for level in self.levels]

    def terms(self, found: Any, unseen: str) -> list[Term]:
        """Its own term, and then that of its gaps if they are marked."""
        if self.levels is not None:
            return [Term(self._codes(found, unseen), len(self.levels), None)]
        if self.fill is None:
            return [Term(None, 1, found)]
        terms = [Term(None, 1, _filled(found, self.fill))]
        if self.marks_gaps:
            terms.append(Term(np.isnan(_dense(found)).view(np.int8) - 1, 1, None))
        return terms

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {level: k for k, level in enumerate(self.levels or ())}

    @cached_property
    def _places_by_text(self) -> dict[str, int]:
        return {as_text(level): k for level, k in self._places.items() if level is not None}

    @cached_property
    def _places_by_number(self) -> dict[float, int]:
        """Of the levels that are text. A number that two of them spell has the place -1."""
        places: dict[float, int] = {}
        for level, k in self._places.items():
            if isinstance(level, str):
                number = _as_number(level)
                places[number] = -1 if number in places else k
        return places

    def _place(self, level: Any) -> int:
        """By value, or else as another reader of the same file would have typed it, or -1.

        One reader gives 1 where another gives "01", and a gap where another gives "". Two texts
        are never compared as numbers, since "250.1" and "250.10" may be different codes.
        """
        places = self._places
        if level in places:
            return places[level]
        if level is None or level == "":
            return places.get(None, places.get("", -1))
        if (text := as_text(level)) in self._places_by_text:
            return self._places_by_text[text]
        if isinstance(level, str):
            return places.get(_as_number(level), -1)
        return self._places_by_number.get(level, -1)

    def _codes(self, labels: Labels, unseen: str) -> NDArray[Any]:
        places = np.fromiter(map(self._place, labels.levels), _code_type(len(self._places)))
        codes: NDArray[Any] = places[labels.codes]
        if unseen == "error" and codes.min(initial=0) < 0:
            new = dict.fromkeys(labels.levels[k] for k in np.unique(labels.codes[codes < 0]))
            listed = listing("a gap" if level is None else repr(level) for level in new)
            raise ValueError(
                f"column {self.name!r} of X has levels that the fit has not seen: {listed}. "
                "With unseen='zero' they add nothing to the prediction"
            )
        return codes


class Interaction(NamedTuple):
    """The products of some columns' features, for the combinations of levels that were seen."""

    members: tuple[int, ...]  # places among the columns
    cells: Integers | None = None  # sorted, as `cells_of` numbers them; None if all are numeric

    def term(self, terms: Sequence[Term]) -> Term:
        """From the terms of its members."""
        factors = [_dense(term.values) for term in terms if term.values is not None]
        values = reduce(_product, factors) if factors else None
        if self.cells is None:
            return Term(None, 1, values)
        cells, size = cells_of(terms)
        kind, width = _code_type(len(self.cells)), len(self.cells)
        if size <= min(LARGEST_TABLE, 64 * len(cells)):
            table = np.full(size + 1, -1, kind)
            table[self.cells] = np.arange(width)
            return Term(table[cells], width, values)
        places = np.searchsorted(self.cells, cells).clip(max=width - 1)
        return Term(np.where(self.cells[places] == cells, places, -1).astype(kind), width, values)

    def feature_names(self, columns: Sequence[Column]) -> list[str]:
        """From its members."""
        if self.cells is None:
            return [":".join(str(column.name) for column in columns)]
        shape = [len(column.levels or [None]) for column in columns]
        parts = [
            np.array(list(map(str, column.feature_names)), object)[places]
            for column, places in zip(columns, np.unravel_index(self.cells, shape), strict=True)
        ]
        return list(map(":".join, zip(*parts, strict=True)))


def cells_of(terms: Sequence[Term]) -> tuple[Integers, int]:
    """Each row's number among all combinations of levels, or -1, and how many there could be."""
    first, *others = coded = [term for term in terms if term.codes is not None]
    cells = first.codes.astype(np.int64)
    for term in others:
        cells *= term.width
        cells += term.codes
    for term in coded:
        if term.codes.min(initial=0) < 0:
            cells[term.codes < 0] = -1
    return cells, math.prod(term.width for term in coded)


@dataclass(frozen=True, eq=False)
class Encoding:
    """The features are those of each column in turn, and then those of each interaction."""

    columns: tuple[Column, ...]
    interactions: tuple[Interaction, ...] = ()
    unseen: str = "error"

    def __getstate__(self) -> dict[str, Any]:
        return _without_caches(self)

    @cached_property
    def blocks(self) -> dict[Any, list[Any]]:
        """The names of the features, by the name of their column or interaction."""
        blocks = {column.name: column.feature_names for column in self.columns}
        for each in self.interactions:
            members = [self.columns[j] for j in each.members]
            blocks[interaction_name(column.name for column in members)] = each.feature_names(
                members
            )
        return blocks

    @cached_property
    def feature_names(self) -> tuple[Any, ...]:
        return tuple(name for names in self.blocks.values() for name in names)

    @property
    def has_levels(self) -> bool:
        return any(column.levels is not None for column in self.columns)

    def with_unseen(self, unseen: str | None) -> Encoding:
        if unseen is None or choice(unseen, "unseen", UNSEEN) == self.unseen:
            return self
        other = replace(self, unseen=unseen)
        vars(other).update(blocks=self.blocks, feature_names=self.feature_names)
        return other

    def places(self, names: Sequence[Any]) -> list[int]:
        """Where its columns are among these. An array has them in order."""
        if isinstance(names, range):
            return list(names)
        places = {name: j for j, name in enumerate(names)}
        if absent := [column.name for column in self.columns if column.name not in places]:
            listed = listing(map(repr, absent))
            raise ValueError(f"the columns of X differ from the fit's: missing {listed}")
        if len(places) < len(names):
            wanted = {column.name for column in self.columns}
            refuse_repeats([name for name in names if name in wanted], "X has several columns")
        return [places[column.name] for column in self.columns]

    def read(self, table: Table) -> list[Any]:
        """Its columns, each as numbers or as `Labels`."""
        return [
            (read_numbers if column.levels is None else read_labels)(table.column(j), column.name)
            for column, j in zip(self.columns, self.places(table.names), strict=True)
        ]

    def column_terms(self, found: Sequence[Any]) -> list[list[Term]]:
        pairs = zip(self.columns, found, strict=True)
        return [column.terms(each, self.unseen) for column, each in pairs]

    def design(self, n_rows: int, column_terms: list[list[Term]]) -> Design:
        terms = [term for own in column_terms for term in own]
        terms += [
            each.term([column_terms[j][0] for j in each.members]) for each in self.interactions
        ]
        if any(is_sparse(term.values) for term in terms):
            return _sparse_design(n_rows, terms)
        n_numeric = sum(term.codes is None for term in terms)
        if len(self.feature_names) > MOSTLY_NUMBERS * n_numeric:
            return CodedDesign(n_rows, terms)
        return DenseDesign.side_by_side([np.asfortranarray(_written_out(term)) for term in terms])


def _sparse_design(n_rows: int, terms: Sequence[Term]) -> Design:
    """For a frame with sparse columns, which would be far larger in full than any levels are."""
    parts = [
        term.values if is_sparse(term.values) else CodedDesign(n_rows, [term]).to_matrix()
        for term in terms
    ]
    X = sparse.hstack(parts, "csc")
    return SparseDesign(X.data, X.indices, X.indptr, X.shape, True)


def _dense(numbers: Any) -> Any:
    return numbers.toarray()[:, 0] if is_sparse(numbers) else numbers


def _filled(numbers: Any, fill: float) -> Any:
    """With `fill` in the gaps. A dense column that has none is not copied."""
    if is_sparse(numbers):
        entries = _filled(numbers.data, fill), numbers.indices, numbers.indptr
        return sparse.csc_array(entries, numbers.shape)
    is_gap = np.isnan(numbers)
    return np.where(is_gap, np.float64(fill), numbers) if is_gap.any() else numbers


def _written_out(term: Term) -> NDArray[Any]:
    """A numeric column in place, or a byte for each row and level."""
    if term.codes is None:
        return term.values[:, None]  # type: ignore[no-any-return]
    indicators = np.arange(term.width, dtype=term.codes.dtype)[:, None] == term.codes
    with np.errstate(invalid="ignore"):  # an infinity is reported by its own column
        return np.asarray(
            np.transpose(indicators if term.values is None else indicators * term.values)
        )


@np.errstate(all="ignore")  # the engine names a column that is not finite
def _product(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.multiply(a, b, dtype=np.float64))


def _as_number(text: str) -> float:
    """NaN if it is none. An integer stays exact, since a float would merge long codes."""
    for kind in int, float:
        with suppress(ValueError):
            return kind(text)
    return math.nan


def _code_type(n_levels: int) -> Any:
    return np.min_scalar_type(-n_levels - 1)


def _without_caches(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def interaction_name(names: Iterable[Any]) -> str:
    return ":".join(map(str, names))


def as_text(level: Any) -> str:
    return level.decode(errors="backslashreplace") if isinstance(level, bytes) else str(level)


def listing(items: Iterable[str], most: int = 5) -> str:
    every = list(items)
    return ", ".join(every[:most]) + f" and {len(every) - most:,} more" * (len(every) > most)


def refuse_repeats(names: Sequence[Any], subject: str) -> None:
    if len(set(names)) < len(names):
        name = next(name for name, times in Counter(names).items() if times > 1)
        raise ValueError(f"{subject} named {name!r}: rename a column or a level")
