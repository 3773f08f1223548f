project(
  'riata',
  ['c', 'cython'],
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.4.0',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)

subdir('src/riata')
