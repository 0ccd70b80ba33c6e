sources += files(
  'formats.cpp',
  'image_products.cpp',
  'images.cpp',
  'integer_tables.cpp',
  'primitives.cpp',
  'products.cpp',
  'selftest.cpp',
  'units.cpp',
  'wide.cpp',
)
