// A window that moves over images, which are [batch, channels, height, width].
#pragma once

#include <array>

#include "core/tensor.hpp"

namespace approxnn {

namespace primitive {
struct WindowGeometry;
}

constexpr int64_t kMaxWindow = 1 << 15;  // keeps every index within a plane inside an int

// Each pair is down, then across. Padding is zeros, on both sides.
struct Window {
  using Pair = std::array<int64_t, 2>;
  Pair kernel = {1, 1}, stride = {1, 1}, padding = {0, 0}, dilation = {1, 1};
};

// The height and width that `window` turns the last two axes of `input` into. Throws an InputError
// that starts with `what` if it doesn't fit.
Window::Pair positions_of(const std::string& what, const Window& window, const Shape& input);

// The same for an op, which `name` names in messages.
primitive::WindowGeometry geometry_of(const char* name, const Window& window, const Shape& images);

// Images seen as [batch, height, width, channels].
Tensor by_pixel(const Tensor& images);
// Whether they are images that are contiguous only in that order.
bool is_channels_last(const Tensor& tensor);

}  // namespace approxnn
