# shellcheck shell=bash
# What the scripts share. Messages go to standard error, so that standard output is the program's alone.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=${SMLEASE_BUILD_DIR:-$root/build}

say() { echo "smlease: $*" >&2; }

probe() {
  local name=${1#*:}
  case $1 in
    command:*) command -v "$name" ;;
    header:*) printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$name" | "${CXX:-c++}" -E -x c++ - ;;
    module:*) python3 -c "import $name" ;;
    file:*) [[ -e $name ]] ;;
  esac &>/dev/null
}

# Prints the packages with the given need that this machine lacks.
missing_packages() {
  local package need test
  while read -r package need test; do
    if [[ $package != "#"* && $need == "$1" ]] && ! probe "$test"; then echo "$package"; fi
  done <"$root/scripts/packages.txt"
}

apt_install() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Acquire::Retries=0 -o DPkg::Lock::Timeout=120)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  say "installing $*"
  # One unreachable source fails the update, and need not fail the installation.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-install-recommends --no-remove "$@" >&2
}

require_packages() {
  local packages
  mapfile -t packages < <(missing_packages "$1")
  ((${#packages[@]} == 0)) || apt_install "${packages[@]}" || {
    say "could not install what is needed: ${packages[*]}"
    exit 1
  }
}

# A failure is remembered, so that a machine without a network does not try again on every run.
try_packages() {
  local packages unavailable=$build/unavailable-$1-packages
  mapfile -t packages < <(missing_packages "$1")
  if ((${#packages[@]} == 0)) || grep -qsxF "${packages[*]}" "$unavailable"; then return; fi
  apt_install "${packages[@]}" || {
    say "going on without ${packages[*]}; delete $unavailable to try again"
    mkdir -p "$build"
    echo "${packages[*]}" >"$unavailable"
  }
}

# Installs what is missing and configures the build, unless it has been. Arguments go to CMake.
configure() {
  require_packages build
  try_packages optional
  local options=("$@")
  if [[ ! -e $build/CMakeCache.txt ]]; then
    options+=(-G Ninja)
    if probe command:ccache; then options+=(-DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER=ccache); fi
  fi
  if ((${#options[@]} > 0)) || [[ ! -e $build/compile_commands.json ]]; then
    cmake -S "$root" -B "$build" "${options[@]}" >&2
  fi
}

compile() { cmake --build "$build" --parallel "$(nproc)" "$@" >&2; }
