#pragma once

#include "backends/cpu/workspace.hpp"

namespace approxnn::cpu {

// An operand of an integer product as every kernel reads it: a byte or two for each element.
class PackedCodes {
 public:
  // `lines` is [lines, depth] or a batch of those, and is not empty.
  PackedCodes(const View& lines, int bits, Workspace& workspace);

  // Of one matrix, from a line that starts a strip. A single matrix serves every index.
  Codes from(int64_t matrix, int64_t line) const {
    Codes part = codes_;
    part.bytes += matrix * matrix_stride_ + line / kStrip * codes_.strip_stride;
    return part;
  }

 private:
  void find_commonest(const View& lines);

  std::shared_ptr<void> memory_;
  Codes codes_{};
  int64_t matrix_stride_;
};

}  // namespace approxnn::cpu
