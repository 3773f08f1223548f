"""How riata is installed, beside what, and how a test builds a module against it."""

import os
import subprocess
import sys
import sysconfig
import zipfile
from importlib import import_module, metadata
from pathlib import Path

import pytest
from packaging.version import Version

import riata

BUILD = "import mesonpy; mesonpy.build_wheel('.', {'setup-args': ['-Doptimization=0']})"
SKLEARN = Version(metadata.version("scikit-learn")).release
needs_sklearn_1_9 = pytest.mark.skipif(SKLEARN < (1, 9), reason="compares with scikit-learn 1.9")


def wheel_files():
    """Of the wheel that riata was imported from, or None, as for an editable install."""
    for each in metadata.distributions(name="riata"):
        if Path(str(each.locate_file("riata/__init__.py"))) == Path(riata.__file__):
            # pip lists the bytecode that it compiled with no hash.
            return {str(file) for file in each.files if file.hash}


def build_and_import(project, *names):
    """These modules, from the wheel of the meson-python project in this folder."""
    pytest.importorskip("mesonpy")
    pytest.importorskip("Cython")
    tools = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    subprocess.run(
        [sys.executable, "-c", BUILD], cwd=project, env=os.environ | {"PATH": tools}, check=True
    )
    with zipfile.ZipFile(next(project.glob("*.whl"))) as wheel:
        wheel.extractall(project / "site")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(project / "site")
        return [import_module(name) for name in names]
