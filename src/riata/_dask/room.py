"""Refuses a fit that would not fit in the client's memory."""

from __future__ import annotations

import dask
from dask.utils import format_bytes, parse_bytes

from riata._engine.tasks import WAVE

SETTING = "riata.client-memory"
# Numbers that one output of one problem keeps: residuals or scores for a block of alphas, their
# copies on the way to the workers, and the last two scans.
PER_ROW, PER_FEATURE = 40, 32


def require_vectors(n_rows: int, n_columns: int, n_problems: int = 1, outputs: int = 1) -> int:
    """Check and return the bytes that a fit by scans needs, besides its working set."""
    size = 8 * min(n_problems, WAVE) * outputs * (PER_ROW * n_rows + PER_FEATURE * n_columns)
    advice = "fit a sample of the rows, or use the squared loss on few features"
    require(size, f"the residuals of {n_rows:,} rows and {n_columns:,} scores", advice)
    return size


def require(size: float, purpose: str, advice: str) -> None:
    from distributed.system import memory_limit  # slow to import, and predictions never need it

    limit = parse_bytes(dask.config.get(SETTING, None) or memory_limit())
    if size > limit:
        raise MemoryError(
            f"this fit needs about {format_bytes(int(size))} on the client for {purpose}, but the "
            f"client has {format_bytes(limit)} (Dask's setting {SETTING!r}): {advice}"
        )
