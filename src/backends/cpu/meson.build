sources += files(
  'cpu_backend.cpp',
  'exact/product.cpp',
  'gemm/cpu_circuit.cpp',
  'gemm/image_codes.cpp',
  'gemm/integer_codes.cpp',
  'gemm/integer_factors.cpp',
  'gemm/integer_look_up.cpp',
  'gemm/integer_product.cpp',
  'gemm/mantissa_product.cpp',
  'gemm/spreading_convolution.cpp',
  'gemm/tiling.cpp',
  'kernels/portable/integer.cpp',
  'gemm/wide_product.cpp',
  'kernels/netlist.cpp',
  'kernels/portable/mantissa.cpp',
  'kernels/spreading.cpp',
  'thread_pool.cpp',
)

# Without unswitching, GCC leaves a loop scalar if it tests an option, as Adam's does.
parts += static_library('cell_loops', 'cell_loops.cpp', 'depthwise.cpp',
  include_directories: includes, pic: true, override_options: ['unity=off'],
  cpp_args: cpp.get_id() == 'gcc' ? ['-funswitch-loops'] : [])

# oneDNN ships no pkg-config file.
onednn = cpp.find_library('dnnl', has_headers: 'dnnl.hpp', required: get_option('onednn'))
if onednn.found()
  sources += files('exact/onednn.cpp', 'exact/onednn_bytes.cpp', 'exact/onednn_convolution.cpp')
  dependencies += [onednn, dependency('openmp')]
else
  sources += files('exact/eigen.cpp')
endif

avx2_flags = ['-mavx2', '-mfma']
if host_machine.cpu_family() == 'x86_64'
  avx512_flags = avx2_flags + ['-mavx512bw', '-mavx512dq', '-mavx512vl']
  if cpp.get_id() == 'gcc'
    # GCC's own intrinsics pass a deliberately undefined vector, and it then warns of that.
    avx512_flags += ['-Wno-uninitialized', '-Wno-maybe-uninitialized']
  endif
  vbmi_flags = avx512_flags + ['-mavx512vbmi']
  # Each has its file, its instruction set's flags, and any others.
  avx512_kernels = {
    'avx512_bw': [files('kernels/avx512/mantissa_bw.cpp'), avx512_flags, []],
    'avx512': [files('kernels/avx512/mantissa_vbmi.cpp'), vbmi_flags, []],
    'avx512_bf16': [files('kernels/avx512/mantissa_vbmi.cpp'), vbmi_flags + ['-mavx512bf16'],
                    ['-DAPPROXNN_BF16']],
    'netlist_avx512': [files('kernels/netlist.cpp'), avx512_flags, ['-DAPPROXNN_LANES=16']],
    'integer_avx512': [files('kernels/avx512/integer_vbmi.cpp'), vbmi_flags, []],
    'codes_avx512': [files('kernels/avx512/codes_vbmi.cpp'), vbmi_flags, []],
    'factors_avx512': [files('kernels/avx512/factors_vnni.cpp'), vbmi_flags + ['-mavx512vnni'], []],
  }
  foreach name, kernel : avx512_kernels + {
    'windows_avx512': [files('kernels/avx512/windows.cpp'), avx512_flags, []],
    'depthwise_avx512': [files('kernels/avx512/depthwise_vbmi.cpp'), vbmi_flags, []],
    'spreading_avx512': [files('kernels/spreading.cpp'), avx512_flags, ['-DAPPROXNN_LANES=16']],
    'spreading_avx2': [files('kernels/spreading.cpp'), avx2_flags, ['-DAPPROXNN_LANES=8']],
    'avx2': [files('kernels/avx2/mantissa.cpp'), avx2_flags, []],
    'codes_avx2': [files('kernels/avx2/codes.cpp'), avx2_flags, []],
    'factors_avx2': [files('kernels/avx2/factors.cpp'), avx2_flags, []],
    'netlist_avx2': [files('kernels/netlist.cpp'), avx2_flags, ['-DAPPROXNN_LANES=8']],
    'integer_avx2': [files('kernels/avx2/integer.cpp'), avx2_flags, []],
  }
    parts += static_library(name, kernel[0], cpp_args: [kernel[1], kernel[2]],
      include_directories: includes, pic: true)
  endforeach
elif host_machine.cpu_family() == 'aarch64'
  sources += files('kernels/neon/mantissa.cpp')
endif

subdir('units')
