sources += files(
  'difference.cpp',
  'export.cpp',
  'heat_map.cpp',
  'metrics.cpp',
  'pairs.cpp',
  'unit_vectors.cpp',
  'vectors.cpp',
)
