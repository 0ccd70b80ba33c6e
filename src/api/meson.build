sources += files(
  'engine.cpp',
  'job.cpp',
  'kept_weight.cpp',
  'matrices.cpp',
  'model.cpp',
  'multiplier.cpp',
  'optimizer.cpp',
  'random.cpp',
  'tensor.cpp',
)
