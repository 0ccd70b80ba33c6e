#include "core/autograd.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "core/message.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {

struct Variable::Node {
  Tensor value, gradient;
  bool needs_gradient = false;
  std::vector<Variable> inputs;
  Backward backward;

  // Frees a long chain in a loop; left to itself, each node would free the next on the stack.
  ~Node() {
    backward = nullptr;
    while (!inputs.empty()) {
      const std::shared_ptr<Node> input = std::move(inputs.back().node_);
      inputs.pop_back();
      if (input.use_count() > 1) continue;
      std::move(input->inputs.begin(), input->inputs.end(), std::back_inserter(inputs));
      input->inputs.clear();
    }
  }
};

Variable::Variable(Tensor value, bool needs_gradient) : node_(std::make_shared<Node>()) {
  node_->value = std::move(value);
  node_->needs_gradient = needs_gradient;
}

Variable Variable::record(Tensor value, std::vector<Variable> inputs, Backward backward) {
  Variable result(std::move(value), std::ranges::any_of(inputs, &Variable::needs_gradient));
  if (result.needs_gradient()) {
    result.node_->inputs = std::move(inputs);
    result.node_->backward = std::move(backward);
  }
  return result;
}

const Tensor& Variable::value() const { return node_->value; }
bool Variable::needs_gradient() const { return node_->needs_gradient; }
Tensor Variable::take_gradient() const { return std::exchange(node_->gradient, {}); }

void Variable::add_gradient(const Tensor& gradient) const {
  if (!needs_gradient()) return;
  require_alike("add_gradient", value(), gradient);
  node_->gradient =
      node_->gradient.defined() ? sum_of(node_->gradient, gradient) : gradient.contiguous();
}

void Variable::backward() const {
  if (value().size() != 1) reject("backward: needs one number, not {}", to_string(shape()));
  backward(Tensor::filled(value().backend(), shape(), 1));
}

void Variable::backward(const Tensor& gradient) const {
  std::vector<Node*> inputs_first;
  std::unordered_set<const Node*> seen = {node_.get()};
  std::vector<std::pair<Node*, size_t>> path = {{node_.get(), 0}};
  while (!path.empty()) {
    auto& [node, visited] = path.back();
    if (visited == node->inputs.size()) {
      inputs_first.push_back(node);
      path.pop_back();
    } else if (Node* input = node->inputs[visited++].node_.get(); seen.insert(input).second) {
      path.emplace_back(input, 0);
    }
  }

  add_gradient(gradient);
  for (auto node = inputs_first.rbegin(); node != inputs_first.rend(); ++node)
    if ((*node)->backward && (*node)->gradient.defined())
      (*node)->backward(std::exchange((*node)->gradient, {}));
}

Tensor sum_of(const Tensor& a, const Tensor& b) {
  require_alike("add", a, b);
  const Tensor left = packed_floats("add", a), right = packed_floats("add", b);
  Tensor sum(a.backend(), a.shape());
  a.backend().run(
      primitive::Add{primitive::flat(sum.size()), left.data(), right.data(), sum.data()});
  return sum;
}

}  // namespace approxnn
