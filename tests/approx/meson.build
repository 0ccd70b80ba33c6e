test_sources = files(
  'families_test.cpp',
  'multiplier_test.cpp',
  'quantization_test.cpp',
  'round_trip_test.cpp',
  'wide_test.cpp',
)
