test_sources = files('cpu_test.cpp', 'netlist_test.cpp')

# The AVX-512 kernels once more, against stand_in/ and under other names, for processors without it.
if host_machine.cpu_family() == 'x86_64'
  renamed = ['-DkAvx512=kAvx512OnStandIn', '-DkAvx512Bw=kAvx512BwOnStandIn',
             '-DkAvx512Bf16=kAvx512Bf16OnStandIn', '-DkIntegerAvx512=kIntegerAvx512OnStandIn',
             '-DkNetlistAvx512=kNetlistAvx512OnStandIn',
             '-Ddot_product_rounds_in_turn=stand_in_rounds_in_turn']
  foreach name, kernel : avx512_kernels
    test_parts += static_library(name + '_on_stand_in', kernel[0],
      cpp_args: [avx2_flags, kernel[2], renamed, '-Wno-psabi', '-fno-sanitize=all'],
      include_directories: [includes, include_directories('stand_in')], override_options: cold,
      build_by_default: false)
  endforeach
endif
