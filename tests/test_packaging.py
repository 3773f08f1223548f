"""What a wheel installs and what the stubs declare, against the source tree."""

import re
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


def constructors(file):
    """Each class's parameters, as a name and whether it has a default, in a .pyx or .pyi file."""
    found = {}
    for name, body in re.findall(
        r"(?ms)^(?:cdef )?class (\w+)(.*?)(?=^\w|\Z)", file.read_text("utf-8")
    ):
        if match := re.search(r"(?s)def __init__\((.*?)\)(?::| ->)", body):
            text = match[1]
            while (flat := re.sub(r"\[[^][]*\]|\([^()]*\)", "", text)) != text:  # their commas
                text = flat
            parameters = [each for each in text.split(",") if each.strip()]
            found[name] = [
                (re.split("[:=]", each)[0].split()[-1], "=" in each) for each in parameters
            ]
    return found


@pytest.mark.parametrize("stub", sorted(sources("*.pyi")))
def test_a_stub_has_the_real_constructors(stub):
    """stubtest checks the rest, but a compiled `__init__` has no signature to show it."""
    declared, real = (constructors((SOURCE / stub).with_suffix(end)) for end in (".pyi", ".pyx"))
    assert declared == {name: real.get(name) for name in declared}
