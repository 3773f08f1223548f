"""Draws results. Only their `plot` methods import this, so matplotlib loads on first use."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from riata._inputs.arrays import choice, count
from riata._kernels.types import Floats
from riata._results.calibration import Bins
from riata._results.display import effect_label, feature_label, output_labels, plain, span
from riata._results.prediction import Model

try:
    from matplotlib import pyplot, ticker
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
except ImportError as error:
    raise ImportError('plots need matplotlib: pip install "riata[plot]"') from error

MOST_CURVES = 300  # more would only fill the picture with grey
MOST_LABELS = 11  # in the legend of a validation curve
COUNT_TICKS = 8  # on the axis that counts features
SHORT_RANGE = 50  # of the largest alpha to the least, within which powers of ten are too few
TITLE_WIDTH = 64  # letters
COLOURS = [f"C{i}" for i in range(10) if i != 7]  # the seventh is grey, like the unnamed curves
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name may hold $ or _
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}

Choices = Mapping[str, int]  # the position on the path of each chosen alpha, by its name


def plot_fit(
    model: Model, alpha: Any, coefs: Floats, features: list[int], n_used: int, ax: Axes | None
) -> Axes:
    """A bar for each of these features in each row of `coefs`."""
    ax = _feature_axes(model, features, ax)
    rows, height = np.arange(len(features)), 0.8 / len(coefs)
    bars = [
        ax.barh(rows - 0.4 + (k + 0.5) * height, coef[features], height)
        for k, coef in enumerate(coefs)
    ]
    ax.axvline(0, color="black", linewidth=0.6)
    ax.set_xlabel(effect_label(model))
    shown = f"largest {len(rows)} of " if len(rows) < n_used else ""
    _title(ax, f"{model}, alpha={span(alpha, 3)}: {shown}{n_used:,} features")
    if 1 < len(coefs) <= 10 and features:
        _legend(ax, bars, output_labels(model, len(coefs)))
    return ax


def plot_path(
    model: Model, path: Any, sizes: Any, choices: Choices, x: str, top: int, ax: Axes | None
) -> Axes:
    """`path` is a `Path`, and `sizes` are its numbers of features."""
    coefs, top = path.coefs, count(top, "top", 0)
    if model.scales is not None:  # draw the coefficients in the units that were penalised
        coefs = coefs.copy()
        coefs.data *= model.scales[coefs.indices % model.n_features]
    positions, label = _positions(path, coefs, x)
    used = _by_entry(coefs)
    drawn = used[: max(top, MOST_CURVES)]
    curves, ax = coefs[:, drawn].toarray().T, _axes(ax)
    if x == "alpha":
        _alpha_axis(ax, path.alphas)
    others = [np.column_stack([positions, curve]) for curve in curves[top:]]
    grey = LineCollection(others, colors="0.75", linewidths=0.6, zorder=1)
    ax.add_collection(grey, autolim=False)
    # Past the chosen alphas, unnamed curves do not set the limits: the last to enter often diverge.
    last = max(choices.values(), default=len(positions))
    for other in others:
        ax.update_datalim(other[: last + 1])
    ax.plot(positions, np.zeros(len(positions)), color="black", linewidth=0.6)
    lines = [
        ax.plot(positions, curve, color=COLOURS[k % len(COLOURS)], marker=_marker(curve))[0]
        for k, curve in enumerate(curves[:top])
    ]
    lines += _mark(ax, positions, choices)
    if lines:
        labels = _curve_labels(model, path.intercepts.shape[1:], drawn[:top])
        _legend(ax, lines, [*labels, *choices], **BESIDE)
    _count_axis(ax, positions, sizes)
    shown = f": first {len(drawn)} of {len(used):,} curves" if len(drawn) < len(used) else ""
    ax.set(xlabel=label, ylabel=effect_label(model))
    _title(ax, f"{model} path{shown}")
    return ax


def _positions(path: Any, coefs: Any, x: str) -> tuple[Floats, str]:
    """Where each fit lies on the horizontal axis, and that axis's label."""
    if choice(x, "x", ("alpha", "df", "norm")) == "alpha":
        return path.alphas, x
    if x == "df":
        return path.df.reshape(len(path), -1).sum(axis=1), "degrees of freedom"
    order, rows = 1 if path.l1_ratio > 0 else 2, np.split(coefs.data, coefs.indptr[1:-1])
    return np.array([np.linalg.norm(row, order) for row in rows]), f"L{order} norm of coefficients"


