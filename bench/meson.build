executable('products', 'products.cpp', dependencies: internal, build_by_default: false)
executable('units', 'units.cpp', dependencies: internal, build_by_default: false)
