# What keeps the build short: unity batches, precompiled headers, and settings for GCC and ccache.
option(CMAKE_UNITY_BUILD "Compile the C++ sources that a target has in one folder as one file" ON)
# GCC takes a source in a batch for a header, where members with file-local types would be a mistake.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)

# GCC spends a fifth of its time collecting garbage. This puts that off until it has allocated a gigabyte.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=524288>)

# With these, ccache keeps objects that use a precompiled header, and shares objects between checkouts.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=>)
if(CMAKE_CXX_COMPILER_LAUNCHER MATCHES "ccache$")
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros)
endif()

# A batch is a folder, so that a new file or another option leaves the other batches as ccache knows them.
# Sanitized builds are not edited in, and take each target whole.
function(smlease_batch_sources)
  smlease_list_targets(targets ${PROJECT_SOURCE_DIR})
  foreach(target IN LISTS targets)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    get_target_property(directory ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory} NORMALIZE)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder} batch)
      if(SMLEASE_SANITIZE OR NOT target MATCHES "^smlease")
        set(batch all)
      endif()
      set_property(SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY UNITY_GROUP ${batch})
    endforeach()
  endforeach()
endfunction()
cmake_language(DEFER CALL smlease_batch_sources)

# A target whose flags do not fit its precompiled header, such as one with OpenMP, reads the headers as text.
set(CMAKE_PCH_WARN_INVALID OFF)
set(SMLEASE_COMMON_HEADERS
  <algorithm> <array> <atomic> <chrono> <cmath> <condition_variable> <deque> <filesystem> <fstream> <functional> <list>
  <map> <memory> <mutex> <numeric> <optional> <random> <set> <span> <sstream> <string> <thread> <unordered_map>
  <variant> <vector>)

# Makes `target` hold SMLEASE_COMMON_HEADERS and any further headers in precompiled form.
function(smlease_add_precompiled_headers target)
  file(CONFIGURE OUTPUT ${target}.cpp CONTENT "")
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
  target_precompile_headers(${target} PRIVATE ${SMLEASE_COMMON_HEADERS} ${ARGN})
  target_link_libraries(${target} PRIVATE Threads::Threads)
endfunction()

# Both must have the same level of optimisation: GCC takes that of the precompiled header, and does not say so.
function(smlease_use_precompiled_headers target holder)
  target_precompile_headers(${target} REUSE_FROM ${holder})
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fPIC>)
  target_link_libraries(${target} PRIVATE Threads::Threads)
endfunction()
