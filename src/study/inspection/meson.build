sources += files(
  'inspection.cpp',
  'operand_tap.cpp',
  'unit_counts.cpp',
)
