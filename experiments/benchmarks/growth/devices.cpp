#include "cases.hpp"

namespace growth {
namespace {

constexpr auto kNothingOnSms = [](sl::CudaTask&) {};

sl::Context lender(const Setup& s) { return s.runtime.context({.sms = sl::all, .lends = true}); }

std::vector<sl::Context> sharing_sms(const Setup& s) { return s.open({.sms = sl::all, .shares = true}); }

}  // namespace

std::vector<Case> gpu_cases() {
  return {
      {"contexts that share SMs", 100, [](Setup& s) { run_in_each(sharing_sms(s), kNothingOnSms); }, 1},
      {"borrowers of SMs", 100,
       [](Setup& s) {
         const sl::Context owner = lender(s);
         run_in_each(s.open({.borrows = true}), kNothingOnSms);
       },
       1},
      {"leases of SMs resized in turn", 100,
       [](Setup& s) {
         for (const sl::Context& context : sharing_sms(s)) context.resize({.sms = 0}).wait();
       },
       1},
  };
}

}  // namespace growth
