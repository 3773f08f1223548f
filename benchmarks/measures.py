"""Measurements that asv does not make itself, for `track_` benchmarks to return."""

import timeit
import tracemalloc


def seconds(call, patience=0.03):
    """The best time of as many calls as fit in `patience` seconds, and of three at least."""
    times = []
    while len(times) < 3 or sum(times) < patience:
        times.append(timeit.timeit(call, number=1))
    return min(times)


def allocated(call):
    """The most bytes that Python and NumPy hold during the call, and did not hold before it.

    asv's `peakmem_` covers the whole process, so a copy made in `setup` would hide one made here.
    """
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def unit(name):
    """Labels the axis of a `track_` benchmark."""

    def label(benchmark):
        benchmark.unit = name
        return benchmark

    return label
