project(
  'riata',
  ['c', 'cython'],
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.4.0',
  default_options: ['buildtype=release', 'c_std=c11'],
)

cc = meson.get_compiler('c')
if cc.get_id() == 'msvc'
  error(
    'riata uses the vector extensions of GCC and Clang, which MSVC lacks.',
    'Install Clang and set CC=clang-cl: see docs/installation.md.',
  )
endif

py = import('python').find_installation(pure: false)

subdir('src/riata')
