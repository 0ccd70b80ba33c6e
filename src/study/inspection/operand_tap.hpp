// Counts which entries of a table the products really use.
#pragma once

#include <vector>

#include "approx/table.hpp"
#include "core/backend.hpp"
#include "study/inspection/unit_counts.hpp"

namespace approxnn {

class OperandCounts {
 public:
  // Of a wider operand, only the top kMaxIntegerBits are told apart.
  explicit OperandCounts(TableFormat format);

  // Every product of first[m, k] x second[k, n], in host memory, as a back end is given them.
  void add(const View& first, const View& second);

  const TableFormat& format() const { return format_; }
  // The lowest whole number that counts as `operand` of format(). A fraction stays as it is.
  int widened(int operand, Operand side) const {
    return circuit_.is_mantissa() ? operand : operand * (1 << dropped_bits(side));
  }
  // In the order of a table's entries.
  const std::vector<int64_t>& pairs() const { return pairs_; }
  // A floating-point product with a zero, subnormal or non-finite operand uses no entry.
  int64_t products() const { return products_; }

 private:
  struct Bin {
    int position;
    int64_t count;
  };
  std::vector<Bin> bins_of_row(const View& matrix, int64_t row, Operand side) const;

  int dropped_bits(Operand side) const { return circuit_.bits.of(side) - format_.bits.of(side); }

  TableFormat circuit_, format_;
  std::vector<int64_t> pairs_;
  int64_t products_ = 0;
};

struct PassCounts {
  std::optional<OperandCounts> operands;  // unless the product is exact
  std::optional<UnitCounts> unit;         // of a unit or a word table
};

// Another back end, whose products are also counted in `counts` while that is set. Patches,
// padding and quantisation all come before this point, so it sees what the circuit would.
class OperandTap : public Backend {
 public:
  explicit OperandTap(Backend& device) : device_(device) {}

  PassCounts* counts = nullptr;

  std::shared_ptr<const PreparedCircuit> prepare(const CircuitView& circuit) override;

  std::string name() const override { return device_.name(); }
  std::shared_ptr<void> allocate(size_t bytes) override { return device_.allocate(bytes); }
  bool shares_host_memory() const override { return device_.shares_host_memory(); }
  size_t memory_budget() const override { return device_.memory_budget(); }
  void upload(void* to, const void* from, size_t bytes) override {
    device_.upload(to, from, bytes);
  }
  void download(void* to, const void* from, size_t bytes) override {
    device_.download(to, from, bytes);
  }
  void synchronize() override { device_.synchronize(); }
  void run(const Primitive& primitive) override {
    device_.run(primitive);
    if (counts != nullptr && counts->unit) counts->unit->add_operands(device_, primitive);
  }

 private:
  Backend& device_;
};

}  // namespace approxnn
