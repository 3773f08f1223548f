"""The dashboard's front page."""

from datetime import UTC, datetime
from html import escape
from pathlib import Path
from statistics import geometric_mean
from string import Template

from ..measures import duration

LIBRARIES = ("riata", "SciPy", "scikit-learn")


def times_of(benchmark, results):
    """The seconds of each library, or None where it failed or was not run."""
    if benchmark["name"] not in results.get_all_result_keys():
        return [None] * len(LIBRARIES)
    values = results.get_result_value(benchmark["name"], [[repr(name) for name in LIBRARIES]])
    return [value if value is not None and value > 0 else None for value in values]  # or NaN


def speed_up(times):
    return min(times[1:]) / times[0] if all(times) else None


def row(benchmark, times):
    task, data = map(escape, benchmark["pretty_name"].split(": "))
    # On a linear axis, SciPy's time would press riata's against zero.
    link = f'<a href="history/index.html#{escape(benchmark["name"])}?y-axis-scale=log">{task}</a>'
    ratio = speed_up(times)
    cells = [link, data, *(duration(seconds) if seconds else "failed" for seconds in times)]
    cells.append(f"{ratio:.1f}&times;" if ratio else "")
    start = '<tr class="lost">' if ratio and ratio < 1 else "<tr>"
    return start + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def summary(ratios):
    if not all(ratios):
        return "Some benchmarks failed."
    return (
        f"riata is <b>{geometric_mean(ratios):.1f} times as fast</b> as the faster of SciPy and "
        f"scikit-learn, in the geometric mean of {len(ratios)} workloads. "
        f"The worst is {min(ratios):.1f} times, and the best {max(ratios):.1f}."
    )


def front_page(benchmarks, results):
    benchmarks = sorted(benchmarks, key=lambda each: each["pretty_name"])
    times = [times_of(each, results) for each in benchmarks]
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        summary=summary([speed_up(each) for each in times]),
        rows="\n".join(map(row, benchmarks, times)),
        commit=results.commit_hash[:8],
        date=datetime.fromtimestamp(results.date / 1000, UTC).date(),
        machine=escape(results.params["cpu"]),
    )
