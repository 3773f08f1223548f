"""Dask arrays and frames. Nothing imports this package until it is given one."""

from riata._dask.arguments import localise
from riata._dask.blocks import computed, map_blocks
from riata._dask.design import remote_data
from riata._dask.order import in_order
from riata._dask.predict import as_array, predict_lazily

__all__ = [
    "as_array",
    "computed",
    "in_order",
    "localise",
    "map_blocks",
    "predict_lazily",
    "remote_data",
]
