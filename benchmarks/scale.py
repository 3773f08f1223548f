"""Time and added peak resident memory on large problems, on Linux. Prints Markdown.

Each row has a fresh process. Before each call, it hands its free memory back and resets its peak.
"""

import argparse
import ctypes
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

import riata

from .problems import dense_design, generate, sparse_design, with_long_indices

DENSE = {
    "F order": lambda X: X,
    "C order": np.ascontiguousarray,
    "strided": lambda X: X.repeat(2, axis=0)[::2],
    "float32 F": lambda X: X.astype(np.float32),
    "float32 C": lambda X: X.astype(np.float32, order="C"),
    "int8 C": lambda X: (16 * X).astype(np.int8, order="C"),
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "polars, columns apart": lambda X: pl.DataFrame([column.copy() for column in X.T]),
}
SPARSE = {
    "CSC": lambda X: X,
    "CSR": sparse.csr_array,
    "CSC int64": with_long_indices,
    "CSR int64": lambda X: with_long_indices(X.tocsr()),
}
CALLS = {
    "solve": lambda X, y, alpha, eps: riata.solve(X, y, alpha),
    "path": lambda X, y, alpha, eps: riata.path(X, y, eps=eps),
    "cross_validate": lambda X, y, alpha, eps: riata.cross_validate(X, y, eps=eps),
    "Lasso": lambda X, y, alpha, eps: riata.Lasso(alpha).fit(X, y),
    "LassoCV": lambda X, y, alpha, eps: riata.LassoCV(eps=eps).fit(X, y),
}


def tenfold(layouts, n, p):
    return [(layout, shape) for layout in layouts for shape in [(n, p), (10 * n, p), (n, 10 * p)]]


# The rows, the calls, the relevant columns, and the least alpha over the largest.
STUDIES = {
    "layouts": (
        [(layout, (2000, 40_000)) for layout in DENSE]
        + [(layout, (200_000, 500_000)) for layout in SPARSE],
        list(CALLS),
        30,
        0.1,
    ),
    "growth": (
        tenfold(["F order", "C order"], 1000, 10_000) + tenfold(["CSC", "CSR"], 100_000, 100_000),
        ["solve", "path", "cross_validate"],
        30,
        0.1,
    ),
    "huge": ([("CSC", (5_600_000, 10**7)), ("CSR", (5_600_000, 10**7))], ["solve"], 10_000, 0.001),
}


def resident(field):
    """In bytes: "VmRSS" now, or "VmHWM" at the peak."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(call, *arguments):
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = resident("VmRSS"), time.process_time()
    call(*arguments)
    return f"{time.process_time() - start:.3g} s, {(resident('VmHWM') - before) / 1e6:.0f} MB"


def stored_bytes(X):
    if sparse.issparse(X):
        return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    return np.asarray(X).nbytes


def row(layout, shape, calls, relevant, eps):
    X, y = generate(sparse_design if layout in SPARSE else dense_design, shape, (), relevant)
    entries, X = X.size, (DENSE | SPARSE)[layout](X)
    alpha = eps * riata.alpha_max(X, y)
    for name in calls:  # loads the code
        CALLS[name](np.eye(20), np.arange(20.0), 0.1, eps)
    costs = [measure(CALLS[name], X, y, alpha, eps) for name in calls]
    sizes = "{:,} x {:,}".format(*shape), f"{entries:,}", f"{stored_bytes(X) / 1e6:.0f} MB"
    return layout, *sizes, len(riata.solve(X, y, alpha).support), *costs


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.scale", description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("layouts", nargs="?", default="", help="a regular expression")
    args = parser.parse_args()
    cases, calls, *settings = STUDIES[args.study]
    print_row("layout", "shape", "entries", "X", "support", *calls)
    print_row(*["---"] * (5 + len(calls)))
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        for layout, shape in cases:
            if re.search(args.layouts, layout):
                print_row(*processes.submit(row, layout, shape, calls, *settings).result())


if __name__ == "__main__":
    main()
