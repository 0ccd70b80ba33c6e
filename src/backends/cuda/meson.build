# nvcc compiles kernels.cu alone, as a custom target: Meson's CUDA language would hand it the host's
# warning and sanitizer flags, and would stop the build where it should only leave CUDA out.

cuda_host_sources = files(
  'blas.cpp',
  'cuda_backend.cpp',
  'device_scope.cpp',
  'factored_product.cpp',
  'launcher.cpp',
  'status.cpp',
  'stream.cpp',
  'wide_circuits.cpp',
)

nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
has_cuda = nvcc.found()

if has_cuda
  architectures = get_option('gpu_architectures')
  if architectures == ['release']
    architectures = ['75', '80', '86', '89', '90']
  elif architectures == ['native']
    architectures = []
    smi = find_program('nvidia-smi', required: false)
    if smi.found()
      gpus = run_command(smi, '--query-gpu=compute_cap', '--format=csv,noheader', check: false)
      foreach capability : gpus.returncode() == 0 ? gpus.stdout().replace('.', '').split() : []
        architectures += capability in architectures ? [] : [capability]
      endforeach
    endif
  endif

  # Machine code for each, and the oldest one's PTX, which the driver compiles for any other GPU
  # from that one on. With no GPU in sight there is only PTX, which is the quickest to build.
  oldest = architectures.length() > 0 ? architectures[0] : '75'
  targets = []
  foreach architecture : architectures
    oldest = architecture.to_int() < oldest.to_int() ? architecture : oldest
    targets += 'sm_' + architecture
  endforeach
  targets += 'compute_' + oldest

  # The four flags after -O2 keep float arithmetic to IEEE 754, as on the host.
  nvcc_command = [nvcc, '-std=c++20', '-O2',
    '--fmad=false', '--ftz=false', '--prec-div=true', '--prec-sqrt=true',
    '-ccbin', cpp.cmd_array()[-1], '-Xcompiler=-fPIC,-fvisibility=hidden',
    '-I' + meson.project_source_root() / 'src', '-I' + meson.project_source_root() / 'include',
    '-arch=compute_' + oldest]
  nvcc_command += get_option('werror') ? ['-Werror=all-warnings'] : []
  to_object = ['-code=' + ','.join(targets), '-c']

  trial = run_command(nvcc_command, to_object, '--verbose', files('toolkit_check.cu'),
    '-o', meson.project_build_root() / 'toolkit_check.o', check: false)

  # Toolkits from NVIDIA, Debian, conda-forge and PyPI differ in layout; nvcc knows its own.
  cuda_root = ''
  foreach line : trial.stderr().split('\n')
    if line.startswith('#$ INCLUDES="-I')
      cuda_root = import('fs').parent(line.split('"')[1].substring(2))
    endif
  endforeach
  cuda_library_dirs = cuda_root == '' ? [] : [cuda_root / 'lib64', cuda_root / 'lib']
  # Static, so that the program starts where there is no Toolkit and no driver.
  cudart = cpp.find_library('cudart_static', dirs: cuda_library_dirs, required: false)

  has_cuda = trial.returncode() == 0 and cudart.found()
  if not has_cuda
    problem = 'this CUDA Toolkit cannot build the project; meson-log.txt has what nvcc said'
    assert(not get_option('cuda').enabled(), problem)
    warning(problem)
  endif
endif

if has_cuda
  nvcc_command += ['-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@']
  sources += custom_target('cuda_kernels', command: [nvcc_command, to_object],
    input: 'kernels.cu', output: 'kernels.o', depfile: 'kernels.d')
  custom_target('cuda_ptx', command: [nvcc_command, '-ptx'],  # for .ci/cuda to inspect
    input: 'kernels.cu', output: 'kernels.ptx', depfile: 'kernels.ptx.d')
  cuda_includes = declare_dependency(
    compile_args: cuda_root == '' ? [] : ['-isystem' + cuda_root / 'include'])
  # Never relative, or a library in the working directory would be loaded.
  cublas_dir = cuda_root == '' ? '/usr/local/cuda/lib64' : cuda_root / 'lib'
  parts += static_library('approxnn_cuda', cuda_host_sources,
    include_directories: includes, dependencies: [spdlog, cuda_includes], pic: true,
    cpp_args: ['-DAPPROXNN_CUDA_OLDEST=' + oldest,
               '-DAPPROXNN_CUDA_LIBRARY_DIR="@0@"'.format(cublas_dir)])
  dependencies += [cudart, dependency('dl'), cpp.find_library('rt')]
else
  sources += files('cuda_absent.cpp')
endif
summary('CUDA', has_cuda ? ' '.join(targets) : 'no')
