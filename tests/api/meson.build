test_sources = files('arrays_test.cpp', 'graph_test.cpp', 'model_test.cpp')
