"""What a wheel installs, against the source tree."""

from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest
from installed import wheel_files

SOURCE = Path(__file__).parent.parent / "src"


def sources(pattern):
    return {file.relative_to(SOURCE).as_posix() for file in SOURCE.rglob(pattern)}


@pytest.mark.skipif(not (SOURCE.is_dir() and wheel_files()), reason="needs a wheel and its source")
def test_the_wheel_has_what_users_need_and_nothing_else():
    files = wheel_files()
    compiled = {name.replace(".pyx", EXTENSION_SUFFIXES[0]) for name in sources("*.pyx")}
    interface = {"riata/py.typed", "riata/cython_api.pxd", *sources("*.pyi")}
    package = {name for name in files if ".dist-info/" not in name}
    assert package == sources("*.py") | compiled | interface
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in files)
