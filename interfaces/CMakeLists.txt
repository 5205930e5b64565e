target_sources(smlease PRIVATE
  acquire.cpp data.cpp failure.cpp handle.cpp layout.cpp store.cpp
  memory/memory.cpp
  order/access_order.cpp order/errands.cpp order/node.cpp order/waiting.cpp)
