sources += files(
  'blif.cpp',
  'clocking.cpp',
  'design.cpp',
  'ghdl_repairs.cpp',
  'logic.cpp',
  'models.cpp',
  'simulated_model.cpp',
  'simulator.cpp',
  'verilog_source.cpp',
  'vhdl.cpp',
  'wiring.cpp',
  'yosys.cpp',
)
