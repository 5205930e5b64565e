target_sources(smlease PRIVATE
  any_codelet.cpp change.cpp context.cpp lease.cpp runtime.cpp task.cpp
  leasing/arbiter.cpp leasing/engine.cpp leasing/engine_seating.cpp leasing/pools.cpp
  models/timings.cpp
  policies/built_in.cpp policies/policy.cpp policies/ready_queue.cpp
  scheduling/scheduler.cpp scheduling/stealing.cpp
  tasks/task_flow.cpp tasks/task_record.cpp
  workers/admission.cpp workers/core_worker.cpp workers/device_worker.cpp workers/pipeline.cpp)
