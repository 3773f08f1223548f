"""The architecture of docs/source.md, held by reading the source. Nothing is imported."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1] / "src"
# From the top down. The files beside these folders are the package's front, above them all.
LAYERS = [
    "_estimators",
    "_api",
    "_dask",
    "_cv",
    "_solvers",
    "_results",
    "_inputs",
    "_engine",
    "_families",
    "_penalties",
    "_design",
    "_kernels",
]
MOST_MODULES = 16  # in one folder

# Python's parser cannot read Cython. These match at any indentation, so they find deferred and
# type-only imports too.
FROM = re.compile(r"^ *from +([\w.]+) +c?import +(\([^)]*\)|.*)", re.MULTILINE)
PLAIN = re.compile(r"(?:^ *c?import +|import_module\(f?[\"'])(riata[\w.]*)", re.MULTILINE)


def module_of(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


FILES = sorted(f for f in ROOT.glob("riata/**/*") if f.suffix in (".py", ".pyx", ".pxd", ".pyi"))
MODULES = set(map(module_of, FILES))


def imported(text):
    found = set(PLAIN.findall(text))
    for source, names in FROM.findall(text):
        assert not source.startswith("."), "imports are absolute"
        for name in re.findall(r"(\w+|\*)(?: +as +\w+)?", re.sub("#.*", "", names)):
            found.add(f"{source}.{name}" if f"{source}.{name}" in MODULES else source)
    return found & MODULES


IMPORTS = defaultdict(set)
for file in FILES:
    IMPORTS[module_of(file)] |= imported(file.read_text("utf-8")) - {module_of(file)}


def depth(module):
    folder = [*module.split("."), ""][1]
    return LAYERS.index(folder) if folder in LAYERS else -1


def test_every_form_of_import_is_seen():
    text = """
        from riata._cv import folds as f, trials  # scoring
        from riata._kernels.memory cimport (
            anything,
        )
        cimport riata._kernels.blas
    """
    names = "_cv.folds", "_cv.trials", "_kernels.memory", "_kernels.blas"
    assert imported(text) == {f"riata.{name}" for name in names}


def test_every_folder_is_a_layer():
    assert {file.parent.name for file in ROOT.glob("riata/*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_go_only_down(layer):
    own = [module for module in IMPORTS if depth(module) == LAYERS.index(layer)]
    assert [(a, b) for a in own for b in sorted(IMPORTS[a]) if depth(b) < depth(a)] == []


def test_no_modules_form_a_cycle():
    graphlib.TopologicalSorter(IMPORTS).prepare()


def test_dask_is_entered_at_one_place():
    outside = [module for module in IMPORTS if depth(module) != LAYERS.index("_dask")]
    entries = [a for a in outside if LAYERS.index("_dask") in map(depth, IMPORTS[a])]
    assert entries == ["riata._api.lazy"]


def test_folders_are_small():
    folders = defaultdict(set)
    for file in FILES:
        if file.stem != "__init__":
            folders[file.parent].add(file.stem)
    assert [folder.name for folder in folders if len(folders[folder]) > MOST_MODULES] == []
