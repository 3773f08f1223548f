"""Builds the dashboard: a table of the headline set at HEAD, over asv's graphs of its history.

Any arguments go to `asv run`.
"""

import subprocess
import sys
from pathlib import Path

from asv.benchmarks import Benchmarks
from asv.config import Config
from asv.results import iter_results
from asv.util import load_json, write_json

from .page import front_page


def asv(*arguments, check=True):
    return subprocess.run([sys.executable, "-m", "asv", *arguments], check=check).returncode


def latest_results(conf):
    """Those of HEAD, from the machine and environment that measured it last."""
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    runs = [run for run in iter_results(conf.results_dir) if run.commit_hash == head]
    if not runs:
        sys.exit("HEAD has not been measured, so there is no table to show.")
    return max(runs, key=lambda run: max(run.started_at.values(), default=0))


def list_headline_first(graphs):
    """asv would list every benchmark by name, with an empty box for each that was never run."""
    index = load_json(graphs / "index.json")
    measured = {file.stem for file in graphs.glob("graphs/summary/*.json")}
    shown = [each for each in index["benchmarks"].values() if each["name"] in measured]
    shown.sort(key=lambda each: ("pretty_name" not in each, each.get("pretty_name", "")))
    index["benchmarks"] = {each["name"]: each for each in shown}
    write_json(graphs / "index.json", index, compact=True)


def main():
    conf = Config.load()
    graphs = Path(conf.html_dir)
    if not Path.home().joinpath(".asv-machine.json").exists():
        asv("machine", "--yes")
    # A benchmark that fails is shown as such, so the status is kept for the end.
    status = asv("run", "--bench", r"^headline\.", "--show-stderr", *sys.argv[1:], check=False)
    results = latest_results(conf)
    asv("publish")
    list_headline_first(graphs)
    headline = [
        each for name, each in Benchmarks.load(conf).items() if name.startswith("headline.")
    ]
    page = graphs.with_name("index.html")
    page.write_text(front_page(headline, results), "utf-8")
    print(f"The dashboard is {page}. To serve it with its graphs:")
    print(f"python -m http.server --bind 127.0.0.1 --directory {page.parent}")
    return status


sys.exit(main())
