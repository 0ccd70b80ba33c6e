#pragma once

#include <cfenv>

namespace approxnn {

// Rounds to nearest, keeps subnormals and traps nothing while it lives; then puts back the
// caller's mode. Results must not depend on what the host program has set.
class StandardFloatMode {
 public:
  StandardFloatMode() {
#ifdef __x86_64__
    // The whole environment takes hundreds of cycles to change, and is nearly always right.
    constexpr unsigned kStandard = 0x1F80, kFlags = 0x3F;
    if ((sse_mode_ & ~kFlags) == kStandard) return;
#endif
    is_changed_ = true;
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardFloatMode() {
    if (is_changed_) std::fesetenv(&callers_);
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(sse_mode_);
#endif
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#ifdef __x86_64__
  unsigned sse_mode_ = __builtin_ia32_stmxcsr();
#endif
  bool is_changed_ = false;
  std::fenv_t callers_;
};

}  // namespace approxnn
