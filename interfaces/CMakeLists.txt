target_sources(smlease PRIVATE
  acquire.cpp contents.cpp data.cpp failure.cpp handle.cpp holdings.cpp layout.cpp registry.cpp split.cpp
  store.cpp
  layouts/array.cpp layouts/sparse.cpp
  memory/geometry.cpp memory/homes.cpp memory/lattice.cpp memory/link.cpp memory/memories.cpp memory/memory.cpp
  memory/pins.cpp memory/placement.cpp
  order/access_order.cpp order/combining.cpp order/errands.cpp order/holds.cpp order/node.cpp order/origin.cpp
  order/planner.cpp order/sharing.cpp order/stalls.cpp order/waiting.cpp
  parts/backing.cpp parts/holes.cpp parts/switching.cpp)
