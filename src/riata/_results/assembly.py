"""Builds results from what a solver returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from riata._engine.tasks import METHODS, REASONS, SUMMARY, Fits, Solutions
from riata._inputs.options import Options
from riata._inputs.response import Response
from riata._kernels.types import Floats
from riata._results.fits import Fit, Path
from riata._results.prediction import Model, multiply
from riata._results.survival import Baseline

Fitted = TypeVar("Fitted", Fit, Path)
FIT_NAMES = ("objective", "null_objective", "gap", "converged", "n_iter", "method", "reason")
FIT_FIELDS = itemgetter(*map(SUMMARY.index, FIT_NAMES))
METHOD_NAMES, REASON_NAMES = np.array(METHODS), np.array(REASONS)


def make_fit(alpha: float, targets: Sequence[Solutions], model: Model, is_2d: bool) -> Fit:
    """A `Fit`, from one sparse solution for each independent target."""
    if is_2d or len(targets[0].intercepts) > 1:
        return make_path(np.array([alpha]), targets, model, is_2d)[0]
    (only,) = targets  # this case is the cost of a small fit, so it builds no sparse matrix
    coef = np.zeros(model.n_features)
    coef[only.indices] = only.values
    return gather_fits(alpha, Fits(coef[None], only.intercepts, only.summaries), model, False)


def gather_fits(alpha: float, fits: Fits, model: Model, is_2d: bool) -> Fit:
    """A `Fit`, from a dense row of coefficients for each independent target."""
    if model.scales is not None:
        model = model.using(fits.coefs.nonzero()[1])
    summary = fits.summaries.T.copy() if is_2d else fits.summaries[0].tolist()
    objective, null, gap, converged, n_iter, method, reason = FIT_FIELDS(summary)
    intercept: Any
    if is_2d:
        coef, intercept, n_iter = fits.coefs, fits.intercepts, n_iter.astype(int)
        method, reason = METHOD_NAMES[method.astype(int)], REASON_NAMES[reason.astype(int)]
    else:
        coef, intercept, n_iter = fits.coefs[0], fits.intercepts.item(), int(n_iter)
        method, reason = METHODS[int(method)], REASONS[int(reason)]
    outcome = objective, null, gap, converged > 0, n_iter
    return Fit(coef, intercept, alpha, *outcome, model, method=method, stop_reason=reason)


def make_path(alphas: Floats, targets: Sequence[Solutions], model: Model, is_2d: bool) -> Path:
    """A `Path`, from the solutions of each independent target."""
    outputs = len(targets[0].intercepts) // len(alphas)
    separate = is_2d and outputs == 1 and not model.multi_task
    summaries = np.concatenate([each.summaries.T[..., None] for each in targets], axis=-1)
    fields = dict(zip(SUMMARY, summaries if separate else summaries[..., 0], strict=True))
    intercepts = np.concatenate([each.intercepts.reshape(-1, outputs) for each in targets], axis=1)
    if model.family.is_multiclass:
        intercepts = intercepts - intercepts.mean(axis=1, keepdims=True)
    coefs = coefficients(targets, outputs, model.n_features)
    return Path(
        alphas,
        coefs,
        intercepts if is_2d or outputs > 1 else intercepts[:, 0],
        fields["objective"],
        fields["loss"],
        fields["null_objective"][0] if separate else fields["null_objective"][0].item(),
        fields["gap"],
        fields["converged"].astype(bool),
        fields["n_iter"].astype(int),
        fields["df"],
        model.using(coefs.indices),
        METHOD_NAMES[fields["method"].astype(int)],
        REASON_NAMES[fields["reason"].astype(int)],
    )


def with_baseline(result: Fitted, response: Response, options: Options) -> Fitted:
    """Where the loss only compares rows, a baseline hazard takes the place of the intercept."""
    events, offset, family = response.parts[0]
    if not family.compares_rows:
        return result
    coefs = result.coef[None] if isinstance(result, Fit) else result.coefs
    etas = multiply(options.data.design, coefs).T
    strata, times, log_hazards = family.baseline(etas if offset is None else etas + offset)
    start = np.searchsorted(strata, np.arange(np.max(options.strata) + 2))
    share = float(events[0] @ options.weights)
    baseline = Baseline(times, start, options.strata_labels, options.ties, log_hazards, share)
    changes: dict[str, Any] = {"intercepts": np.zeros(len(etas)), "baseline": baseline}
    if isinstance(result, Fit):
        changes = {"intercept": 0.0, "baseline": baseline[0]}
    return replace(result, **changes)


def translated(result: Fitted, origin: Floats | None) -> Fitted:
    """The same model, for rows of [X, y] to which `origin` is added. Only the intercept changes."""
    if origin is None:
        return result
    x, y = np.split(origin, [result.model.n_features])
    name, coefs = ("intercept", "coef") if isinstance(result, Fit) else ("intercepts", "coefs")
    old, levels = getattr(result, name), getattr(result, coefs).reshape((-1, len(x))) @ x
    steps = y - np.reshape(levels, (-1, len(y)))
    return replace(result, **{name: old + steps.reshape(np.shape(old))})


def coefficients(targets: Sequence[Solutions], outputs: int, p: int) -> Any:
    """The coefficients as a CSR matrix of alphas x (targets * outputs * p)."""
    n_alphas = len(targets[0].summaries)
    shape = n_alphas, len(targets) * outputs * p
    if len(targets) == 1:
        values, indices, start = targets[0][:3]
        if outputs > 1:
            features = indices // outputs
            indices = (indices - features * outputs) * p + features
        coefs = sparse.csr_array((values, indices, start), shape)
        if coefs.nnz > shape[1] + 10_000 and not coefs.has_sorted_indices:
            return coefs.tocsc().tocsr()  # two transpositions sort in linear time
        coefs.sort_indices()
        return coefs
    counts = np.array([np.diff(each.start) for each in targets], np.intp)
    target, alpha = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), n_alphas)
    feature, output = np.divmod(np.concatenate([each.indices for each in targets]), outputs)
    values = np.concatenate([each.values for each in targets])
    return sparse.csr_array((values, (alpha, (target * outputs + output) * p + feature)), shape)
