test_sources = files(
  'explorer_test.cpp',
  'labels_test.cpp',
  'statistics_test.cpp',
  'study_test.cpp',
)
