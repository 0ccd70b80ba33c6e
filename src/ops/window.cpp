#include "ops/window.hpp"

#include <algorithm>

#include "core/message.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {

Window::Pair positions_of(const std::string& what, const Window& window, const Shape& input) {
  const auto text = [](Window::Pair pair) { return fmt::format("{}x{}", pair[0], pair[1]); };
  Window::Pair positions{};
  for (const int axis : {0, 1}) {
    const int64_t kernel = window.kernel[axis], stride = window.stride[axis];
    const int64_t padding = window.padding[axis];
    if (std::min({kernel, stride, padding + 1}) < 1 ||
        std::max({kernel, stride, padding}) > kMaxWindow)
      reject(
          "{}found kernel {}, stride {} and padding {}; each is at most {}, and only the "
          "padding may be 0",
          what, text(window.kernel), text(window.stride), text(window.padding),
          with_commas(kMaxWindow));
    if (window.dilation[axis] < 1 || window.dilation[axis] > kMaxWindow)
      reject("{}found dilation {}; it is from 1 to {}", what, text(window.dilation),
             with_commas(kMaxWindow));
    const int64_t room = input[axis - 2] + 2 * padding - (kernel - 1) * window.dilation[axis] - 1;
    if (room < 0)
      reject("{}a kernel of {}{} doesn't fit the input {}{}", what,
             to_string(Shape{window.kernel[0], window.kernel[1]}),
             window.dilation == Window::Pair{1, 1} ? ""
                                                   : ", dilated by " + text(window.dilation) + ",",
             to_string(input),
             window.padding == Window::Pair{} ? "" : ", padded by " + text(window.padding));
    positions[axis] = room / stride + 1;
  }
  return positions;
}

primitive::WindowGeometry geometry_of(const char* name, const Window& window, const Shape& images) {
  if (images.rank() != 4)
    reject("{}: needs input [batch, channels, height, width], not {}", name, to_string(images));
  require_size_within_limit(fmt::format("{}: the input", name), images);
  const Window::Pair positions = positions_of(fmt::format("{}: ", name), window, images);
  const auto along = [&](int axis) -> primitive::WindowAxis {
    return {int(images[2 + axis]),     int(window.kernel[axis]), int(window.stride[axis]),
            int(window.padding[axis]), int(positions[axis]),     int(window.dilation[axis])};
  };
  return {along(0), along(1)};
}

Tensor by_pixel(const Tensor& images) {
  const auto [data, type, shape, strides] = images.view();
  return images.viewed_as({data,
                           type,
                           {shape[0], shape[2], shape[3], shape[1]},
                           {strides[0], strides[2], strides[3], strides[1]}});
}

bool is_channels_last(const Tensor& tensor) {
  return tensor.shape().rank() == 4 && !tensor.view().is_contiguous() &&
         by_pixel(tensor).view().is_contiguous();
}

}  // namespace approxnn
