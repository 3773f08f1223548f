# clang-cl ignores GCC's code generation flags unless they have this prefix.
gcc_style = cc.get_id() == 'clang-cl' ? '/clang:' : ''

# kernels.c is built once per instruction set, and simd.pyx chooses among the builds at import.
instruction_sets = {'baseline': []}
simd_args = []
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  if host_machine.system() == 'windows' and cc.get_id() == 'gcc'
    avx2 += '-Wa,-muse-unaligned-vector-move'  # MinGW does not align the stack for AVX
  endif
  instruction_sets += {'avx2': avx2}
  if host_machine.system() != 'windows'
    instruction_sets += {'avx512': avx2 + ['-mavx512f', '-mavx512dq', '-mavx512vl']}
  endif
  simd_args += '-DRIATA_X86'
endif

kernels = []
foreach name, flags : instruction_sets
  kernels += static_library(
    'kernels_' + name,
    'kernels.c',
    c_args: flags + ['-DKERNELS=riata_' + name, gcc_style + '-ffp-contract=fast', '-Wno-psabi'],
    gnu_symbol_visibility: 'hidden',
  )
endforeach

numpy_include = run_command(py, '-P', '-c', 'import numpy; print(numpy.get_include())', check: true)
c_args = simd_args + [
  '-I' + numpy_include.stdout().strip(),
  '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
  gcc_style + '-fno-math-errno',
  gcc_style + '-fno-trapping-math',
  gcc_style + '-fwrapv',
]
c_args += cc.get_supported_arguments(
  '-Wno-discarded-qualifiers',
  '-Wno-incompatible-pointer-types-discards-qualifiers',
)
cython_args = [
  '-Xauto_pickle=False,binding=False,cdivision=True,infer_types=True',
  '-Xfreethreading_compatible=True',  # or importing riata would turn the GIL back on
  '-Xembedsignature=True,embedsignature.format=clinic',  # for stubtest to compare with the stubs
]

libm = cc.find_library('m', required: false)
