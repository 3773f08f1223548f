"""Redraws docs/pictures/speed.png from the table of workloads in docs/performance.md."""

import re
from itertools import dropwhile, takewhile
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent
HEADER = ["workload", "riata", "fastest peer", "its time", "speed-up"]


def speed_ups(page):
    """(speed-up, workload, peer) for each row of the table that has a speed-up."""
    rows = ([cell.strip(" `*") for cell in line.split("|")[1:-1]] for line in page.splitlines())
    _, _, *table = takewhile(bool, dropwhile(lambda row: row != HEADER, rows))
    numbers = (re.search(r"[\d.]+", row[-1]) for row in table)
    return [(float(n[0]), row[0], row[2]) for n, row in zip(numbers, table, strict=True) if n]


results = sorted(speed_ups((DOCS / "performance.md").read_text("utf-8")))
ratios, workloads, _ = zip(*results, strict=True)

_, ax = plt.subplots(figsize=(7.5, 1 + 0.22 * len(results)), layout="constrained")
ax.barh(workloads, [ratio - 1 for ratio in ratios], left=1)
for height, (ratio, _, peer) in enumerate(results):
    ax.text(max(ratio, 1), height, f" {ratio:g} ({peer})", va="center", fontsize=8)
ax.axvline(1, color="black", linewidth=0.8)
ax.set(xscale="log", xlabel="times as fast as the fastest peer, at equal accuracy")
ax.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500], map(str, ticks))
ax.set_xlim(1 if ratios[0] >= 1 else 0.9 * ratios[0], 3 * ratios[-1])
ax.set_ylim(-0.7, len(results) - 0.3)
ax.minorticks_off()
ax.tick_params(axis="y", length=0, labelsize=9)
ax.spines[["left", "right", "top"]].set_visible(False)
plt.savefig(DOCS / "pictures" / "speed.png", dpi=90)
