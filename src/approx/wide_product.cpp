#include "approx/wide_product.hpp"

#include "approx/gate_arithmetic.hpp"
#include "core/wide_table.hpp"

namespace approxnn {

Product wide_product(Backend& backend, const Multiplier& multiplier, bool signs) {
  const Table& table = multiplier.require_table();
  const TableFormat& format = table.format;
  const auto side = [&](Operand operand) -> rules::TableSide {
    return {format.bits.of(operand), format.lowest(operand), signs && !format.is_signed(operand)};
  };
  const rules::TableSide first = side(Operand::first), second = side(Operand::second);
  if (!table.netlist) {
    const WideTable shared{{table.entries.data(), first, second},
                           std::make_shared<const Multiplier>(multiplier)};
    return Product(backend, {.kind = CircuitKind::wide_table, .wide_table = &shared});
  }
  const Netlist netlist =
      first.is_magnitude || second.is_magnitude
          ? gates::with_signs(*table.netlist, first.is_magnitude, second.is_magnitude, 1)
          : *table.netlist;
  return Product(
      backend, {.kind = format.is_mantissa() ? CircuitKind::mantissa_netlist : CircuitKind::netlist,
                .netlist = &netlist});
}

}  // namespace approxnn
