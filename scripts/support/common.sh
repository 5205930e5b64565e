# shellcheck shell=bash
# What the scripts share. Messages go to standard error, so that standard output is the program's alone.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=${SMLEASE_BUILD_DIR:-$root/build}
# With paths relative to the checkout, the wheel that the tests build shares ccache's objects with this build.
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root}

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
  say "installing $*"
  apt_get_install "$@"
}

apt_get_install() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Acquire::Retries=0 -o DPkg::Lock::Timeout=120)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  # One unreachable source fails the update, and need not fail the installation.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-install-recommends --no-remove "$@" >/dev/null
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

# Unpacks the missing packages with the need $1, and what they lack, into $build/$1. Installing them would start their
# daemons. A failure leaves the folder empty, which keeps it from being tried again.
unpack_packages() {
  local packages archive folder=$build/$1
  mapfile -t packages < <(missing_packages "$1")
  if ((${#packages[@]} == 0)) || [[ -d $folder ]]; then return; fi
  say "unpacking ${packages[*]} into $folder"
  mkdir -p "$folder/archives/partial"
  if apt_get_install --download-only -o "Dir::Cache::archives=$folder/archives" "${packages[@]}"; then
    for archive in "$folder"/archives/*.deb; do dpkg-deb --extract "$archive" "$folder"; done
  else
    say "going on without ${packages[*]}; delete $folder to try again"
  fi
  rm -r "$folder/archives"
}

# Makes $build/$1 a virtual environment with the packages of scripts/support/$2, unless it is one.
python_environment() {
  local folder=$build/$1 requirements=$root/scripts/support/$2
  cmp -s "$requirements" "$folder/$2" && return
  say "installing Python packages into $folder"
  python3 -m venv "$folder" &&
    "$folder/bin/pip" install --quiet --disable-pip-version-check -r "$requirements" &&
    cp "$requirements" "$folder"
}

# Installs what is missing and configures the build, unless it has been. Arguments go to CMake.
configure() {
  require_packages build
  try_packages optional
  local options
  read -ra options <<<"${SMLEASE_CMAKE_OPTIONS-}"
  options+=("$@")
  if [[ ! -e $build/CMakeCache.txt ]]; then
    options+=(-G Ninja)
    if probe command:ccache; then options+=(-DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER=ccache); fi
  fi
  if ((${#options[@]} > 0)) || [[ ! -e $build/compile_commands.json ]]; then
    cmake -S "$root" -B "$build" "${options[@]}" >&2
  fi
}

compile() { cmake --build "$build" --parallel "$(nproc)" "$@" >&2; }

run_tests() { ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"; }
