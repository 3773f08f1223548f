"""What surrounds one call of the engine: its threads, BLAS's threads and the progress bar."""

from __future__ import annotations

import sys
import time
from typing import Any

from riata._design.moments import ColumnError
from riata._inputs.options import Options
from riata._kernels.runner import Runner
from riata._kernels.threads import SerialBlasRunner, serial_blas, usable_cores

THREADED_ENTRIES = 200_000  # of X, times the number of problems: below it, threads cost more
UNTHREADED_WORK = 2**15  # multiplications in X' X, which BLAS would not share among threads
MOST_THREADS = 1024
PROGRESS_DELAY = 2.0


class Session:
    """A context for the work of one call. It also words the engine's refusal of a column."""

    def __init__(self, options: Options, n_problems: int = 1) -> None:
        self.options, self.started = options, time.monotonic()
        self.bar: Any = None
        design = options.data.design
        large = design.entries * n_problems >= THREADED_ENTRIES
        work = design.n_rows * design.n_columns * (design.n_columns + n_problems)
        # An operator's products are the user's code, which keeps its threads.
        self.holds_blas = work > UNTHREADED_WORK and not design.calls_user_code
        n_threads = (options.n_threads or usable_cores()) if large else 1
        self.runner: Runner = SerialBlasRunner(min(n_threads, MOST_THREADS))

    def __enter__(self) -> Session:
        if self.holds_blas:
            serial_blas.__enter__()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self.holds_blas:
            serial_blas.__exit__()
        self.runner.close()
        if self.bar is not None:
            self.bar.close()
        if isinstance(error, ColumnError):
            raise self.options.data.column_error(error.args[0]) from None

    def report(self, done: float) -> None:
        """Show that this share of the work is done."""
        wanted = self.options.progress
        if self.bar is None:
            is_due = time.monotonic() - self.started > PROGRESS_DELAY if wanted is None else wanted
            if not is_due or sys.stderr is None or getattr(sys.stderr, "closed", False):
                return
            self.bar = _progress_bar(wanted)
        self.bar.update(done - self.bar.n)


class Opening(Session):
    """A session's threads, and the first `share` of its progress bar."""

    def __init__(self, whole: Session, share: float) -> None:
        self.whole, self.share, self.runner = whole, share, whole.runner

    def report(self, done: float) -> None:
        if self.share:
            self.whole.report(self.share * done)


def _progress_bar(wanted: bool | None) -> Any:
    from tqdm.auto import tqdm

    # tqdm's monitor is a thread that would outlive the fit, and it warns if it cannot start.
    unmonitored = type("Bar", (tqdm,), {"monitor_interval": 0})
    layout = "riata {percentage:3.0f}%|{bar}| {elapsed}"
    # None has tqdm keep quiet unless it writes to a terminal or a notebook.
    return unmonitored(total=1, miniters=0, bar_format=layout, disable=False if wanted else None)
