# Looks for Kokkos. If SMLEASE_WITH_KOKKOS is on, targets that use it link `smlease_kokkos`.
find_package(Kokkos QUIET)
cmake_dependent_option(SMLEASE_WITH_KOKKOS "Build the parts that use Kokkos" ON Kokkos_FOUND OFF)
message(STATUS "smlease: Kokkos ${SMLEASE_WITH_KOKKOS}")

if(SMLEASE_WITH_KOKKOS)
  add_library(smlease_kokkos INTERFACE)
  if(TARGET trilinos_kokkoscore)
    # In Debian's build, a part of Trilinos, Kokkos::kokkos has the wrong include directories.
    target_include_directories(smlease_kokkos SYSTEM INTERFACE ${Kokkos_INCLUDE_DIRS})
    target_link_libraries(smlease_kokkos INTERFACE trilinos_kokkoscore)
  else()
    target_link_libraries(smlease_kokkos INTERFACE Kokkos::kokkos)
  endif()
endif()
