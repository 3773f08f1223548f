"""What surrounds one call of the engine: its threads, BLAS's threads and the progress bar."""

from __future__ import annotations

import functools
import os
import sys
import threading
import time
from typing import Any

from riata._core.moments import ColumnError
from riata._core.runner import Runner
from riata._options import Options

THREADED_ENTRIES = 200_000  # of X, times the number of problems: below it, threads cost more
UNTHREADED_WORK = 2**15  # multiplications in X' X, which BLAS would not share among threads
MOST_THREADS = 1024
PROGRESS_DELAY = 2.0


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) > 0 else cores


@functools.cache
def _blas_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_blas_threads(counts: list[tuple[Any, int]]) -> None:
    from threadpoolctl import OpenBLASController

    for library, count in counts:
        library.set_num_threads(count)
    # threadpoolctl would ignore every other thread's settings until this one let go.
    OpenBLASController.clear_controlling_thread()


class SerialBlas:
    """Holds BLAS to one thread while any fit runs, since its sums depend on the count.

    The setting belongs to the process, so the last fit to end restores it. A limit that another
    thread holds with `threadpool_limits` prevails.
    """

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.saved: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.saved = [
                    (library, count)
                    for library in _blas_libraries()
                    if (count := library.get_num_threads()) != 1
                ]
                if self.saved:
                    _set_blas_threads([(library, 1) for library, _ in self.saved])
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0 and self.saved:
                _set_blas_threads(self.saved)

    def after_fork(self) -> None:
        """The threads that were fitting do not exist in the child."""
        self.lock = threading.Lock()
        if self.users:
            self.users = 1
            self.__exit__()


serial_blas = SerialBlas()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=serial_blas.after_fork)


class Session:
    """A context for the work of one call. It also words the engine's refusal of a column."""

    def __init__(self, options: Options, n_problems: int = 1) -> None:
        self.options, self.started = options, time.monotonic()
        self.bar: Any = None
        design = options.data.design
        large = design.entries * n_problems >= THREADED_ENTRIES
        work = design.n_rows * design.n_columns * (design.n_columns + n_problems)
        # An operator's products are the user's code, which keeps its threads.
        self.holds_blas = work > UNTHREADED_WORK and not options.data.is_operator
        n_threads = (options.n_threads or usable_cores()) if large else 1
        self.runner = Runner(min(n_threads, MOST_THREADS))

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
            if not (time.monotonic() - self.started > PROGRESS_DELAY if wanted is None else wanted):
                return
            from tqdm.auto import tqdm

            # None has tqdm keep quiet unless it writes to a terminal or a notebook.
            layout = "riata {percentage:3.0f}%|{bar}| {elapsed}"
            self.bar = tqdm(total=1, bar_format=layout, disable=False if wanted else None)
        self.bar.update(done - self.bar.n)
