sources += files(
  'devices.cpp',
  'gates/gate_program.cpp',
  'gates/mapping.cpp',
  'host_backend.cpp',
  'reference/reference_backend.cpp',
  'reference/unit_sums.cpp',
  'reference/wide_sums.cpp',
)
subdir('cpu')
subdir('cuda')
