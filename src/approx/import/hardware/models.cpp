#include "approx/import/hardware/models.hpp"

#include <algorithm>
#include <bit>

#include "approx/import/formats.hpp"
#include "approx/import/hardware/clocking.hpp"
#include "approx/import/hardware/vhdl_testbench.hpp"
#include "approx/import/hardware/yosys.hpp"
#include "approx/import/probes.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

struct WiredDesign {
  WiredDesign(YosysDesign design, const ImportRequest& request)
      : read(std::move(design)),
        wiring(
            choose_wiring(read.design, fmt::format("{}: module {}", read.file, read.top), request)),
        where(fmt::format("{}: {} (first {}, second {})", read.file, read.top, wiring.first.name,
                          wiring.second.name)) {
    if (wiring.first.format != wiring.second.format)
      reject("{}: its operands' exponents or fractions differ in width", where);
  }

  PortTypes types() const {
    const auto& [first, second, product, controls, tied, done] = wiring;
    return {{first.width(), second.width()},
            product.width(),
            first.is_signed(),
            second.is_signed(),
            first.format};
  }

  CircuitModel blank_model() const {
    return {.where = where,
            .file = read.file,
            .has_sign_ports = wiring.first.has_sign_port && !wiring.first.format};
  }

  YosysDesign read;
  Wiring wiring;
  std::string where;
};

// The arguments of these two must outlive the model.
CircuitModel vhdl_model(const WiredDesign& design, const VhdlSources& sources, int cycles) {
  CircuitModel model = design.blank_model();
  model.run = [&design, &sources, cycles](const std::vector<Operands>& pairs) {
    return simulate_vhdl(sources, design.read.design, design.wiring, cycles, pairs, design.where);
  };
  return model;
}

CircuitModel gate_model(const WiredDesign& design, const SettledResult& settled) {
  const bool has_latches =
      !design.read.design.delays.empty() && !design.wiring.has(Control::Role::clock);
  CircuitModel model = design.blank_model();
  model.run = [&design, &settled, has_latches](const std::vector<Operands>& pairs) {
    std::vector<int64_t> results(pairs.size() + 64);
    settled.logic.evaluate(settled.bits, pairs, [&](size_t start, const std::vector<Lanes>& bits) {
      uint64_t unknown = 0;
      for (size_t bit = 0; bit < bits.size(); ++bit) {
        unknown |= bits[bit].unknown;
        for (int lane = 0; lane < 64; ++lane)
          results[start + lane] |= static_cast<int64_t>((bits[bit].value >> lane & 1) << bit);
      }
      if (unknown != 0)
        throw NotSynthesisable(fmt::format(
            "{} has x or z bits; {}",
            call_with(design.where, pairs[start + std::countr_zero(unknown)], design.types()),
            has_latches
                ? "a table needs a circuit with no latch, and with a --clock for any flip-flop"
                : "is a wire undriven or driven twice, a register never reset, or a case "
                  "missing?"));
    });
    results.resize(pairs.size());
    return results;
  };
  model.gates = std::make_shared<Netlist>(settled.logic.netlist(settled.bits));
  model.may_be_unknown = settled.logic.reads_unknowns(settled.bits);
  return model;
}

// GHDL's synthesis gets a few operations wrong without a word, so its simulation has the last say.
CircuitModel checked_model(const WiredDesign& design, const SettledResult& settled,
                           const ImportRequest& request) {
  CircuitModel gates = gate_model(design, settled);
  if (!design.read.vhdl) return gates;
  const int cycles = design.wiring.has(Control::Role::clock) ? settled.cycles : 0;
  CircuitModel simulated = vhdl_model(design, *design.read.vhdl, cycles);
  const Widths bits = settled.logic.bits();
  const std::vector<Operands> pairs = some_trial_pairs(bits, cycles > 0 ? 512 : 4096);
  try {
    if (gates.run(pairs) == simulated.run(pairs)) return gates;
    request.inform(design.where + ": GHDL's synthesis differs from its simulation, which is used");
  } catch (const NotSynthesisable&) {
    request.inform(design.where + ": its gates leave the result unknown, so it is simulated");
  } catch (const InputError& error) {
    request.warn(
        fmt::format("GHDL's synthesis could not be checked: {}", first_lines(error.what(), 2)));
    return gates;
  }
  // The latency was that of the gates, which are now in doubt.
  const std::vector<Operands> few = some_trial_pairs(bits, 64);
  if (cycles > 0 &&
      simulated.run(few) != vhdl_model(design, *design.read.vhdl, 2 * kMostLatency + 1).run(few))
    reject(
        "{}: in GHDL's simulation its result never settles, or settles later than in its synthesis",
        design.where);
  return simulated;
}

// VHDL that only a simulator takes. If that fails too, it throws what the synthesis said.
Table from_behavioural_vhdl(const ImportRequest& request, const std::string& obstacle,
                            const std::function<Table(const CircuitModel&)>& use) try {
  const ScratchFolder scratch;
  const WiredDesign design(read_with_yosys(request, scratch, true), request);
  if (!design.wiring.controls.empty() || !design.read.vhdl) throw NotSynthesisable(obstacle);
  CircuitModel model = vhdl_model(design, *design.read.vhdl, 0);
  read_port_types(model, design.types(), request);
  return use(model);
} catch (const NotSynthesisable&) {
  throw InputError(obstacle);
}

}  // namespace

