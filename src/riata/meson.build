# meson excludes by exact path, so each subpackage's bytecode is named.
excluded = ['__pycache__', '_core']
foreach package : ['_cv', '_dask', '_estimators', '_forms', '_ridge', '_routes', '_stochastic', '_subset']
  excluded += package / '__pycache__'
endforeach

install_subdir(
  '.',
  install_dir: py.get_install_dir() / 'riata',
  exclude_directories: excluded,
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
