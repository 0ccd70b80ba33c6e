sources += files(
  'autograd.cpp',
  'factors.cpp',
  'lattice.cpp',
  'memory_pool.cpp',
  'message.cpp',
  'netlist.cpp',
  'product.cpp',
  'random.cpp',
  'strided_copy.cpp',
  'tensor.cpp',
  'usable_cores.cpp',
  'view.cpp',
)
