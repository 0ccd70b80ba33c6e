test_sources = files(
  'families_test.cpp',
  'multiplier_test.cpp',
  'quantization_test.cpp',
)
