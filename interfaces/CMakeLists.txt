target_sources(smlease PRIVATE
  acquire.cpp data.cpp handle.cpp layout.cpp registry.cpp split.cpp
  layouts/array.cpp layouts/sparse.cpp
  memory/contents.cpp memory/device_memory.cpp memory/geometry.cpp memory/invalid_regions.cpp
  memory/link.cpp memory/memories.cpp memory/pins.cpp memory/placement.cpp memory/registered_ranges.cpp
  memory/strided_range.cpp
  order/access_order.cpp order/failure.cpp order/holds.cpp order/node.cpp order/stalls.cpp
  store/combining.cpp store/linker.cpp store/planner.cpp store/sharing.cpp store/store.cpp store/switching.cpp
  store/task_resources.cpp)
