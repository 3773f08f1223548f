project('sparse-coding', ['c', 'cython'], default_options: ['buildtype=release'])

py = import('python').find_installation(pure: false)

# Cython finds riata/cython_api.pxd among the installed packages, and there is nothing to link.
py.extension_module('sparse_coding', 'sparse_coding.pyx', install: true)
