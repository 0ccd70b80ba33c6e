test_sources = files('encoding_test.cpp', 'resume_test.cpp', 'trainer_test.cpp')
