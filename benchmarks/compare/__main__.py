"""Races riata against the installed peers, on one thread at equal accuracy. Prints Markdown."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from ..measures import duration
from .worker import exact_answers
from .workloads import STANDARD, Workload

SKLEARN = ("sklearn", "sklearn_estimators", "lars")
PEERS = ("glmnet", "adelie", "celer", "skglm", *SKLEARN)
LABELS = dict.fromkeys(SKLEARN, "scikit-learn") | {"lars": "scikit-learn LARS", "scipy": "SciPy"}
ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


def find(peer, environments):
    """The first Python or Rscript that has this peer."""
    if peer == "glmnet":
        program, usual, probe = "Rscript", "Rscript", ["-e", "find.package('glmnet')"]
    else:
        module = "sklearn" if peer in SKLEARN else peer
        check = f"import importlib.util; assert importlib.util.find_spec({module!r})"
        program, usual, probe = "python", sys.executable, ["-c", check]
    for candidate in [*(Path(folder, "bin", program) for folder in environments), usual]:
        found = shutil.which(str(candidate))
        if found and subprocess.run([found, *probe], capture_output=True).returncode == 0:
            return found
    print(f"{peer} is not installed", file=sys.stderr)


def best_time(library, program, job, limit):
    """In seconds, or None if the library gave no answer that counts."""
    python = sys.executable if library == "glmnet" else program
    command = [python, "-m", f"{__package__}.worker"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | ONE_THREAD, process_group=0, **pipes) as worker:
        try:
            worker.communicate(json.dumps(job | {"library": library, "rscript": program}), limit)
        except subprocess.TimeoutExpired:
            print(f"{job['workload']}: {library} ran out of time", file=sys.stderr)
        finally:
            if worker.poll() is None:
                os.killpg(worker.pid, signal.SIGKILL)  # with its R process
        output, _ = worker.communicate()
    if worker.returncode > 0:
        sys.exit(f"{job['workload']}: {library} failed")
    return min(map(float, output.split()), default=None)


def describe(workload, data):
    """The job that workers get, with the answers against which they are checked."""
    return {"workload": workload, "data": data} | exact_answers(Workload.load(workload, data))


def row(job, peers, limit):
    ours = best_time("riata", sys.executable, job, limit)
    if ours is None:
        sys.exit(f"{job['workload']}: riata gave no answer that counts")
    times = {peer: best_time(peer, program, job, limit) for peer, program in peers.items()}
    times = {LABELS.get(peer, peer): seconds for peer, seconds in times.items() if seconds}
    print(*(f"{peer} {duration(times[peer])}" for peer in times), sep=", ", file=sys.stderr)
    if not times:
        return job["workload"], duration(ours), "none", "", ""
    best = min(times, key=times.get)
    return job["workload"], duration(ours), best, duration(times[best]), f"{times[best] / ours:.1f}"


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.compare", description=__doc__)
    add = parser.add_argument
    add(
        "workloads",
        nargs="*",
        metavar="DATA/MODEL/TASK/DEPTH[/rows]",
        help="such as wide/lasso/cv/0.01",
    )
    add("--data", metavar="DIR", help="a folder of data sets, as NAME.npz")
    add("--env", metavar="DIR", action="append", default=[], help="an environment that has peers")
    add(
        "--peers",
        nargs="+",
        choices=[*PEERS, "scipy"],
        default=PEERS,
        help="by default, all but SciPy",
    )
    add("--limit", type=float, default=600, help="seconds that a library gets for a workload")
    args = parser.parse_args()
    files = sorted(Path(args.data).glob("*.npz")) if args.data else []
    workloads = args.workloads or STANDARD + [f"{file.stem}/lasso/path/0.01" for file in files]
    peers = {peer: program for peer in args.peers if (program := find(peer, args.env))}
    print("| workload | riata | fastest peer | its time | speed-up |")
    print("| --- | ---: | --- | ---: | ---: |")
    for workload in workloads:
        print(
            "|", " | ".join(row(describe(workload, args.data), peers, args.limit)), "|", flush=True
        )


main()
