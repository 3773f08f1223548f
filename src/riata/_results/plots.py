"""Draws results. Only their `plot` methods import this, so matplotlib loads on first use."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np

from riata._inputs.arrays import choice, count
from riata._kernels.types import Floats
from riata._results.display import effect_label, feature_label, output_labels, plain
from riata._results.prediction import Model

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


def plot_fit(
    model: Model, alpha: float, coefs: Floats, features: list[int], n_used: int, ax: Axes | None
) -> Axes:
    """A bar for each of these features in each row of `coefs`."""
    ax, rows, height = _axes(ax), np.arange(len(features)), 0.8 / len(coefs)
    bars = [
        ax.barh(rows - 0.4 + (k + 0.5) * height, coef[features], height)
        for k, coef in enumerate(coefs)
    ]
    ax.set_yticks(rows, [feature_label(model, j) for j in features], **LITERAL)
    ax.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.set_xlabel(effect_label(model))
    shown = f"largest {len(rows)} of " if len(rows) < n_used else ""
    _title(ax, f"{model}, alpha={alpha:.3g}: {shown}{n_used:,} features")
    if 1 < len(coefs) <= 10 and features:
        _legend(ax, bars, output_labels(model, len(coefs)))
    return ax


def plot_path(
    model: Model,
    alphas: Floats,
    coefs: Any,
    df: Floats,
    outputs: tuple[int, ...],
    x: str,
    top: int,
    ax: Axes | None,
) -> Axes:
    """`coefs` and `df` are as in a `Path`, and `outputs` is the shape of one fit's intercept."""
    if model.scales is not None:  # draw the coefficients in the units that were penalised
        coefs = coefs.copy()
        coefs.data *= model.scales[coefs.indices % model.n_features]
    positions, label = alphas, choice(x, "x", ("alpha", "df", "norm"))
    if x == "df":
        positions, label = df.reshape(len(alphas), -1).sum(axis=1), "degrees of freedom"
    elif x == "norm":
        order, rows = 1 if model.l1_ratio > 0 else 2, np.split(coefs.data, coefs.indptr[1:-1])
        positions = np.array([np.linalg.norm(row, order) for row in rows])
        label = f"L{order} norm of coefficients"
    top, is_ours = count(top, "top", 0), ax is None
    # The area under a curve favours the features that enter early and stay large.
    areas = np.bincount(coefs.indices, np.abs(coefs.data))
    used = np.flatnonzero(areas)
    drawn = used[np.argsort(-areas[used], kind="stable")[: max(top, MOST_CURVES)]]
    curves, ax = coefs[:, drawn].toarray().T, _axes(ax)
    if x == "alpha":
        _alpha_axis(ax, alphas)
    others = [np.column_stack([positions, curve]) for curve in curves[top:]]
    ax.add_collection(LineCollection(others, colors="0.75", linewidths=0.6, zorder=1))
    ax.plot(positions, np.zeros(len(alphas)), color="black", linewidth=0.6)
    lines = [
        ax.plot(positions, curve, color=COLOURS[k % len(COLOURS)], marker=_marker(curve))[0]
        for k, curve in enumerate(curves[:top])
    ]
    if lines:
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        _legend(
            ax, lines, _curve_labels(model, outputs, drawn[:top]), **(beside if is_ours else {})
        )
    shown = f": leading {len(drawn)} of {len(used):,} curves" if len(drawn) < len(used) else ""
    ax.set(xlabel=label, ylabel=effect_label(model))
    _title(ax, f"{model} path{shown}")
    return ax


def _curve_labels(model: Model, outputs: tuple[int, ...], columns: Any) -> list[str]:
    owners, features = np.divmod(columns, model.n_features)
    labels = [feature_label(model, j) for j in features.tolist()]
    if not outputs:
        return labels
    names = output_labels(model, *outputs)
    return [f"{label} ({names[k]})" for label, k in zip(labels, owners, strict=True)]


def plot_validation(
    alphas: Floats, errors: Any, choices: Any, title: str, ylabel: str, ax: Axes | None
) -> Axes:
    """`errors` are held-out, standard and training. `choices` are (alpha, number of features)."""
    ax, (mean, spread) = _axes(ax), np.ma.masked_invalid(errors[:2])
    _alpha_axis(ax, alphas)
    ax.fill_between(alphas, mean - spread, mean + spread, color="C0", alpha=0.2, linewidth=0)
    ax.plot(alphas, mean, "C0", marker=_marker(alphas), label="held out, ± 1 standard error")
    ax.plot(alphas, errors[2], "C1", marker=_marker(alphas), label="training")
    for name, style, (alpha, size) in zip(
        ("alpha_min", "alpha_1se"), ("--", ":"), choices, strict=True
    ):
        label = f"{name} = {alpha:.3g}, {size:,} features"
        ax.axvline(alpha, color="0.25", linestyle=style, linewidth=1, label=label)
    ax.set_xlabel("alpha")
    _title(ax, title)
    ax.set_ylabel(plain(ylabel), **LITERAL)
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
    """A title may name a class, so it is wrapped."""
    ax.set_title(textwrap.fill(text, TITLE_WIDTH), **LITERAL)


def _alpha_axis(ax: Axes, alphas: Floats) -> None:
    """Alpha falls, so that the model grows to the right, as it does against df and the norm."""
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