std::string call_with(const std::string& where, Operands pair, const PortTypes& ports) {
  // As the user would write it: in decimal with its sign, or a float's bits in hexadecimal.
  const auto shown = [](uint32_t operand, int bits, bool is_signed) {
    if (bits > kMaxTabulatedBits) return fmt::format("'h{:x}", operand);
    return std::to_string(is_signed ? sign_extended(operand, bits) : operand);
  };
  return fmt::format("{}: f({}, {})", where,
                     shown(pair.first, ports.bits.first, ports.is_first_signed),
                     shown(pair.second, ports.bits.second, ports.is_second_signed));
}

void read_port_types(CircuitModel& model, const PortTypes& ports, const ImportRequest& request) {
  const Widths bits = ports.bits;
  model.bits = bits;
  model.result_bits = ports.result_bits;
  model.kind = request.reading.kind.value_or(
      ports.format ? TableKind::mantissa
                   : integer_kind(ports.is_first_signed, ports.is_second_signed));
  const bool is_mantissa = model.kind == TableKind::mantissa;
  const bool has_equal_ports = bits == Widths{ports.result_bits, ports.result_bits};
  const bool has_floats = is_mantissa && has_equal_ports && (bits.first >= 8 || ports.format);
  if (has_equal_ports && TableFormat{model.kind}.is_integer() && bits.first > kMaxTabulatedBits &&
      !request.shift)
    reject(
        "{0}: its result is no wider than its operands. If its ports are floats, add --kind "
        "mantissa; if it keeps the upper half of the product, add --shift {1}",
        model.where, bits.first);
  if (!has_floats && request.reading.bits.value_or(bits) != bits)
    reject("{}: its inputs have {} bits, unlike --bits; leave that out, or set a --parameter{}",
           model.where, to_string(bits),
           is_mantissa ? ". For a mantissa table from an unsigned circuit, give only --significand"
                       : "");
  if (is_mantissa && ports.format && !has_floats)
    reject("{}: its result is not in its operands' format, {}", model.where, ports.format->name());
  if (has_floats && !read_as_floats(model, bits.first, request, ports.format))
    reject(
        "{}: 1 x 1 and 2 x 2 come out wrong in every float format that is read: {}. A circuit of "
        "fractions has one more result bit, the carry",
        model.where,
        ports.format ? ports.format->name() : "float32, float16, bfloat16, E4M3 and E5M2");
}

Table with_hardware_model(const ImportRequest& request,
                          const std::function<Table(const CircuitModel&)>& use) {
  const auto simulate = [&] {
    const ScratchFolder scratch;
    return use(simulated_model(request, scratch));
  };
  const auto are_all = [&](FileFormat format) {
    return std::ranges::all_of(request.files,
                               [&](const std::string& file) { return format_of(file) == format; });
  };
  const bool needs_yosys = !are_all(FileFormat::verilog) ||
                           lower_case(request.simulator) == "yosys" || !request.clock.empty() ||
                           !request.reset.empty() || !request.second.empty();
  if (!request.simulator.empty() && lower_case(request.simulator) != "yosys") {
    if (needs_yosys)
      reject("{}: only Yosys reads VHDL, BLIF, cell libraries, clocks and split operands",
             request.files[0]);
    return simulate();
  }
  bool can_simulate = !needs_yosys && (is_installed("iverilog") || is_installed("verilator"));
  std::string obstacle =
      "Yosys, which reads clocked designs, split ports and Xilinx's primitives, is not installed; "
      "its package is yosys";
  bool says_it_all = false;
  if (is_installed("yosys") || !can_simulate) try {
      const ScratchFolder scratch;
      WiredDesign design(read_with_yosys(request, scratch), request);
      can_simulate &= design.wiring.is_plain();
      const SettledResult settled =
          settle(design.read.design, design.wiring, design.where, request);
      CircuitModel model = checked_model(design, settled, request);
      read_port_types(model, design.types(), request);
      return use(model);
    } catch (const NotSynthesisable& error) {
      if (are_all(FileFormat::vhdl)) return from_behavioural_vhdl(request, error.what(), use);
      if (!can_simulate) throw;
      obstacle = error.what();
      says_it_all = dynamic_cast<const WrongFiles*>(&error) != nullptr;
    }
  try {
    return simulate();
  } catch (const InputError& error) {
    if (says_it_all && dynamic_cast<const ProgramFailure*>(&error) != nullptr)
      throw InputError(obstacle);
    const bool is_modern = extension_of(request.files[0]) == ".sv" && is_installed("iverilog") &&
                           is_installed("verilator");
    reject("{}\n{}{}", first_lines(error.what(), 12), obstacle,
           is_modern ? "\n--simulator verilator reads more of SystemVerilog" : "");
  }
}

}  // namespace approxnn
