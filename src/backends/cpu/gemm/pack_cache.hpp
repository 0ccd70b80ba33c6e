// What the kernels have packed of an operand that never changes, such as a weight while scoring.
#pragma once

#include <map>
#include <mutex>

#include "backends/cpu/workspace.hpp"

namespace approxnn::cpu {

// A block of an operand in a kernel's layout, as its terms or as a panel.
struct PackedBlock {
  ExponentRange range;
  Terms terms;
  std::byte* panel;
};

class PackCache {
 public:
  static constexpr size_t kMostBytesPerElement = 12;

  // One tile's part of the operand. The first thread to need it packs it.
  struct Entry {
    std::once_flag is_packed;
    Scratch memory;
    std::vector<PackedBlock> blocks;
  };

  // Null where reading `bytes` from memory would take longer than packing the part again.
  std::shared_ptr<Entry> find(const View& part, const Kernel& kernel, bool as_terms, size_t bytes,
                              int64_t operand_size) {
    if (bytes > kMostBytesPerElement * part.shape.size()) return nullptr;
    const Key key{part.data, part.shape[0], part.shape[1], &kernel, as_terms};
    const std::lock_guard lock(mutex_);
    if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
    // Another batch size cuts the operand into other tiles. Those of two sizes are kept.
    if (elements_ + part.shape.size() > 2 * operand_size) entries_.clear(), elements_ = 0;
    elements_ += part.shape.size();
    return entries_[key] = std::make_shared<Entry>();
  }

 private:
  using Key = std::tuple<const void*, int64_t, int64_t, const Kernel*, bool>;

  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Entry>> entries_;
  int64_t elements_ = 0;
};

}  // namespace approxnn::cpu
