// Kernel launches and graphs.
#include <algorithm>
#include <climits>
#include <memory>
#include <vector>

#include "cuda_runtime.h"
#include "device.hpp"
#include "machine.hpp"

inline namespace stand_in {

struct FakeNode {
  std::function<bool()> run;
  std::vector<FakeNode*> dependencies;
  FakeGraph* graph = nullptr;
};

struct FakeGraph {
  std::deque<FakeNode> nodes;
};

struct FakeExecutable {
  std::vector<std::pair<const FakeNode*, std::function<bool()>>> steps;
};

namespace {

constexpr unsigned kMostThreads = 1024, kMostSharedBytes = 48 << 10;

std::map<const void*, Binder> kernels;

// Empty if CUDA would refuse the launch. Only one dimension is simulated.
std::function<bool()> bind_launch(const cudaKernelNodeParams& p) {
  const auto is_line = [](dim3 size, unsigned most) {
    return size.x >= 1 && size.x <= most && size.y == 1 && size.z == 1;
  };
  if (!kernels.contains(p.func) || !is_line(p.gridDim, INT_MAX) ||
      !is_line(p.blockDim, kMostThreads) || p.sharedMemBytes > kMostSharedBytes ||
      p.extra != nullptr)
    return {};
  return [p, thread = kernels[p.func](p.kernelParams[0])] {
    return run_grid(thread, p.gridDim.x, p.blockDim.x, p.sharedMemBytes);
  };
}

cudaError_t start(cudaStream_t stream, const std::function<bool()>& run) {
  if (!run) return cudaErrorInvalidConfiguration;
  return submit(stream, [on = find_stream(stream), run] { on->faulted = on->faulted || !run(); });
}

void schedule(FakeExecutable& executable, const FakeNode* node) {
  if (std::ranges::any_of(executable.steps, [&](const auto& step) { return step.first == node; }))
    return;
  for (const FakeNode* dependency : node->dependencies) schedule(executable, dependency);
  executable.steps.emplace_back(node, node->run);
}

}  // namespace

void register_kernel(const void* address, Binder binder) { kernels[address] = std::move(binder); }

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  if (fails(__func__)) return cudaErrorUnknown;
  return start(stream, bind_launch({const_cast<void*>(kernel), grid, block,
                                    static_cast<unsigned>(shared_bytes), arguments, nullptr}));
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned /*flags*/) {
  if (fails(__func__)) return cudaErrorUnknown;
  *graph = new FakeGraph;
  return opened(*graph);
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* dependencies, size_t dependency_count,
                                   const cudaKernelNodeParams* parameters) {
  if (fails(__func__)) return cudaErrorUnknown;
  FakeNode added{bind_launch(*parameters), {dependencies, dependencies + dependency_count}, graph};
  const auto is_foreign = [&](const FakeNode* other) { return other->graph != graph; };
  if (!added.run || std::ranges::any_of(added.dependencies, is_foreign))
    return cudaErrorInvalidValue;
  *node = &graph->nodes.emplace_back(std::move(added));
  return cudaSuccess;
}

// The last node runs first, unless its dependencies forbid that.
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  if (fails(__func__)) return cudaErrorUnknown;
  *executable = new FakeExecutable;
  for (size_t i = graph->nodes.size(); i-- > 0;) schedule(**executable, &graph->nodes[i]);
  return opened(*executable);
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* parameters) {
  if (fails(__func__)) return cudaErrorUnknown;
  if (!node->run) return cudaErrorInvalidValue;  // reads the node, whose graph must still exist
  for (auto& [original, run] : executable->steps)
    if (original == node)
      return (run = bind_launch(*parameters)) ? cudaSuccess : cudaErrorInvalidValue;
  return cudaErrorInvalidValue;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  if (fails(__func__)) return cudaErrorUnknown;
  return start(stream, [steps = executable->steps] {
    return std::ranges::all_of(steps, [](const auto& step) { return step.second(); });
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return destroy(executable); }

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph); }

}  // namespace stand_in
