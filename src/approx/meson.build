sources += files(
  'families.cpp',
  'gate_arithmetic.cpp',
  'multiplier.cpp',
  'number_format.cpp',
  'table.cpp',
  'table_file.cpp',
  'unit.cpp',
  'unit_keys.cpp',
  'wide_product.cpp',
)
