"""How many threads to use, and how BLAS is kept from adding its own."""

from __future__ import annotations

import functools
import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from riata._kernels.runner import Runner


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    asked = int(limit) if limit.isdecimal() else 0
    return min(cores, asked or cores, cpu_quota() or cores)


@functools.cache
def cpu_quota(root: str = "/") -> int | None:
    """The cores' worth of time that a container may use, rounded up, or None for no limit."""
    quotas = []
    for files in _quota_files(Path(root)):
        with suppress(OSError, ValueError):  # no such group, or a quota of "max"
            quota, period = map(int, " ".join(map(Path.read_text, files)).split())
            quotas.append(math.ceil(quota / period))
    return min((each for each in quotas if each > 0), default=None)


def _quota_files(root: Path) -> Iterator[list[Path]]:
    """Of this process's cgroups and their ancestors. A container may see only the topmost."""
    with suppress(OSError):
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            group, mount = Path(name.lstrip("/")), root / "sys/fs/cgroup"
            for each in (group, *group.parents):
                if not controllers:  # version 2
                    yield [mount / each / "cpu.max"]
                elif "cpu" in controllers.split(","):
                    folder = mount / controllers / each
                    yield [folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"]


@functools.cache
def _blas_libraries(per_thread: bool) -> list[Any]:
    """Those whose limit belongs to each thread, or those whose limit belongs to the process."""
    from threadpoolctl import ThreadpoolController

    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return [each for each in libraries if _limits_each_thread(each) == per_thread]


def _limits_each_thread(library: Any) -> bool:
    return library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"


def _make_serial(library: Any, count: int) -> int:
    """Lower the limit from `count` to 1, and return the limit that undoes this."""
    own = library.set_num_threads(1)
    # MKL returns 0 for a thread that followed the process's limit, as it then will again.
    return int(own) if library.internal_api == "mkl" else count


def _let_go() -> None:
    """threadpoolctl ignores every other thread's settings until the one that made some lets go."""
    import threadpoolctl

    threadpoolctl.OpenBLASController.clear_controlling_thread()


class ProcessLimit:
    """Holds libraries to one thread, from the first `acquire` to the last `release`.

    A limit that another thread holds with `threadpool_limits` prevails.
    """

    per_thread = False

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.saved: list[tuple[Any, int]] = []

    def acquire(self) -> None:
        with self.lock:
            if self.users == 0:
                self.saved = [
                    (library, _make_serial(library, count))
                    for library in _blas_libraries(self.per_thread)
                    if (count := library.get_num_threads()) != 1
                ]
                if self.saved:
                    _let_go()
            self.users += 1

    def release(self) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0 and self.saved:
                for library, count in self.saved:
                    library.set_num_threads(count)
                _let_go()

    def after_fork(self) -> None:
        """The threads that were fitting do not exist in the child."""
        self.lock = threading.Lock()
        if self.users:
            self.users = 1
            self.release()


class ThreadLimit(ProcessLimit, threading.local):
    """For MKL and builds with OpenMP, where each thread sets and restores its own limit."""

    per_thread = True


class SerialBlas:
    """A context that holds BLAS to one thread, since its sums depend on the count."""

    process, thread = ProcessLimit(), ThreadLimit()

    def __enter__(self) -> None:
        self.process.acquire()
        self.thread.acquire()

    def __exit__(self, *_: object) -> None:
        self.thread.release()
        self.process.release()


serial_blas = SerialBlas()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=serial_blas.process.after_fork)


class SerialBlasRunner(Runner):
    @staticmethod
    def prepare_thread() -> None:
        serial_blas.thread.acquire()  # the limit ends with the thread
