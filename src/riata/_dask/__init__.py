"""Dask arrays and frames. Nothing imports this package until it is given one."""

# ruff: noqa: F401
from riata._dask.arguments import localise
from riata._dask.blocks import computed
from riata._dask.design import remote_data
from riata._dask.order import in_order
from riata._dask.predict import as_array, predict_lazily
from riata._dask.raw import encoded, learnt, numeric_frame
