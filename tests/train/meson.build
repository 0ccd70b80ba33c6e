test_sources = files('trainer_test.cpp')
