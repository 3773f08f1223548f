import shutil
from pathlib import Path

import pytest
from installed import build_and_import

HERE = Path(__file__).parent
SOURCE = HERE.parents[1] / "src"
PYPROJECT = '[project]\nname = "engine-probe"\nversion = "0"\n'
MESON = """
project('engine_probe', 'c', 'cython')
import('python').find_installation(pure: false).extension_module(
  'engine_probe',
  'engine_probe.pyx',
  cython_args: ['-I{source}', '-Xauto_pickle=False,cdivision=True,infer_types=True'],
  c_args: ['-I{source}/riata/_kernels'],
  install: true,
)
"""


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    """engine_probe.pyx, compiled against the .pxd files in src/, which no wheel holds.

    So the riata under test must have been built from this tree.
    """
    project = tmp_path_factory.mktemp("probe")
    shutil.copy(HERE / "engine_probe.pyx", project)
    (project / "pyproject.toml").write_text(PYPROJECT, "utf-8")
    (project / "meson.build").write_text(MESON.format(source=SOURCE.as_posix()), "utf-8")
    (module,) = build_and_import(project, "engine_probe")
    return module
