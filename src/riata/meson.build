# meson excludes by exact path, so each subpackage's bytecode has to be named.
find_caches = 'import glob, sys; print(*glob.glob("*/__pycache__", root_dir=sys.argv[1]))'
caches = run_command(py, '-c', find_caches, meson.current_source_dir(), check: true).stdout().split()

install_subdir(
  '.',
  install_dir: py.get_install_dir() / 'riata',
  exclude_directories: ['__pycache__', '_core'] + caches,
  exclude_files: ['cython_api.pyx', 'meson.build'],
  install_tag: 'python-runtime',
)

subdir('_core')

py.extension_module(
  'cython_api',
  'cython_api.pyx',
  c_args: c_args,
  cython_args: cython_args,
  include_directories: '_core',
  install: true,
  subdir: 'riata',
)
