sources += files(
  'comparison.cpp',
  'outcome.cpp',
  'plan.cpp',
  'study.cpp',
  'study_file.cpp',
  'summary.cpp',
  'sweep.cpp',
  'unit_variants.cpp',
)
