#include "cases.hpp"

namespace growth {
namespace {

std::vector<sl::Context> sharing(const Setup& s) { return s.open({.cpus = s.context.lease().cpus, .shares = true}); }

void run_a_task_in_each(const std::vector<sl::Context>& contexts) { run_in_each(contexts, kNothing); }

}  // namespace

std::vector<Case> context_cases() {
  return {
      {"plain contexts", 100, [](Setup& s) { s.open({}); }},
      {"sharing contexts", 100, [](Setup& s) { run_a_task_in_each(sharing(s)); }},
      {"borrowers", 100, [](Setup& s) { run_a_task_in_each(s.open({.borrows = true})); }},
      {"priorities of borrowers", 100,
       [](Setup& s) {
         run_a_task_in_each(s.times([&](std::size_t i) {
           return s.runtime.context({.borrows = true, .borrow_priority = static_cast<int>(i)});
         }));
       }},
      {"contexts with work at once", 100,
       [](Setup& s) {
         const auto contexts = sharing(s);
         s.while_busy([&] {
           for (const sl::Context& context : contexts) context.submit(kNothing);
         });
       }},
      {"nested contexts", 100, [](Setup& s) { s.times([&](std::size_t) { return s.context.context({}); }); }},
      {"depth of nested contexts", 100,
       [](Setup& s) {
         sl::Context inner = s.context;
         for (std::size_t i = 0; i < s.n; ++i) inner = inner.context({});
       }},
      {"contexts with one heir", 100,
       [](Setup& s) {
         for (const sl::Context& context : s.open({})) context.set_heir(s.context);
       }},
      {"contexts resized in turn", 100,
       [](Setup& s) {
         for (const sl::Context& context : sharing(s)) context.resize({.cpus = 0}).wait();
       }},
      {"contexts in one resize", 100,
       [](Setup& s) {
         const auto contexts = sharing(s);
         s.runtime.resize(s.times([&](std::size_t i) { return sl::Resize{contexts[i], {.cpus = 0}}; })).wait();
       }},
      {"contexts that are asked about", 100,
       [](Setup& s) {
         for (const sl::Context& context : s.open({}))
           static_cast<void>(context.lease()), static_cast<void>(context.stats());
       }},
      {"supervised contexts", 100,
       [](Setup& s) {
         const auto contexts = s.open({});
         const auto members = s.times([&](std::size_t i) { return sl::Supervised{.context = contexts[i]}; });
         s.runtime.supervise({.contexts = members}).stop();
       }},
      {"resizes", 1000,
       [](Setup& s) { s.times([&](std::size_t i) { return s.context.resize({.cpus = static_cast<int>(i % 2)}); }); }},
  };
}

}  // namespace growth
