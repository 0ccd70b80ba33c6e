sources += files(
  'cell_library.cpp',
  'estimate.cpp',
  'liberty_syntax.cpp',
  'mapping.cpp',
  'operands.cpp',
  'synthesizer.cpp',
  'verilog.cpp',
)
