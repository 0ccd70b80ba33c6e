sources += files(
  'candidates.cpp',
  'circuit_files.cpp',
  'costs.cpp',
  'energy.cpp',
  'operand_order.cpp',
  'output_folder.cpp',
  'prices.cpp',
  'records.cpp',
  'statistics.cpp',
  'workers.cpp',
)
subdir('external')
