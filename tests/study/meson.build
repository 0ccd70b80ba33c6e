test_sources = files('study_test.cpp')
