// An integer convolution's operands as codes, without a matrix of float32 patches. The sums are
// exact, so their depth may run over [four channels][offset][channel among the four]. A quad of
// codes is then one pixel of four channels, and moves as one word.
#pragma once

#include "backends/cpu/gemm/integer_codes.hpp"
#include "core/image_product.hpp"

namespace approxnn::cpu {

bool packs_from_images(const ImageProductShape& shape);

void write_totals(const ImageProduct& product, Backend& backend);

// A line for each image and position.
PackedCodes codes_of_patches(const ImageProduct& product, int bits, Workspace& workspace);
// From [filter][channel, offset], in the same order of depth.
PackedCodes codes_of_filters(const View& filters, int offsets, int bits, Workspace& workspace);

}  // namespace approxnn::cpu
