# The CUDA back end's sources once more, against stand_in/ in place of the Toolkit. The renamed
# symbols let this copy live beside the real one, and no other program links it.
stand_in_args = [
  '-Dgpu=gpu_on_stand_in',
  '-Dmake_cuda_backend=make_stand_in_backend',
  '-Dlist_cuda_devices=list_stand_in_devices',
  '-DAPPROXNN_CUDA_OLDEST=75',
  '-DAPPROXNN_CUDA_LIBRARY_DIR="."',
  '-Wno-unknown-pragmas',
]
stand_in_includes = include_directories('stand_in')

stand_in = static_library('cuda_on_stand_in',
  cuda_host_sources,
  'kernels_on_host.cpp',
  'stand_in/blocks.cpp',
  'stand_in/cublas.cpp',
  'stand_in/launches.cpp',
  'stand_in/runtime.cpp',
  include_directories: [includes, stand_in_includes], dependencies: spdlog,
  cpp_args: stand_in_args, build_by_default: false)

test_parts += static_library('cuda_tests',
  'backend_test.cpp',
  'stand_in_test.cpp',
  'training_test.cpp',
  include_directories: [includes, test_includes, stand_in_includes],
  dependencies: [dependencies, doctest], link_whole: stand_in,
  cpp_args: [stand_in_args, test_args], override_options: quickly,
  build_by_default: false)
