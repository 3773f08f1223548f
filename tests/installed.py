"""How riata is installed."""

from importlib import metadata
from pathlib import Path

import riata


def wheel_files():
    """Of the wheel that riata was imported from, or None, as for an editable install."""
    for each in metadata.distributions(name="riata"):
        if Path(str(each.locate_file("riata/__init__.py"))) == Path(riata.__file__):
            # pip lists the bytecode that it compiled with no hash.
            return {str(file) for file in each.files if file.hash}
