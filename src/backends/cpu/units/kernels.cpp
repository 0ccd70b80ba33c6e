// Compiled once for each instruction set, with its vectors' lanes and a name for the result.
#include "backends/cpu/units/by_rule.hpp"
#include "backends/cpu/units/packing.hpp"
#include "backends/cpu/units/quick_sums.hpp"

namespace approxnn::cpu {
namespace {

template <class Accumulator>
constexpr QuickSum kQuick{add_in_order<Accumulator, Listed>, add_in_order<Accumulator, Fused>};

}  // namespace

extern constinit const UnitKernels APPROXNN_UNIT_KERNELS{
    .name = kLanes == 16  ? "avx512 unit"
            : kLanes == 8 ? "avx2 unit"
                          : "portable unit",
    .width = kWidth,
    .extent = extent,
    .copy_panel = copy_panel,
    .codes = codes,
    .fractions = fractions,
    .row_pairs = row_pairs,
    .panel_pairs = panel_pairs,
    .row_exponents = row_exponents,
    .panel_exponents = panel_exponents,
    .exact = list_exact,
    .mantissa_table = list_table,
    .trunc = list_trunc,
    .mitchell = list_mitchell,
    .look_up = look_up,
    .expand = expand,
    .draw = draw,
    .round_products = round_products,
    .add = add,
    .add_float32 = add_float32,
    .add_blocks = add_blocks,
    .add_int64 = add_int64,
    .float32 = kQuick<Float32>,
    .toward_zero = kQuick<TowardZero>,
    .tensor_core = {tensor_core<Listed>, tensor_core<Fused>},
    .nearest = {kQuick<NearestEven<Guard::none>>, kQuick<NearestEven<Guard::saturating>>,
                kQuick<NearestEven<Guard::overflowing>>, kQuick<NearestEven<Guard::any>>},
    .nearest_normal = {kQuick<NearestEvenNormal<Guard::none>>,
                       kQuick<NearestEvenNormal<Guard::saturating>>,
                       kQuick<NearestEvenNormal<Guard::overflowing>>},
    .round_products_quickly = round_products_quickly,
    .float32_of_rounded = add_in_order<Float32, Rounded>,
    .float32_of_pairs = add_pairs,
    .add_int32 = add_int32};

}  // namespace approxnn::cpu
