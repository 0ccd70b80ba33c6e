test_sources = files('cpu_test.cpp', 'netlist_test.cpp', 'units_test.cpp')

# The units' kernels with the lanes of AVX-512, in instructions that every processor has.
test_parts += static_library('sixteen_lane_units', unit_kernels,
  cpp_args: [unit_flags, '-DAPPROXNN_UNIT_LANES=16', '-DAPPROXNN_UNIT_KERNELS=kSixteenLaneUnits',
             '-Wno-psabi', '-fno-sanitize=all'],
  include_directories: includes, override_options: cold, build_by_default: false)

# The AVX-512 kernels once more, against stand_in/ and under other names, for processors without it.
if host_machine.cpu_family() == 'x86_64'
  renamed = ['-DkAvx512=kAvx512OnStandIn', '-DkAvx512Bw=kAvx512BwOnStandIn',
             '-DkAvx512Bf16=kAvx512Bf16OnStandIn', '-DkIntegerAvx512=kIntegerAvx512OnStandIn',
             '-DkIntegersAvx512=kIntegersAvx512OnStandIn',
             '-DkFactorsAvx512=kFactorsAvx512OnStandIn',
             '-DkNetlistAvx512=kNetlistAvx512OnStandIn',
             '-Ddot_product_rounds_in_turn=stand_in_rounds_in_turn']
  foreach name, kernel : avx512_kernels
    test_parts += static_library(name + '_on_stand_in', kernel[0],
      cpp_args: [avx2_flags, kernel[2], renamed, '-Wno-psabi', '-fno-sanitize=all'],
      include_directories: [includes, include_directories('stand_in')], override_options: cold,
      build_by_default: false)
  endforeach
endif
