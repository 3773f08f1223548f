"""Measurements that asv does not make itself, for `track_` benchmarks to return.

No name here may start with `time_` or `track_`, or asv would take it for a benchmark.
"""

import timeit
import tracemalloc

from threadpoolctl import threadpool_limits


def seconds(call, patience):
    """The best time of as many calls as fit in `patience` seconds, and of two at least."""
    times = []
    while len(times) < 2 or sum(times) < patience:
        times.append(timeit.timeit(call, number=1))
    return min(times)


def ratio_of_times(first, second):
    """On one thread. The calls take turns, so that a busy spell slows both."""
    with threadpool_limits(1):
        rounds = [(seconds(first, 0.01), seconds(second, 0.01)) for _ in range(3)]
    first_times, second_times = zip(*rounds, strict=True)
    return min(first_times) / min(second_times)


def allocated(call):
    """The most bytes that Python, NumPy and the engine add during the call.

    asv's `peakmem_` covers the whole process, so a copy made in `setup` would hide one made here.
    """
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def unit(name):
    """Labels the axis of a `track_` benchmark."""

    def label(benchmark):
        benchmark.unit = name
        return benchmark

    return label
