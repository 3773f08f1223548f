"""Turns a call on a Dask X into one that the solvers can take as it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from riata._cv.folds import Splitting
from riata._dask.blocks import Blocks
from riata._dask.design import RemoteDesign, remote_data
from riata._dask.folds import is_count
from riata._dask.precision import Precision
from riata._dask.raw import learnt
from riata._dask.tall import condense
from riata._engine.tasks import WAVE
from riata._inputs.data import BY_ROW, Data
from riata._inputs.options import Options, read_alphas
from riata._inputs.raw.survey import Recipe
from riata._inputs.response import read_targets

Call = tuple[Data, Any, dict[str, Any], Splitting | None]  # X, y, the options and the folds


def localise(
    X: Any,
    y: Any,
    options: dict[str, Any],
    splitting: Splitting | None,
    alphas: Any,
    eps: float | None,
    ratios: Sequence[float] = (),
    scoring: Any = None,
) -> Call:
    """Condense a tall least-squares problem. Leave any other X on the workers, and fetch y.

    `ratios` stand in for `l1_ratio`. Of the scorings, a covariance can give only the deviance.
    """
    recipe, options = Recipe.split(options)
    blocks = learnt(X, recipe)
    by_row = {"y": y} | {name: options[name] for name in BY_ROW if options.get(name) is not None}
    rest = {name: value for name, value in options.items() if name not in BY_ROW}
    checked = Options(blocks.probe(), **rest)
    grid = read_alphas(alphas, eps, checked)
    if checked.family.is_quadratic and "exposure" not in by_row and scoring in (None, "deviance"):
        precision = Precision(grid, ratios or [checked.l1_ratio], checked)
        found = condense(blocks, by_row, splitting, precision)
        if found is not None:
            data, y, weights, folds = found
            # The offset has been taken off y, but the model must still ask for one to predict.
            rest |= {"sample_weight": weights, "offset": 0 if "offset" in by_row else None}
            return data, y, rest, Splitting(folds, None, None)
    return _for_scanning(blocks, by_row, rest, splitting)


def _for_scanning(
    blocks: Blocks, by_row: dict[str, Any], rest: dict[str, Any], splitting: Splitting | None
) -> Call:
    data, given = remote_data(blocks, by_row | (splitting._asdict() if splitting else {}))
    data = data._replace(fetch=None)  # all that has rows is now in memory, and in order
    y, options = given["y"], rest | {name: given[name] for name in by_row if name != "y"}
    n_folds = 0
    if splitting is not None:
        splitting = Splitting(*(given[name] for name in Splitting._fields))
        n_folds = splitting.cv if is_count(splitting) else WAVE
    checked = Options(data, **options)
    targets = read_targets(y, checked)
    width = targets.width(checked)
    assert isinstance(data.design, RemoteDesign)
    data.design.reserve(len(targets.values) // width * (1 + n_folds), width)
    return data, y, options, splitting
