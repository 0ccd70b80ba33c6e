project('approxnn', 'cpp',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2',
                    'unity=on', 'unity_size=32'])

cpp = meson.get_compiler('cpp')

# No contraction: a fused multiply-add rounds differently, and every device must give the same
# bits. The two flags after it change no value; they let loops with sqrt and selects vectorise.
add_project_arguments('-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math',
  '-fopenmp-simd', '-fvisibility=hidden', '-Wno-missing-field-initializers', language: 'cpp')

if cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')
  # GCC 12 sees overlapping copies in std::string where there are none.
  add_project_arguments('-Wno-restrict', language: 'cpp')
endif

if meson.is_subproject() and get_option('optimization') in ['0', 'g']
  # The parent's build type applies here too, and unoptimised kernels are of no use.
  add_project_arguments('-O2', language: 'cpp')
endif

includes = include_directories('include', 'src')
libraries = {}
missing = []
foreach name, package : {
  'spdlog': 'libspdlog-dev', 'nlohmann_json': 'nlohmann-json3-dev', 'eigen3': 'libeigen3-dev',
  'yaml-cpp': 'libyaml-cpp-dev', 'zlib': 'zlib1g-dev', 'libcrypto': 'libssl-dev',
  'CLI11': 'libcli11-dev', 'libzip': 'libzip-dev', 'libpng': 'libpng-dev', 'libjpeg': 'libjpeg-dev',
}
  libraries += {name: dependency(name, include_type: 'system', required: false)}
  missing += libraries[name].found() ? [] : ['@0@ (@1@)'.format(name, package)]
endforeach
if missing.length() > 0
  error('these libraries are missing (Debian\'s package in brackets): '
        + ', '.join(missing))
endif
spdlog = libraries['spdlog']
json = libraries['nlohmann_json']
dependencies = [spdlog, json, libraries['eigen3'], libraries['yaml-cpp'], libraries['zlib'],
                libraries['libcrypto'], dependency('threads')]
# Only src/io sees the headers of these.
codecs = [libraries['libzip'], libraries['libpng'], libraries['libjpeg']]

# A folder is compiled as one unit, which more than halves the time of a first build. One in which
# no run spends its time is cold, and is optimised less so that it compiles sooner.
hot = meson.is_subproject() ? ['unity=on', 'unity_size=32'] : []  # a parent's defaults replace ours
cold = hot + (get_option('optimization') in ['2', '3'] ? ['optimization=1'] : [])

# Each folder lists its files in `sources`, and adds to `parts` any library that needs flags of its
# own.
parts = []
foreach folder, options : {
  'core': hot, 'io': hot,
  'approx': hot, 'approx/arithmetic': hot, 'approx/analysis': cold, 'approx/import': cold,
  'approx/import/hardware': cold, 'approx/synthesis': cold,
  'backends': hot, 'ops': hot, 'selftest': cold,
  'optim': cold, 'layers': cold,
  'train': cold, 'train/data': hot, 'train/model_file': cold, 'train/run': cold,
  'study': cold, 'study/sweep': cold, 'study/search': cold, 'study/inspection': hot,
  'study/report': cold,
  'api': hot,
}
  sources = []
  subdir('src' / folder)
  parts += static_library(folder.underscorify(), sources, include_directories: includes, pic: true,
    dependencies: dependencies + (folder == 'io' ? codecs : []), override_options: options)
endforeach

foreach codec : codecs
  dependencies += codec.partial_dependency(link_args: true, links: true)
endforeach
internal_library = static_library('approxnn_internal', link_whole: parts, pic: true)
internal = declare_dependency(
  link_with: internal_library, include_directories: includes, dependencies: dependencies)

subdir('src/parallel')
subdir('src/cli')
version_flag = '-DAPPROXNN_VERSION="@0@"'.format(meson.project_version())
command = executable('approxnn', command_sources, dependencies: internal,
  link_with: [command_line_library, parallel_library], link_depends: mpi_module,
  cpp_args: version_flag, override_options: cold, install: true)

exports = meson.current_source_dir() / 'src/api/exports.map'
libapproxnn = shared_library('approxnn',
  link_whole: internal_library, dependencies: dependencies, version: meson.project_version(),
  link_args: cpp.get_supported_link_arguments('-Wl,--version-script=' + exports),
  link_depends: exports, install: true)
subdir('packaging')
data_folders = ['models', 'lut', 'studies']
foreach folder : data_folders
  install_subdir(folder, install_dir: data_dir)
endforeach
if get_option('python') != ''
  subdir('python')
endif

if meson.is_subproject()
  subdir_done()
endif
subdir('bench')
subdir('bench/gpu')
subdir('bench/integer')
subdir('examples')
subdir('tests')
