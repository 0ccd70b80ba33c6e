// A weight that stays encoded and packed between calls, for a caller who is not told when it
// changes.
#pragma once

#include <vector>

#include "approx/arithmetic/passes.hpp"

namespace approxnn::api {

// Serves one op, and one caller at a time. It may outlive the back end.
class KeptWeight {
 public:
  // For LayerCall::kept_weight. It is emptied unless the weight's place, its every bit, the
  // arithmetic and the random stream are as they were at the last call, which takes one pass over
  // its memory to find out.
  // Null where that would not pay: on a GPU, for an exact product, or for a weight with gaps.
  std::optional<EncodedWeight>* checked(const Tensor& weight, const LayerCall& call);

 private:
  View view_;
  rules::RandomStream random_{};
  std::vector<uint64_t> fingerprint_;
  std::optional<EncodedWeight> encoded_;
};

}  // namespace approxnn::api
