test_sources = files(
  'autograd_test.cpp',
  'convolution_test.cpp',
  'memory_pool_test.cpp',
  'random_test.cpp',
  'view_test.cpp',
)
