#include <doctest/doctest.h>

#include "approx/analysis/difference.hpp"
#include "approx/gate_arithmetic.hpp"
#include "approx/wide_product.hpp"
#include "backends/devices.hpp"
#include "core/random.hpp"
#include "support/files.hpp"

namespace approxnn {
namespace {

Multiplier named(const std::string& name) { return Multiplier::load(name, {}, ignore_warning); }

Netlist exact_gates(int bits) {
  Netlist netlist{bits, bits};
  netlist.outputs = gates::array_product(netlist, 0, netlist.first(), netlist.second());
  return netlist;
}

TEST_CASE("an exact circuit on significands is the formula of trunc, in a matrix product too") {
  const auto backend = open_device("cpu", 2);
  const Tensor a = uniform(*backend, {5, 300}, {1, 0}, -2, 2);
  const Tensor b = uniform(*backend, {300, 9}, {1, 1}, -2, 2);
  for (const int bits : {7, 12, kMaxFormulaBits}) {
    CAPTURE(bits);
    const Multiplier circuit(
        table_of({TableKind::mantissa, {bits, bits}}, mantissa_netlist(exact_gates(bits + 1)), ""));
    const Multiplier formula = named("trunc:" + std::to_string(bits));
    if (bits < kMaxFormulaBits) CHECK(compare(circuit, formula).count == 0);
    CHECK(circuit.on(*backend)(a, b).to_host() == formula.on(*backend)(a, b).to_host());
  }
}

TEST_CASE("products of significands outside [1, 4) are clamped") {
  const TableFormat format{TableKind::mantissa, {2, 2}};
  const Table doubled = table_of(format, mantissa_netlist(exact_gates(3), 1), "");
  CHECK(doubled.at(0, 1) == 0b101);  // 2 x 1.25
  CHECK(doubled.at(2, 2) == 0b111);  // 2 x 2.25
  Netlist halving = exact_gates(3);
  halving.outputs.erase(halving.outputs.begin());
  CHECK(table_of(format, mantissa_netlist(halving), "").at(1, 1) == 0);
}

TEST_CASE("a netlist and its table are one circuit, with signs beside them too") {
  const auto backend = open_device("cpu", 1);
  const std::vector<float> firsts = {-511, -256, -1, 0, 3, 511}, seconds = {-15, -1, 0, 7, 15};
  const Tensor a = Tensor::from_host(*backend, firsts.data(), {6, 1});
  const Tensor b = Tensor::from_host(*backend, seconds.data(), {1, 5});
  for (const char* name : {"mitchell:u9x4", "truncpp:u9xs5:3", "truncpp:s10xu4:5"}) {
    CAPTURE(name);
    const Multiplier netlist = named(name), table(tabulated(netlist.require_table()));
    CHECK(netlist.sha256() == table.sha256());
    CHECK(canonical_sha256(transposed(*netlist.table())) ==
          canonical_sha256(transposed(*table.table())));
    std::vector<int64_t> expected;
    for (const float first : firsts)
      for (const float second : seconds)
        expected.push_back(table.entry(std::abs(first), std::abs(second)) *
                           (first * second < 0 ? -1 : 1));
    for (const Multiplier& circuit : {netlist, table})
      CHECK(wide_product(*backend, circuit, true)(a, b).to_host<int64_t>() == expected);
  }
}

}  // namespace
}  // namespace approxnn
