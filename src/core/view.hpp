// A typed, strided window on memory that someone else owns.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <string>

namespace approxnn {

// float64 holds running totals only.
enum class DType : uint8_t { float32, int32, uint8, float64, int64 };

constexpr size_t size_of(DType type) {
  return type == DType::uint8 ? 1 : type == DType::float64 || type == DType::int64 ? 8 : 4;
}

constexpr int64_t divide_up(int64_t count, int64_t by) { return (count + by - 1) / by; }

constexpr int kMaxRank = 4;

class Shape {
 public:
  Shape() = default;  // a scalar
  Shape(std::initializer_list<int64_t> extents);

  int rank() const { return rank_; }
  int64_t size() const;
  // A negative axis counts from the end.
  int64_t operator[](int axis) const { return extents_[axis < 0 ? axis + rank_ : axis]; }
  int64_t& operator[](int axis) { return extents_[axis < 0 ? axis + rank_ : axis]; }
  const int64_t* begin() const { return extents_.data(); }
  const int64_t* end() const { return extents_.data() + rank_; }
  bool operator==(const Shape&) const = default;

 private:
  std::array<int64_t, kMaxRank> extents_{};
  int rank_ = 0;
};

// "[128, 784]"
std::string to_string(const Shape& shape);

struct View {
  void* data = nullptr;
  DType type = DType::float32;
  Shape shape;
  std::array<int64_t, kMaxRank> strides{};  // in elements, never negative

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
  int64_t stride(int axis) const { return strides[axis < 0 ? axis + shape.rank() : axis]; }
  bool is_contiguous() const;
};

// Row-major, without gaps.
View contiguous_view(void* data, const Shape& shape, DType type = DType::float32);

// Swaps the last two axes.
View transposed(View view);

// With its axes sorted by falling stride. It is then contiguous if it has no gaps or repeats.
View in_memory_order(View view);

// `count` positions along `axis`, from `first` on.
View sliced(View view, int axis, int64_t first, int64_t count);

// The number of matrices in a view of rank 2 or 3, and one of them. A view of rank 2 serves every
// index, which is how an operand is shared across a batch.
int64_t matrix_count(const View& view);
View matrix_at(const View& view, int64_t index);

// Of a float32 matrix in host memory.
inline float& element(const View& matrix, int64_t row, int64_t column) {
  return matrix.as<float>()[row * matrix.strides[0] + column * matrix.strides[1]];
}

}  // namespace approxnn

// size() counts elements, so range algorithms must not take it for the number of extents.
template <>
inline constexpr bool std::ranges::disable_sized_range<approxnn::Shape> = true;
