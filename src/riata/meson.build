install_subdir(
  '.',
  install_dir: py.get_install_dir() / 'riata',
  exclude_directories: ['__pycache__', '_core'],
  exclude_files: ['meson.build'],
  install_tag: 'python-runtime',
)

subdir('_core')
