# Only tests/fuzz/run links this, with Clang; other builds describe it for clang-tidy.
executable('parsers', 'parsers.cpp', dependencies: internal, link_args: '-fsanitize=fuzzer',
  build_by_default: false)
