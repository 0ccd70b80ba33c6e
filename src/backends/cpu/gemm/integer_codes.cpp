#include "backends/cpu/gemm/integer_codes.hpp"

#include <algorithm>

namespace approxnn::cpu {

void PackedCodes::allocate(int64_t matrices, int64_t count, int64_t depth, bool has_signs,
                           Workspace& workspace) {
  // An odd number of cache lines keeps the strips out of each other's sets.
  codes_.strip_stride = (divide_up(depth, kQuad) | 1) * kQuadBytes;
  const int64_t matrix_bytes = divide_up(count, kStrip) * codes_.strip_stride;
  matrix_stride_ = matrices > 1 ? matrix_bytes : 0;
  codes_.to_signs = has_signs ? matrices * matrix_bytes : 0;
  memory_ = workspace.backend.allocate(matrices * matrix_bytes + codes_.to_signs);
  codes_.bytes = static_cast<uint8_t*>(memory_.get());
}

PackedCodes::PackedCodes(const View& lines, int bits, Workspace& workspace) {
  const int64_t count = lines.shape[-2], depth = lines.shape[-1], matrices = matrix_count(lines);
  allocate(matrices, count, depth, bits > 8, workspace);

  const IntegerKernels* kernels = workspace.instructions.integers;
  const auto pack = kernels != nullptr && (lines.stride(-1) == 1 || lines.stride(-2) == 1)
                        ? kernels->pack_codes
                        : pack_codes_portable;
  constexpr int64_t kLines = 1024, kDepth = 256, kElementsPerTask = 1 << 16, kMostTasks = 64;
  const int64_t down = divide_up(count, kLines), along = divide_up(depth, kDepth);
  const int64_t blocks = matrices * down * along;
  const int64_t tasks =
      std::min({blocks, divide_up(lines.shape.size(), kElementsPerTask), kMostTasks});
  CodeRange ranges[kMostTasks];
  const auto widen = [](CodeRange& range, CodeRange by) {
    range = {std::min(range.least, by.least), std::max(range.most, by.most)};
  };
  workspace.threads.run(static_cast<int>(tasks), [&](int task, int /*thread*/) {
    for (int64_t block = blocks * task / tasks; block < blocks * (task + 1) / tasks; ++block) {
      const int64_t matrix = block / (down * along);
      const int64_t line = block / along % down * kLines, k = block % along * kDepth;
      Codes to = from(matrix, line);
      to.bytes += k * kStrip;
      widen(ranges[task],
            pack({&element(matrix_at(lines, matrix), line, k), lines.stride(-2), lines.stride(-1),
                  static_cast<int>(std::min(kLines, count - line)), std::min(kDepth, depth - k)},
                 bits, to));
    }
  });
  for (int task = 0; task < tasks; ++task) widen(codes_.range, ranges[task]);
  if (count * depth >= 1024) find_commonest(lines);
}

// From a few scattered elements. Behind a ReLU, half of them are the code of zero.
void PackedCodes::find_commonest(const View& lines) {
  constexpr int kSamples = 64;
  uint8_t counts[256] = {};
  for (uint64_t sample = 1; sample <= kSamples; ++sample) {
    const uint64_t line = sample * 0xC13FA9A9 % (1ULL << 32) * lines.shape[-2] >> 32;
    const uint64_t k = sample * 0x91E10DA5 % (1ULL << 32) * lines.shape[-1] >> 32;
    const uint8_t code = codes_.bytes[line / kStrip * codes_.strip_stride + line % kStrip * kQuad +
                                      k / kQuad * kQuadBytes + k % kQuad];
    if (++counts[code] > counts[codes_.commonest] && codes_.to_signs == 0) codes_.commonest = code;
  }
  codes_.commonest_share = static_cast<float>(counts[codes_.commonest]) / kSamples;
}

}  // namespace approxnn::cpu
