sources += files(
  'arrivals.cpp',
  'loss_scaler.cpp',
  'predictor.cpp',
  'trainer.cpp',
)
