#pragma once

#include "backends/cpu/workspace.hpp"

namespace approxnn::cpu {

// An operand of an integer product as every kernel reads it: a byte or two for each element.
class PackedCodes {
 public:
  // `lines` is [lines, depth] or a batch of those, and is not empty.
  PackedCodes(const View& lines, int bits, Workspace& workspace);
  // Room for one matrix, which the caller fills with codes that are `like` some others.
  PackedCodes(int64_t count, int64_t depth, const Codes& like, Workspace& workspace)
      : codes_(like) {
    allocate(1, count, depth, like.to_signs != 0, workspace);
  }

  // Of one matrix, from a line that starts a strip. A single matrix serves every index.
  Codes from(int64_t matrix, int64_t line) const {
    Codes part = codes_;
    part.bytes += matrix * matrix_stride_ + line / kStrip * codes_.strip_stride;
    return part;
  }

 private:
  void allocate(int64_t matrices, int64_t count, int64_t depth, bool has_signs,
                Workspace& workspace);
  void find_commonest(const View& lines);

  std::shared_ptr<void> memory_;
  Codes codes_{};
  int64_t matrix_stride_ = 0;
};

}  // namespace approxnn::cpu
