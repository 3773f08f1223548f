"""Redraws docs/pictures from the examples that the gallery shows."""

import io
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).parent

for name in re.findall(r"pictures/(\w+)\.png", (DOCS / "gallery.md").read_text("utf-8")):
    runpy.run_path(str(DOCS / "examples" / f"{name}.py"))
    full_colour = io.BytesIO()
    plt.savefig(full_colour, dpi=90)
    plt.close()
    small = Image.open(full_colour).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    small.save(DOCS / "pictures" / f"{name}.png", optimize=True)
