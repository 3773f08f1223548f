"""Draws results. Only their `plot` methods import this, so matplotlib loads on first use."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from typing import Any

import numpy as np

from riata._inputs.arrays import choice, count
from riata._kernels.types import Floats
from riata._results.display import effect_label, feature_label, output_labels, plain
from riata._results.fits import Fit, Path
from riata._results.validation import CrossValidation

try:
    from matplotlib import pyplot, ticker
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
except ImportError as error:
    raise ImportError('plots need matplotlib: pip install "riata[plot]"') from error

MOST_CURVES = 300  # more would only fill the picture with grey
TITLE_WIDTH = 64  # letters
COLOURS = [f"C{i}" for i in range(10) if i != 7]  # the seventh is grey, like the unnamed curves
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name may hold $ or _


def plot_fit(fit: Fit, top: int, ax: Axes | None) -> Axes:
    features, coefs = fit._leading(count(top, "top")), fit._effects
    ax, rows, height = _axes(ax), np.arange(len(features)), 0.8 / len(coefs)
    bars = [
        ax.barh(rows - 0.4 + (k + 0.5) * height, coef[features], height)
        for k, coef in enumerate(coefs)
    ]
    ax.set_yticks(rows, [feature_label(fit, j) for j in features], **LITERAL)
    ax.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.set_xlabel(effect_label(fit))
    shown = f"largest {len(rows)} of " if len(rows) < len(fit.support) else ""
    _title(ax, f"{fit.model}, alpha={fit.alpha:.3g}: {shown}{len(fit.support):,} features")
    if 1 < len(coefs) <= 10 and features:
        _legend(ax, bars, output_labels(fit, len(coefs)))
    return ax


def plot_path(path: Path, x: str, top: int, ax: Axes | None) -> Axes:
    path = _as_effects(path)
    positions, label = _positions(path, choice(x, "x", ("alpha", "df", "norm")))
    top, is_ours, coefs = count(top, "top", 0), ax is None, path.coefs
    # The area under a curve favours the features that enter early and stay large.
    areas = np.bincount(coefs.indices, np.abs(coefs.data))
    used = np.flatnonzero(areas)
    drawn = used[np.argsort(-areas[used], kind="stable")[: max(top, MOST_CURVES)]]
    curves, ax = coefs[:, drawn].toarray().T, _axes(ax)
    if x == "alpha":
        _alpha_axis(ax, path.alphas)
    others = [np.column_stack([positions, curve]) for curve in curves[top:]]
    ax.add_collection(LineCollection(others, colors="0.75", linewidths=0.6, zorder=1))
    ax.plot(positions, np.zeros(len(path)), color="black", linewidth=0.6)
    lines = [
        ax.plot(positions, curve, color=COLOURS[k % len(COLOURS)], marker=_marker(curve))[0]
        for k, curve in enumerate(curves[:top])
    ]
    if lines:
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        _legend(ax, lines, _curve_labels(path, drawn[:top]), **(beside if is_ours else {}))
    shown = f": leading {len(drawn)} of {len(used):,} curves" if len(drawn) < len(used) else ""
    ax.set(xlabel=label, ylabel=effect_label(path))
    _title(ax, f"{path.model} path{shown}")
    return ax


def _as_effects(path: Path) -> Path:
    """With coefficients in the units that were penalised."""
    if path.model.scales is None:
        return path
    coefs = path.coefs.copy()
    coefs.data *= path.model.scales[coefs.indices % path.model.n_features]
    return replace(path, coefs=coefs)


def _positions(path: Path, x: str) -> tuple[Floats, str]:
    if x == "alpha":
        return path.alphas, "alpha"
    if x == "df":
        return path.df.reshape(len(path), -1).sum(axis=1), "degrees of freedom"
    order = 1 if path.l1_ratio > 0 else 2
    rows = np.split(path.coefs.data, path.coefs.indptr[1:-1])
    return np.array([np.linalg.norm(row, order) for row in rows]), f"L{order} norm of coefficients"


def _curve_labels(path: Path, columns: Any) -> list[str]:
    outputs, features = np.divmod(columns, path.model.n_features)
    labels = [feature_label(path, j) for j in features.tolist()]
    if path.intercepts.ndim == 1:
        return labels
    owners = output_labels(path, path.intercepts.shape[1])
    return [f"{label} ({owners[k]})" for label, k in zip(labels, outputs, strict=True)]


def plot_validation(cv: CrossValidation, ax: Axes | None) -> Axes:
    ax, alphas = _axes(ax), cv.alphas
    mean, spread = np.ma.masked_invalid([cv.mean_error, cv.std_error])
    _alpha_axis(ax, alphas)
    ax.fill_between(alphas, mean - spread, mean + spread, color="C0", alpha=0.2, linewidth=0)
    ax.plot(alphas, mean, "C0", marker=_marker(alphas), label="held out, ± 1 standard error")
    ax.plot(alphas, cv.train_error, "C1", marker=_marker(alphas), label="training")
    for name, i, style in (("alpha_min", cv.index_min, "--"), ("alpha_1se", cv.index_1se, ":")):
        label = f"{name} = {alphas[i]:.3g}, {len(cv.path[i].support):,} features"
        ax.axvline(alphas[i], color="0.25", linestyle=style, linewidth=1, label=label)
    ax.set_xlabel("alpha")
    _title(ax, f"{cv.path.model}, {len(cv.fold_weights):,} folds")
    ax.set_ylabel(plain(cv._error_name), **LITERAL)
    ax.legend(fontsize="small")
    return ax


def plot_progress(
    steps: Any, curves: dict[str, Any], xlabel: str, ylabel: str, ax: Axes | None
) -> Axes:
    """Curves on a logarithmic scale, which leaves out any value that is not positive."""
    ax = _axes(ax)
    for label, values in curves.items():
        shown = np.where(np.asarray(values) > 0, values, np.nan)
        ax.plot(steps, shown, label=label, marker="." if len(shown) < 30 else "")
        if np.isfinite(shown).any():
            ax.set_yscale("log")
    if ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True))
    ax.set(xlabel=xlabel, ylabel=ylabel)
    _legend(ax, *ax.get_legend_handles_labels())
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        return pyplot.figure(layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be a matplotlib Axes, not {type(ax).__name__}")
    return ax


def _title(ax: Axes, text: str) -> None:
    """It may name a class, and so be long."""
    ax.set_title(textwrap.fill(text, TITLE_WIDTH), **LITERAL)


def _alpha_axis(ax: Axes, alphas: Floats) -> None:
    """Falling, so that the model grows to the right, as it does against df and the norm."""
    if alphas[-1] > 0:
        ax.set_xscale("log")
    elif alphas[0] > 0:
        ax.set_xscale("symlog", linthresh=alphas[alphas > 0].min())
    ax.xaxis.set_inverted(True)


def _marker(values: Floats) -> str:
    """A line through one point would not show."""
    return "o" if len(values) == 1 else ""


def _legend(ax: Axes, handles: Any, labels: list[str], **place: Any) -> None:
    """The labels are set afterwards, because a legend may drop one that starts with "_"."""
    legend = ax.legend(handles, ["name"] * len(labels), fontsize="small", **place)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)
