#include "core/view.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/message.hpp"

namespace approxnn {

Shape::Shape(std::initializer_list<int64_t> extents) : rank_(static_cast<int>(extents.size())) {
  if (rank_ > kMaxRank) reject("a tensor has at most {} dimensions, not {}", kMaxRank, rank_);
  std::copy(extents.begin(), extents.end(), extents_.begin());
}

int64_t Shape::size() const {
  return std::accumulate(begin(), end(), int64_t{1}, std::multiplies<>());
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> extents;
  for (const int64_t extent : shape) extents.push_back(std::to_string(extent));
  return "[" + join(extents) + "]";
}

bool View::is_contiguous() const {
  int64_t expected = 1;
  for (int axis = shape.rank() - 1; axis >= 0; expected *= shape[axis--])
    if (shape[axis] > 1 && strides[axis] != expected) return shape.size() == 0;
  return true;
}

View contiguous_view(void* data, const Shape& shape, DType type) {
  View view{data, type, shape};
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; stride *= shape[axis--]) view.strides[axis] = stride;
  return view;
}

View transposed(View view) {
  const int rank = view.shape.rank();
  if (rank < 2) reject("transposed: needs two or more dimensions, not {}", to_string(view.shape));
  std::swap(view.shape[rank - 1], view.shape[rank - 2]);
  std::swap(view.strides[rank - 1], view.strides[rank - 2]);
  return view;
}

View in_memory_order(View view) {
  for (int sorted = 1; sorted < view.shape.rank(); ++sorted)
    for (int axis = sorted; axis > 0 && view.strides[axis - 1] < view.strides[axis]; --axis) {
      std::swap(view.shape[axis - 1], view.shape[axis]);
      std::swap(view.strides[axis - 1], view.strides[axis]);
    }
  return view;
}

View sliced(View view, int axis, int64_t first, int64_t count) {
  if (first < 0 || count < 0 || first + count > view.shape[axis])
    reject("sliced: {} positions from {} are outside axis {} of {}", count, first, axis,
           to_string(view.shape));
  view.data = view.as<std::byte>() + first * view.stride(axis) * size_of(view.type);
  view.shape[axis] = count;
  return view;
}

int64_t matrix_count(const View& view) { return view.shape.rank() == 3 ? view.shape[0] : 1; }

View matrix_at(const View& view, int64_t index) {
  if (view.shape.rank() == 2) return view;
  return {sliced(view, 0, index, 1).data,
          view.type,
          {view.shape[1], view.shape[2]},
          {view.strides[1], view.strides[2]}};
}

}  // namespace approxnn
