# Build support for marked kernels.
include_guard(GLOBAL)

# Compiles each of the given .cu files for `target` with SMLEASE_UNTRANSFORMED defined, which gives the native kernels.
# The files may be ordinary sources of the target as well: see SMLEASE_VARIANT in kernel.cuh.
function(smlease_add_untransformed target)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source STEM stem)
    string(SHA1 hash ${source})
    string(SUBSTRING ${hash} 0 8 hash)
    set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/untransformed/${stem}_${hash}.cu)
    file(CONFIGURE OUTPUT ${wrapper} CONTENT "#define SMLEASE_UNTRANSFORMED\n#include \"@source@\"\n" @ONLY)
    target_sources(${target} PRIVATE ${wrapper})
  endforeach()
endfunction()
