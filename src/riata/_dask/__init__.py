"""Dask arrays and frames. Nothing imports this package until it is given one."""