def _by_entry(coefs: Any) -> Any:
    """The used columns in the order that they enter, and then by the area under their curves."""
    entries = coefs.tocoo()
    used, firsts = np.unique(entries.col, return_index=True)
    areas = np.bincount(entries.col, np.abs(entries.data))
    return used[np.lexsort([-areas[used], entries.row[firsts]])]


def _curve_labels(model: Model, outputs: tuple[int, ...], columns: Any) -> list[str]:
    owners, features = np.divmod(columns, model.n_features)
    labels = [feature_label(model, j) for j in features.tolist()]
    if not outputs:
        return labels
    names = output_labels(model, *outputs)
    return [f"{label} ({names[k]})" for label, k in zip(labels, owners, strict=True)]


def plot_validation(
    cv: Any, sizes: Any, choices: Choices, rivals: Mapping[str, Any], ylabel: str, ax: Axes | None
) -> Axes:
    """`cv` is a `CrossValidation`, and so are the `rivals`, which get one line each."""
    ax, alphas, training = _axes(ax), cv.alphas, cv.train_error
    mean, spread = np.ma.masked_invalid([cv.mean_error, cv.std_error])
    _alpha_axis(ax, alphas)
    ax.fill_between(alphas, mean - spread, mean + spread, color="C0", alpha=0.2, linewidth=0)
    lines = ax.plot(alphas, mean, "C0", alphas, training, "C1", marker=_marker(alphas))
    lines += _mark(ax, alphas, choices)
    labels = ["held out, ± 1 standard error", "training"]
    labels += [f"{name} = {alphas[i]:.3g}, {sizes[i]:,} features" for name, i in choices.items()]
    for k, each in enumerate(rivals.values()):
        errors, style = each.mean_error, f"{COLOURS[2 + k % (len(COLOURS) - 2)]}.-"
        lines += ax.plot(each.alphas, errors, style, markevery=[errors.argmin()], linewidth=1)
    _frame_the_descent(ax, [cv, *rivals.values()])
    _count_axis(ax, alphas, sizes)
    ax.set_xlabel("alpha")
    ax.set_ylabel(plain(ylabel), **LITERAL)
    _title(ax, f"{cv.path.model}, {len(cv.fold_weights):,} folds")
    _legend(ax, lines[:MOST_LABELS], [*labels, *rivals][:MOST_LABELS])
    return ax


def _frame_the_descent(ax: Axes, results: Sequence[Any]) -> None:
    """Limit the errors to about those down to the least. An overfitted tail would flatten them."""
    values = []
    for each in results:
        useful = slice(each.mean_error.argmin() + 1)
        mean, spread = each.mean_error[useful], np.nan_to_num(each.std_error[useful], posinf=0)
        values += [*(mean - spread), *(mean + spread), *each.train_error[useful]]
    finite = np.ma.masked_invalid(values).compressed()
    if len(finite) and (room := np.ptp(finite)) > 0:
        bottom, top = ax.get_ylim()
        ax.set_ylim(max(bottom, finite.min() - room / 4), min(top, finite.max() + room / 2))


def plot_calibration(
    model: Model, outputs: Sequence[Bins], quantity: str, title: str, ax: Axes | None
) -> Axes:
    """Observed against predicted means, which lie on the diagonal if the model is calibrated."""
    ax = _axes(ax)
    # A bar ends where the mean's range does.
    ends: tuple[float, ...] = (0, 1) if model.family.is_classifier else model.family.asymptotes
    lowest, highest = ends[0] if ends else -np.inf, ends[1] if len(ends) == 2 else np.inf
    bars = []
    for predicted, observed, error in outputs:
        reach = np.clip([observed - lowest, highest - observed], 0, 2 * error)
        bars.append(ax.errorbar(predicted, observed, reach, fmt="o-", linewidth=1, markersize=4))
    start = outputs[0].predicted[0]
    ax.axline((start, start), slope=1, color="0.5", linestyle="--", linewidth=1, zorder=1)
    ax.set(xlabel=f"held-out predicted {quantity}", ylabel="observed, ± 2 standard errors")
    _title(ax, title)
    if 1 < len(outputs) <= 10:
        _legend(ax, bars, output_labels(model, len(outputs)))
    return ax


