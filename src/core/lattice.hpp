#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace approxnn {

// Whole numbers. Doubles hold them and their dot products exactly, and cannot overflow.
using WholeVector = std::vector<double>;

// rows[i] = the sum over r of weights[r][i] * basis[r]
struct LatticeBasis {
  std::vector<WholeVector> basis, weights;
};

// Short vectors whose whole combinations are those of `rows`, by the reduction of Lenstra, Lenstra
// and Lovász. Nothing if that takes more than `most` vectors, or too long. The orthogonalisation
// is rounded, so the caller checks the result.
std::optional<LatticeBasis> reduced_basis(const std::vector<WholeVector>& rows, size_t most);

}  // namespace approxnn
