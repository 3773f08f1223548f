"""How riata is installed, and beside what."""

from importlib import metadata
from pathlib import Path

import pytest
from packaging.version import Version

import riata

SKLEARN = Version(metadata.version("scikit-learn")).release
needs_sklearn_1_9 = pytest.mark.skipif(SKLEARN < (1, 9), reason="compares with scikit-learn 1.9")


def wheel_files():
    """Of the wheel that riata was imported from, or None, as for an editable install."""
    for each in metadata.distributions(name="riata"):
        if Path(str(each.locate_file("riata/__init__.py"))) == Path(riata.__file__):
            # pip lists the bytecode that it compiled with no hash.
            return {str(file) for file in each.files if file.hash}