def plot_frequencies(
    model: Model, features: Any, frequencies: Floats, threshold: float, title: str, ax: Axes | None
) -> Axes:
    """A bar for each feature's frequency, in colour if it reaches the threshold."""
    ax = _feature_axes(model, features, ax)
    ax.barh(
        range(len(features)), frequencies, color=np.where(frequencies >= threshold, "C0", "0.75")
    )
    line = ax.axvline(threshold, color="0.25", linestyle="--", linewidth=1)
    ax.set(xlim=(0, 1), xlabel="share of half-samples that chose it")
    _title(ax, title)
    _legend(ax, [line], [f"threshold = {threshold:.3g}"], loc="lower right")
    return ax


def plot_intervals(
    model: Model,
    features: Any,
    coef: Floats,
    ends: Floats,
    level: float,
    title: str,
    ax: Axes | None,
) -> Axes:
    """A point and a line for each feature. One with an infinite interval gets only a note."""
    ax, is_finite = _feature_axes(model, features, ax), np.isfinite(ends[:, 0])
    rows = np.flatnonzero(is_finite)
    ax.errorbar(coef[rows], rows, xerr=(ends[:, 1] - coef)[rows], fmt="o", capsize=3)
    for row in np.flatnonzero(~is_finite).tolist():
        ax.text(0.02, row, "unbounded", transform=ax.get_yaxis_transform(), va="center")
    ax.axvline(0, color="black", linewidth=0.6)
    ax.set_xlabel(f"coefficient, with its {100 * level:g}% interval", **LITERAL)
    _title(ax, title)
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


def _feature_axes(model: Model, features: Any, ax: Axes | None) -> Axes:
    """Axes with a named row for each feature, from the top down."""
    ax = _axes(ax)
    ax.set_yticks(range(len(features)), [feature_label(model, j) for j in features], **LITERAL)
    ax.set_ylim(max(len(features), 1) - 0.5, -0.5)
    return ax


def _title(ax: Axes, text: str) -> None:
    """A title may name a class, so it is wrapped."""
    ax.set_title(textwrap.fill(text, TITLE_WIDTH), **LITERAL)


def _alpha_axis(ax: Axes, alphas: Floats) -> None:
    """Alpha falls, so that the model grows to the right, as it does against df and the norm."""
    if alphas[-1] > 0:
        ax.set_xscale("log")
        if alphas[0] < SHORT_RANGE * alphas[-1]:  # where matplotlib's own labels would overlap
            ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    elif alphas[0] > 0:
        ax.set_xscale("symlog", linthresh=alphas[alphas > 0].min())
    ax.xaxis.set_inverted(True)


def _count_axis(ax: Axes, positions: Floats, sizes: Any) -> None:
    """The number of features along the top, at fits that are about evenly spaced on the page."""
    places = ax.xaxis.get_transform().transform(positions)
    even, step = np.linspace(places.min(), places.max(), COUNT_TICKS, retstep=True)
    distances = np.abs(places - even[:, None])
    ticks = np.unique(distances.argmin(axis=1)[distances.min(axis=1) <= step / 3])
    above = ax.secondary_xaxis("top")
    above.set_xticks(positions[ticks], [f"{size:,}" for size in sizes[ticks]])
    above.set_xticks([], minor=True)
    above.set_xlabel("features")


def _mark(ax: Axes, positions: Floats, choices: Choices) -> list[Any]:
    return [
        ax.axvline(positions[i], color="0.25", linestyle=style, linewidth=1)
        for i, style in zip(choices.values(), ("--", ":"), strict=False)
    ]


def _marker(values: Floats) -> str:
    """A line through one point would not show."""
    return "o" if len(values) == 1 else ""


def _legend(ax: Axes, handles: Any, labels: list[str], **place: Any) -> None:
    """The labels are set afterwards, because a legend may drop one that starts with "_"."""
    legend = ax.legend(handles, ["name"] * len(labels), fontsize="small", **place)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)
