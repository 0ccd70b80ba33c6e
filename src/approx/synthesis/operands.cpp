#include "approx/synthesis/operands.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/message.hpp"
#include "core/rules/philox.hpp"
#include "io/npy.hpp"
#include "io/sha256.hpp"

namespace approxnn {
namespace {

std::vector<Path> forward_pairs_in(const Path& folder) {
  std::vector<Path> files;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable))
    if (entry.path().string().ends_with("-forward.npy")) files.push_back(entry.path());
  if (files.empty())
    reject("{}: has no pairs/*-forward.npy; give the --out folder of 'approxnn inspect'",
           folder.string());
  std::ranges::sort(files);
  return files;
}

// `inspect` tells only so many of an operand's top bits apart.
Widths counted_bits(const TableFormat& format) {
  return {std::min(format.bits.first, kMaxIntegerBits),
          std::min(format.bits.second, kMaxIntegerBits)};
}

}  // namespace

OperandDistribution::OperandDistribution(const Path& path) : where_(path) {
  std::error_code unreadable;
  const bool is_folder = is_directory(path, unreadable);
  const Path pairs = !is_folder                           ? path.parent_path()
                     : exists(path / "pairs", unreadable) ? path / "pairs"
                                                          : path;
  std::vector<double> counts;
  for (const Path& file : is_folder ? forward_pairs_in(pairs) : std::vector{path}) {
    const Array array = read_npy(file);
    if (!counts.empty() && array.shape != shape_)
      reject("{}: its layers have operands of different widths; give one file of pairs/", where_);
    shape_ = array.shape;
    counts.resize(array.size());
    for (int64_t i = 0; i < array.size(); ++i) {
      if (!std::isfinite(array.at(i)) || array.at(i) < 0)
        reject("{}: element {} is {}, and a count is 0 or more", file.string(), i, array.at(i));
      counts[i] += array.at(i);
    }
  }
  std::partial_sum(counts.begin(), counts.end(), std::back_inserter(running_totals_));
  if (counts.empty() || running_totals_.back() == 0) reject("{}: counts no products", where_);
  name_ = fmt::format("recorded operands ({})", sha256({bytes_of(counts)}).substr(0, 8));

  // The counts start at the lowest operand, and only the histograms say what that is.
  const Path histograms = pairs / "../operands.csv";
  if (!exists(histograms, unreadable)) return;
  const std::string text = read_file(histograms, kMaxDataBytes);
  if (is_folder || path.string().ends_with("-forward.npy"))
    signs_ = integer_kind(text.find(",forward,first,-") != text.npos,
                          text.find(",forward,second,-") != text.npos);
}

void OperandDistribution::require_fit(const TableFormat& format) const {
  const Widths bits = counted_bits(format);
  const std::vector<int64_t> shape = {1 << bits.first, 1 << bits.second};
  const TableKind signs =
      integer_kind(format.is_signed(Operand::first), format.is_signed(Operand::second));
  if (shape_ != shape || signs_.value_or(signs) != signs)
    reject(
        "{}: counts {}pairs of shape {}, and a {} circuit needs {} pairs of shape {}; inspect with "
        "a --multiplier of its format",
        where_, signs_ ? to_string(*signs_) + " " : "", to_string(shape_), to_string(format),
        to_string(signs), to_string(shape));
}

OperandStream OperandDistribution::draw(const TableFormat& format, int count) const {
  Widths counted;
  if (!running_totals_.empty()) {
    require_fit(format);
    counted = counted_bits(format);
  }
  const auto operand = [&](Operand side, int64_t top, uint32_t random) {
    const int unknown = format.bits.of(side) - counted.of(side);
    return format.lowest(side) +
           static_cast<int>(top << unknown | (random & ((1U << unknown) - 1)));
  };
  OperandStream stream;
  for (int i = 0; i < count; ++i) {
    const rules::PhiloxBlock words = rules::RandomStream{1, 0}.block(i);
    const double point = rules::RandomStream::fraction<double>(words.w2, words.w3) *
                         (running_totals_.empty() ? 0 : running_totals_.back());
    const int64_t pair = std::ranges::upper_bound(running_totals_, point) - running_totals_.begin();
    stream.firsts.push_back(operand(Operand::first, pair >> counted.second, words.w0));
    stream.seconds.push_back(operand(Operand::second, pair % (1 << counted.second), words.w1));
  }
  return stream;
}

}  // namespace approxnn
