#!/usr/bin/env bash
# use_installed.sh CMAKE BUILD_DIR [CMAKE_ARGS]: installs a build, moves the prefix, and uses what is in it.
set -euo pipefail
cmake=$1
examples=$(dirname "$0")/../../examples
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$cmake" --install "$2" --prefix "$work/first"
mv "$work/first" "$work/prefix"
cp -r "$examples/installed" "$work/source"

# Many kernels define this, which C++20 would make clash with the standard library's.
echo '__device__ float lerp(float a, float b, float t) { return a + t * (b - a); }' >>"$work/source/marked_kernel.cu"

"$cmake" -S "$work/source" -B "$work/build" -DCMAKE_PREFIX_PATH="$work/prefix" "${@:3}"
"$cmake" --build "$work/build"
"$work/build/program"
if [[ $* == *CMAKE_CUDA_COMPILER* ]]; then "$work/build/marked_kernel"; fi

# The installed command runs the example plugin, which is a project of its own.
[[ $* == *CMAKE_CUDA_COMPILER* ]] || exit 0
cp -r "$examples/plugin" "$work/plugin"
"$cmake" -S "$work/plugin" -B "$work/plugin/build" -DCMAKE_PREFIX_PATH="$work/prefix" "${@:3}"
"$cmake" --build "$work/plugin/build"
cd "$work/plugin"
"$work/prefix/bin/smlease" run scenario.yaml --plugin build/libmine.so --set seconds=0.1 --set repeats=1 --out out
grep -q '"kind":"ticks"' out/results.json
(($(nproc) < 2)) || grep -q '"kind":"first_come"' out/results.json
