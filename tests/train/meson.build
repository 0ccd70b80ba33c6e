test_sources = files('resume_test.cpp', 'trainer_test.cpp')
