test_sources = files('placement_test.cpp')
