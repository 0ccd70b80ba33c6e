# shellcheck shell=bash
# Set-up that ./run, ./check and CI share. Everything here prints to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Installs those of the Debian packages that are missing; fails if it can't. An active conda
# environment made from environment.yml brings its own, and so does a system without apt.
install_packages() {
  if [[ -d ${CONDA_PREFIX:-/nowhere}/include/yaml-cpp ]] || ! command -v apt-get >/dev/null; then
    return 0
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Missing, and there is no sudo to install them with: ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing with ${as_root[*]:+sudo }apt: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2 || true # one dead mirror shouldn't stop the rest
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null || return 1
  # An existing build has yet to find any new library.
  [[ ! -f $root/build/build.ninja || ${missing[*]} != *-dev* ]] ||
    touch "$root/build/meson-private/coredata.dat"
}

install_build_packages() {
  install_packages g++ meson ninja-build pkg-config libeigen3-dev libdnnl-dev libyaml-cpp-dev \
    libspdlog-dev libcli11-dev nlohmann-json3-dev zlib1g-dev libssl-dev libzip-dev libpng-dev \
    libjpeg-dev "$@" ||
    echo "Trying the build anyway. Without root, use environment.yml: see the README." >&2
}

has_fashion_mnist() {
  local folder
  for folder in "${APPROXNN_DATA:-/nowhere}"/{fashion-mnist,FashionMNIST/raw} \
    /usr/share/datasets/fashion-mnist; do
    [[ ! -d $folder ]] || return 0
  done
  return 1
}

# Succeeds if the data set is there afterwards.
install_fashion_mnist() {
  has_fashion_mnist || { install_packages dataset-fashion-mnist && has_fashion_mnist; }
}

install_test_packages() {
  # Debian's doctest is found through CMake only.
  install_build_packages cmake doctest-dev python3-pytest python3-pytest-xdist python3-numpy \
    python3-pil iverilog yosys ghdl gnuplot-nox libopenmpi-dev openmpi-bin
  install_fashion_mnist || true # the tests that need it say that they were skipped
}

# The first on the PATH, or else the one that Debian's packages are for.
python_for_tests() {
  python3 -c 'import pytest, xdist, numpy' 2>/dev/null && echo python3 || echo /usr/bin/python3
}

# Builds the targets in build/. The lock lets several ./run start at once.
build() (
  exec >&2 </dev/null 9<"$root/meson.build"
  flock 9 || true
  [[ -f $root/build/build.ninja ]] || meson setup "$root/build" "$root"
  if ! ninja -C "$root/build" -n "$@" | grep -q 'no work to do'; then
    ninja -C "$root/build" -j "$(nproc)" "$@"
  fi
)
