"""Names as people read them, and the tables that a notebook shows."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from riata._kernels.types import Floats
from riata._results.prediction import Model

LONGEST_NAME = 40
MOST_ROWS = 10
MOST_OUTPUTS = 6


def plain(name: Any) -> str:
    """A name on one line, cut in the middle, since long names often differ only at an end."""
    text, half = str(name), LONGEST_NAME // 2
    if len(text) > LONGEST_NAME:
        text = f"{text[:half]}…{text[1 - half :]}"
    return "".join(letter if letter.isprintable() else " " for letter in text)


def span(values: Any, digits: int = 4) -> str:
    """One number, or the range of those that several targets have."""
    return " to ".join(f"{end:.{digits}g}" for end in np.unique([np.min(values), np.max(values)]))


def feature_label(model: Model, j: int) -> str:
    names = model.feature_names
    return f"x{j}" if names is None else plain(names[j])


def effect_label(model: Model) -> str:
    return "coefficient" if model.scales is None else "effect per standard deviation"


def output_labels(model: Model, n_outputs: int) -> list[str]:
    if model.family.is_multiclass and model.classes is not None:
        return [plain(label) for label in model.classes]
    return [f"target {k}" for k in range(n_outputs)]


def coefficient_table(
    model: Model, coef: Floats, intercept: Any, leading: list[int], n_used: int
) -> tuple[list[str], list[list[Any]]]:
    """The header, and a row for each of the `leading` features and for the intercept."""
    coefs = np.atleast_2d(coef)
    outputs = output_labels(model, len(coefs)) if coef.ndim == 2 else ["coefficient"]
    if coef.ndim == 1 and model.scales is not None:
        coefs, outputs = np.vstack([coef, coef * model.scales]), [*outputs, effect_label(model)]
    rows = [[feature_label(model, j), *coefs[:MOST_OUTPUTS, j]] for j in leading]
    if n_used > len(leading):
        rows.append([f"and {n_used - len(leading):,} more"])
    rows.append(["(intercept)", *np.atleast_1d(intercept)[:MOST_OUTPUTS]])
    more = [f"and {len(outputs) - MOST_OUTPUTS:,} more"] if len(outputs) > MOST_OUTPUTS else []
    return ["feature", *outputs[:MOST_OUTPUTS], *more], rows


def table(result: Any, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Every piece of text is escaped, and the classes keep MathJax away from dollar signs."""
    body = "".join(_row("td", row) for row in rows)
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><code>{html.escape(repr(result))}</code>'
        f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table></div>"
    )


def _row(tag: str, cells: Sequence[Any]) -> str:
    texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return f"<tr>{''.join(f'<{tag}>{html.escape(text)}</{tag}>' for text in texts)}</tr>"
