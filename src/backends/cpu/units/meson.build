parts += static_library('units',
  'choice.cpp', 'cpu_unit.cpp', 'unit_layout.cpp', 'unit_product.cpp', 'unit_tile.cpp',
  include_directories: includes, pic: true, override_options: hot)

# One source, built for each width of vector. Some kernels run in a directed rounding mode.
unit_kernels = files('kernels.cpp')
unit_flags = cpp.get_id() == 'gcc' ? ['-funswitch-loops', '-frounding-math'] : ['-Wno-pass-failed']
unit_builds = {'Portable': [4, []]}
if host_machine.cpu_family() == 'x86_64'
  # With 32 registers there is room to interleave the long chains of neighbouring outputs.
  interleaving = cpp.get_id() == 'gcc' ? ['-fschedule-insns', '-fsched-pressure'] : []
  unit_builds += {'Avx2': [8, avx2_flags], 'Avx512': [16, avx512_flags + interleaving]}
endif
foreach name, build : unit_builds
  parts += static_library(name.to_lower() + '_units', unit_kernels,
    cpp_args: [unit_flags, build[1], '-DAPPROXNN_UNIT_LANES=@0@'.format(build[0]),
               '-DAPPROXNN_UNIT_KERNELS=k@0@Units'.format(name)],
    include_directories: includes, pic: true)
endforeach
