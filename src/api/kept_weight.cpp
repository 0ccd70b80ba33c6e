#include "api/kept_weight.hpp"

#include <algorithm>
#include <random>

namespace approxnn::api {
namespace {

constexpr int kBlockWords = 1024, kHalfBlock = kBlockWords / 2, kHashes = 2;
using HashKeys = std::array<std::array<uint32_t, kBlockWords>, kHashes>;

const HashKeys& hash_keys() {
  static const HashKeys keys = [] {
    std::random_device source;
    HashKeys drawn;
    for (auto& key : drawn) std::ranges::generate(key, std::ref(source));
    return drawn;
  }();
  return keys;
}

// NH, the hash in UMAC (Black and others, 1999), under two keys. Whatever two blocks differ in, at
// most one choice of the keys in 2^64 gives them the same pair of hashes.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
[[gnu::target_clones("avx2", "default")]]
#endif
void hash_block(const float* low, const float* high, const HashKeys& keys, uint64_t* hashes) {
  uint64_t first = 0, second = 0;
  for (int i = 0; i < kHalfBlock; ++i) {
    const uint32_t a = rules::bits_of(low[i]), b = rules::bits_of(high[i]);
    first += uint64_t{a + keys[0][i]} * (b + keys[0][kHalfBlock + i]);
    second += uint64_t{a + keys[1][i]} * (b + keys[1][kHalfBlock + i]);
  }
  hashes[0] = first, hashes[1] = second;
}

// Each block's hashes. Its halves lie far apart, since two long streams are read twice as fast as
// many short ones. Results never depend on the keys.
std::vector<uint64_t> fingerprint_of(const Tensor& dense) {
  constexpr int64_t kBlocksPerTask = 64;
  const HashKeys& keys = hash_keys();
  const int64_t blocks = dense.size() / kBlockWords;
  const auto tasks = static_cast<int>(
      std::min<int64_t>(dense.backend().threads(), divide_up(blocks, kBlocksPerTask)));
  std::vector<uint64_t> hashes(kHashes * (blocks + 1));
  dense.backend().side_by_side(tasks, [&](int task) {
    for (int64_t i = blocks * task / tasks; i < blocks * (task + 1) / tasks; ++i)
      hash_block(dense.data() + i * kHalfBlock, dense.data() + (blocks + i) * kHalfBlock, keys,
                 &hashes[kHashes * i]);
  });
  float last[kBlockWords] = {};
  std::copy(dense.data() + blocks * kBlockWords, dense.data() + dense.size(), last);
  hash_block(last, last + kHalfBlock, keys, &hashes[kHashes * blocks]);
  return hashes;
}

}  // namespace

std::optional<EncodedWeight>* KeptWeight::checked(const Tensor& weight, const LayerCall& call) {
  const Arithmetic& forward = call.arithmetic[kForward];
  const View& view = weight.view();
  if (!weight.backend().shares_host_memory() || !forward.product.has_fixed_order() ||
      !in_memory_order(view).is_contiguous())
    return nullptr;
  std::vector<uint64_t> fingerprint = fingerprint_of(weight);
  // Each arithmetic on each back end has its own encodings, and those that are held stay distinct.
  const bool is_same = encoded_ && encoded_->arithmetic.second == forward.second &&
                       view.data == view_.data && view.shape == view_.shape &&
                       view.strides == view_.strides && fingerprint == fingerprint_ &&
                       call.random.seed == random_.seed && call.random.stream == random_.stream;
  if (!is_same)
    encoded_.reset(), view_ = view, random_ = call.random, fingerprint_ = std::move(fingerprint);
  return &encoded_;
}

}  // namespace approxnn::api
