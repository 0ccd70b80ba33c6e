test_sources = files('cpu_test.cpp')
