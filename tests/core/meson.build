test_sources = files(
  'factors_test.cpp',
  'memory_pool_test.cpp',
  'random_test.cpp',
  'view_test.cpp',
)
