find_package(Eigen3 3.3 REQUIRED NO_MODULE)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

target_sources(smlease PRIVATE
  any_codelet.cpp backlog.cpp change.cpp context.cpp held_stream.cpp lease.cpp runtime.cpp task.cpp
  cores/core_worker.cpp cores/occupancy.cpp cores/shift.cpp cores/team.cpp
  hypervisors/built_in.cpp hypervisors/latency.cpp hypervisors/lay_out.cpp hypervisors/splits.cpp
  hypervisors/supervisor.cpp
  leasing/aftermath.cpp leasing/arbiter.cpp leasing/at_exit.cpp leasing/engine.cpp leasing/engine_queries.cpp
  leasing/engine_seating.cpp leasing/pools.cpp
  models/model_files.cpp models/scaling_curve.cpp models/timings.cpp
  monitoring/meter.cpp monitoring/monitor.cpp
  policies/built_in.cpp policies/guarded.cpp policies/heft.cpp policies/policy.cpp policies/ready_queue.cpp
  scheduling/scheduler.cpp scheduling/shortcuts.cpp scheduling/stealing.cpp
  stalls/device_whereabouts.cpp stalls/survey.cpp stalls/survey_listing.cpp stalls/watch.cpp
  tasks/task_arena.cpp tasks/task_flow.cpp tasks/task_flow_ending.cpp tasks/task_flow_submission.cpp
  tasks/core_role.cpp tasks/task_record.cpp
  trace/formats.cpp trace/recorder.cpp
  workers/admission.cpp workers/device_worker.cpp workers/feeder.cpp workers/launcher.cpp workers/pipeline.cpp
  workers/seat.cpp workers/stream_blocks.cpp)
target_link_libraries(smlease PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)

if(SMLEASE_WITH_CUDA)
  target_sources(smlease PRIVATE trace/profiler_nvtx.cpp)
else()
  target_sources(smlease PRIVATE trace/profiler_absent.cpp)
endif()
