#pragma once

#include <dnnl.hpp>
#if DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP
#include <omp.h>
#endif

namespace approxnn::cpu {

// Our pool shares out the work, so oneDNN must start no threads. The count is the calling
// thread's own setting, and is put back.
struct OneThread {
#if DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP
  int callers = omp_get_max_threads();
  OneThread() { omp_set_num_threads(1); }
  ~OneThread() { omp_set_num_threads(callers); }
#endif
};

}  // namespace approxnn::cpu
