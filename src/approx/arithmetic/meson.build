sources += files(
  'arithmetic.cpp',
  'calibration.cpp',
  'float_encoding.cpp',
  'integer_encoding.cpp',
  'passes.cpp',
  'ranges.cpp',
  'slopes.cpp',
)
