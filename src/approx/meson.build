sources += files(
  'families.cpp',
  'multiplier.cpp',
  'number_format.cpp',
  'table.cpp',
  'table_file.cpp',
)
