#include "core/lattice.hpp"

#include <algorithm>
#include <cmath>

namespace approxnn {
namespace {

double dot(const WholeVector& x, const WholeVector& y) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t i = 0; i < x.size(); ++i) sum += x[i] * y[i];
  return sum;
}

class Reduction {
 public:
  explicit Reduction(size_t most) : shares_(most + 1, WholeVector(most + 1)), squares_(most + 1) {}

  const std::vector<WholeVector>& basis() const { return basis_; }
  bool is_exhausted() const { return work_ > kMostWork; }

  // A vector that depends on the others sinks among them, as in Euclid's algorithm, until one is 0.
  void insert(const WholeVector& row) {
    basis_.push_back(row);
    for (size_t k = basis_.size() - 1; k < basis_.size() && !is_exhausted();) {
      shorten(basis_[k], k);
      const WholeVector& shares = shares_[k];
      squares_[k] = dot(basis_[k], basis_[k]);
      if (squares_[k] == 0) {
        basis_.erase(basis_.begin() + static_cast<ptrdiff_t>(k));
        continue;
      }
      for (size_t j = 0; j < k; ++j) squares_[k] -= shares[j] * shares[j] * squares_[j];
      if (k > 0 && squares_[k] < (0.99 - shares[k - 1] * shares[k - 1]) * squares_[k - 1])
        std::swap(basis_[k], basis_[k - 1]), --k;
      else
        ++k;
    }
  }

  // Takes the nearest multiples of the first `count` basis vectors from `row`, and returns them.
  WholeVector shorten(WholeVector& row, size_t count) {
    WholeVector multiples(count), &shares = shares_[count];
    for (bool has_changed = true; has_changed && !is_exhausted();) {
      has_changed = false;
      work_ += (count + 1) * (row.size() + count);
      for (size_t j = 0; j < count; ++j) {
        double along = dot(row, basis_[j]);
        for (size_t i = 0; i < j; ++i) along -= shares_[j][i] * shares[i] * squares_[i];
        shares[j] = along / squares_[j];
      }
      for (size_t j = count; j-- > 0;) {
        if (std::abs(shares[j]) <= 0.51) continue;
        const double multiple = std::round(shares[j]), *other = basis_[j].data();
#pragma omp simd
        for (size_t i = 0; i < row.size(); ++i) row[i] -= multiple * other[i];
        for (size_t i = 0; i < j; ++i) shares[i] -= multiple * shares_[j][i];
        multiples[j] += multiple;
        has_changed = true;
      }
    }
    return multiples;
  }

 private:
  static constexpr size_t kMostWork = 150'000'000;  // multiplications: about a tenth of a second

  std::vector<WholeVector> basis_;
  // Gram-Schmidt: each vector's shares of the earlier orthogonal ones, and their squared lengths.
  std::vector<WholeVector> shares_;
  WholeVector squares_;
  size_t work_ = 0;
};

}  // namespace

std::optional<LatticeBasis> reduced_basis(const std::vector<WholeVector>& rows, size_t most) {
  Reduction reduction(most);
  for (const WholeVector& row : rows) {
    reduction.insert(row);
    if (reduction.basis().size() > most || reduction.is_exhausted()) return std::nullopt;
  }
  const size_t rank = reduction.basis().size();
  LatticeBasis found{reduction.basis(), std::vector<WholeVector>(rank)};
  for (WholeVector row : rows) {
    const WholeVector multiples = reduction.shorten(row, rank);
    for (size_t r = 0; r < rank; ++r) found.weights[r].push_back(multiples[r]);
  }
  return found;
}

}  // namespace approxnn
