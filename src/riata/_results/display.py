"""Names as people read them, and the tables that a notebook shows."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from riata._results.fits import Fit, Path, Result
from riata._results.validation import CrossValidation

LONGEST_NAME = 40
MOST_ROWS = 10
MOST_OUTPUTS = 6


def plain(name: Any) -> str:
    """On one line, and shortened in the middle, since long names often differ only at an end."""
    text, half = str(name), LONGEST_NAME // 2
    if len(text) > LONGEST_NAME:
        text = f"{text[:half]}…{text[1 - half :]}"
    return "".join(letter if letter.isprintable() else " " for letter in text)


def feature_label(result: Result, j: int) -> str:
    names = result.model.feature_names
    return f"x{j}" if names is None else plain(names[j])


def effect_label(result: Result) -> str:
    return "coefficient" if result.model.scales is None else "effect per standard deviation"


def output_labels(result: Result, n_outputs: int) -> list[str]:
    if result.loss == "multinomial":
        return [plain(label) for label in result.classes]
    return [f"target {k}" for k in range(n_outputs)]


def fit_html(fit: Fit) -> str:
    coefs, features = np.atleast_2d(fit.coef), fit._leading(MOST_ROWS)
    outputs = output_labels(fit, len(coefs)) if fit.coef.ndim == 2 else ["coefficient"]
    if fit.coef.ndim == 1 and fit.model.scales is not None:
        coefs, outputs = np.vstack([coefs, fit._effects]), [*outputs, effect_label(fit)]
    rows = [[feature_label(fit, j), *coefs[:MOST_OUTPUTS, j]] for j in features]
    if rest := len(fit.support) - len(features):
        rows.append([f"and {rest:,} more"])
    rows.append(["(intercept)", *np.atleast_1d(fit.intercept)[:MOST_OUTPUTS]])
    more = [f"and {len(outputs) - MOST_OUTPUTS:,} more"] if len(outputs) > MOST_OUTPUTS else []
    return _table(fit, ["feature", *outputs[:MOST_OUTPUTS], *more], rows)


def path_html(path: Path) -> str:
    spaced = np.linspace(0, len(path) - 1, min(len(path), MOST_ROWS)).round().astype(int)
    rows = [
        [i, path.alphas[i], len(path[i].support), path.df[i].sum(), path.losses[i].mean()]
        for i in spaced.tolist()
    ]
    return _table(path, ["index", "alpha", "features", "df", "training loss"], rows)


def validation_html(cv: CrossValidation) -> str:
    columns = cv.mean_error, cv.std_error, cv.train_error
    rows = [
        [name, cv.alphas[i], len(cv.path[i].support), *(column[i] for column in columns)]
        for name, i in (("best", cv.index_min), ("best_1se", cv.index_1se))
    ]
    return _table(cv, ["fit", "alpha", "features", "mean_error", "std_error", "train_error"], rows)


def _table(result: Any, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Every piece of text is escaped, and the classes keep MathJax away from dollar signs."""
    body = "".join(_row("td", row) for row in rows)
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><code>{html.escape(repr(result))}</code>'
        f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table></div>"
    )


def _row(tag: str, cells: Sequence[Any]) -> str:
    texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return f"<tr>{''.join(f'<{tag}>{html.escape(text)}</{tag}>' for text in texts)}</tr>"
