sources += files(
  'blocks.cpp',
  'changes.cpp',
  'data_section.cpp',
  'layers_section.cpp',
  'model.cpp',
  'multiplier_section.cpp',
  'optimizer_section.cpp',
  'quantization_section.cpp',
)
