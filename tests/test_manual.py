"""Runs the manual's code. The blocks of a page share their variables, as for someone reading it."""

import re
import runpy
import tempfile
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.sparse.linalg import LinearOperator

import riata

matplotlib.use("agg")
DOCS = Path(__file__).parent.parent / "docs"
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in sorted(DOCS.glob("*.md")) if BLOCK.search(page.read_text("utf-8"))]
# .ci/run runs the quick start, and tests/api/test_backend.py the graphical lassos.
ELSEWHERE = "quickstart.py", "graphical_lasso.py"
EXAMPLES = sorted(file for file in DOCS.glob("examples/*.py") if not file.name.endswith(ELSEWHERE))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield
    pyplot.close("all")


def readers_own():
    """What a page that makes no data assumes the reader to have."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 8))
    y, next_y = X[:, :3].sum(axis=1) + rng.standard_normal((2, 60))
    data = {"X": X, "y": y, "next_y": next_y, "X_new": X[:3], "alpha": 0.1, "n": 60, "p": 8}
    coding = {"atoms": X.T, "signals": np.array([y, next_y])}
    operator = {"LinearOperator": LinearOperator, "forward": X.dot, "adjoint": X.T.dot}
    return {"riata": riata, "np": np, **data, **coding, **operator}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_runs_without_a_warning(page):
    text = page.read_text("utf-8")
    variables = {} if re.search("^import riata$", text, re.MULTILINE) else readers_own()
    for block in BLOCK.finditer(text):
        above = "\n" * text.count("\n", 0, block.start(1))  # so that an error gives the page's line
        exec(compile(above + block[1], str(page), "exec"), variables)


def test_the_readme_runs_on_a_file_with_text_and_gaps():
    rng = np.random.default_rng(0)
    columns = {"area": ["A", "B", "C"], "vehicle": ["car", "van", None], "age": [20, 50, None]}
    policies = pd.DataFrame({name: rng.choice(values, 300) for name, values in columns.items()})
    policies.assign(claims=rng.poisson(1 + (policies.area == "C"))).to_csv("policies.csv")
    variables = {}
    for block in BLOCK.findall((DOCS.parent / "README.md").read_text("utf-8")):
        exec(block, variables)
    assert "area=C" in variables["cv"].best.table().index


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.stem)
def test_an_example_runs_and_its_picture_is_in_the_gallery(example):
    runpy.run_path(str(example))
    is_shown = f"pictures/{example.stem}.png" in (DOCS / "gallery.md").read_text("utf-8")
    assert is_shown == bool(pyplot.get_fignums())


def test_the_example_of_a_loss_is_the_source():
    (block,) = re.findall(r"(?s)```cython\n(.*?)```", (DOCS / "source.md").read_text("utf-8"))
    source = (DOCS.parent / "src/riata/_families/gamma.pyx").read_text("utf-8")
    assert all(part.strip() in source for part in block.split("\n\n"))


def test_the_files_that_the_manual_names_exist():
    files = [
        file.as_posix() for top in ("src", "tests") for file in (DOCS.parent / top).rglob("*.p*")
    ]
    for page in ("source.md", "testing.md", "saving.md"):
        for name in re.findall(r"[\w/]+\.(?:pyx?|pxd)\b", (DOCS / page).read_text("utf-8")):
            assert any(file.endswith(f"/{name}") for file in files), (page, name)


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^::: riata\.(\w+)", (DOCS / "api.md").read_text("utf-8"), re.MULTILINE)
    assert {*riata.__all__, *riata._estimators.__all__} - {*listed} == set()
