sources += files(
  'external_inspection.cpp',
  'external_model.cpp',
  'external_search.cpp',
  'external_study.cpp',
)
