subdir('_kernels')

# The tree itself lists the modules, so that a new loss, penalty or storage needs no entry here.
find = 'import pathlib, sys; r = pathlib.Path(sys.argv[1]); print(*sorted(f.relative_to(r).as_posix() for f in r.rglob("*.p*")))'
fs = import('fs')

foreach file : run_command(py, '-P', '-c', find, meson.current_source_dir(), check: true).stdout().split()
  folder = 'riata' / fs.parent(file)
  if file.endswith('.pyx')
    py.extension_module(
      fs.stem(file),
      file,
      c_args: c_args,
      cython_args: cython_args,
      include_directories: '_kernels',
      link_with: fs.stem(file) == 'simd' ? kernels : [],
      dependencies: libm,
      install: true,
      subdir: folder,
    )
  elif file.endswith('.py') or file.endswith('.pyi') or file == 'cython_api.pxd'
    py.install_sources(file, subdir: folder)
  endif
endforeach
py.install_sources('py.typed', subdir: 'riata')
