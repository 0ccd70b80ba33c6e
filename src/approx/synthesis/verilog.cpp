#include "approx/synthesis/verilog.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "core/message.hpp"
#include "core/netlist.hpp"

namespace approxnn {
namespace {

using fmt::arg;

// The first line tells `lut import` how to read the ports. A user's name reaches the file only as
// letters, digits and underscores.
std::string module_around(const std::string& body, const std::string& name,
                          const TableFormat& format) {
  std::string identifier = "mul_";
  for (const unsigned char letter : name) identifier += std::isalnum(letter) ? letter : '_';
  const auto port = [](bool is_signed, int bits) {
    return fmt::format("{}[{}:0]", is_signed ? "signed " : "", bits - 1);
  };
  return fmt::format(
      "// approxnn table: --kind {}\n{}module {} (\n  input {} a,\n  input {} b,\n  output {} p\n"
      ");\n{}endmodule\n",
      to_string(format.kind),
      format.is_mantissa() ? "// a and b are fractions, and p is {carry, fraction}.\n" : "",
      identifier, port(format.is_signed(Operand::first), format.bits.first),
      port(format.is_signed(Operand::second), format.bits.second),
      port(format.is_signed(), format.entry_bits()), body);
}

std::string trunc_datapath(const Builtin& member) {
  const int bits = member.format.bits.first;
  return fmt::format(
      "  wire [{0}:0] product = {{1'b1, a}} * {{1'b1, b}};\n"
      "  assign p = product[{0}] ? product[{0}:{1}] : {{1'b0, product[{2}:{3}]}};\n",
      2 * bits + 1, bits + 1, 2 * bits - 1, bits);
}

std::string adder_datapath(const Builtin& /*member*/) { return "  assign p = a + b;\n"; }

std::string mbm_datapath(const Builtin& member) {
  const int bits = member.format.bits.first;
  return fmt::format(
      "  wire [{0}:0] sum = (a | 1'b1) + (b | 1'b1);\n"
      "  // The correction is 5/64, or 5/128 after a carry.\n"
      "  wire [{1}:0] corrected = sum + (sum[{0}] ? {0}'d{3} : {0}'d{4});\n"
      "  assign p = corrected[{1}] ? sum\n"
      "           : corrected[{0}] && !sum[{0}] ? {{1'b1, corrected[{2}:0] >> 1}}\n"
      "           : corrected[{0}:0];\n",
      bits, bits + 1, bits - 1, 5 << bits >> 7, 5 << bits >> 6);
}

// Multiplying 1 by 1 leaves only L-Mul's offset.
std::string lmul_sum_of(const Builtin& member) {
  const int bits = member.format.bits.first;
  return fmt::format("  wire [{}:0] sum = a + b + {}'d{};\n", bits + 1, bits,
                     member.family->entry(bits, 0, 0, 0));
}

std::string lmul_datapath(const Builtin& member) {
  const int bits = member.format.bits.first;
  return lmul_sum_of(member) +
         fmt::format(
             "  wire [{0}:0] significand = sum + {2}'d{3};\n"
             "  assign p = significand[{0}] ? significand[{0}:1] : sum[{1}:0];\n",
             bits + 1, bits, bits + 1, 1 << bits);
}

std::string lmul_adder_datapath(const Builtin& member) {
  return lmul_sum_of(member) + fmt::format("  assign p = sum[{0}:0] | {{{1}{{sum[{1}]}}}};\n",
                                           member.format.bits.first, member.format.bits.first + 1);
}

// Baugh and Wooley's array: a partial product of negative weight is inverted, and a constant takes
// away what that adds. Yosys would extend the signs of `a * b`, at a far greater cost.
std::string exact_datapath(const Builtin& member) {
  const TableFormat& format = member.format;
  if (!format.is_signed()) return "  assign p = a * b;\n";
  const auto [rows, columns] = format.bits;
  const uint64_t all = (uint64_t{1} << columns) - 1;
  uint64_t constant = 0;
  std::string text, sum;
  for (int row = 0; row < rows; ++row) {
    const uint64_t negative = (format.is_signed(Operand::second) ? all ^ all >> 1 : 0) ^
                              (format.is_signed(Operand::first) && row == rows - 1 ? all : 0);
    constant -= negative << row;
    text += fmt::format(
        "  wire [{0}:0] row{1} = {{({{{2}{{a[{1}]}}}} & b) ^ {2}'b{3:0{2}b}}} << {1};\n",
        rows + columns - 1, row, columns, negative);
    sum += fmt::format("row{} + ", row);
  }
  return text + fmt::format("  assign p = {}{}'h{:x};\n", sum, rows + columns,
                            constant & ((uint64_t{1} << (rows + columns)) - 1));
}

// `core` drives `magnitude` from the operands' magnitudes, `x` and `y`.
std::string on_magnitudes(const TableFormat& format, const std::string& core) {
  std::string text;
  std::vector<std::string> signs;
  for (const auto& [side, port, name] :
       {std::tuple(Operand::first, 'a', 'x'), {Operand::second, 'b', 'y'}}) {
    const int top = format.bits.of(side) - 1;
    if (format.is_signed(side)) signs.push_back(fmt::format("{}[{}]", port, top));
    text += fmt::format(
        "  wire [{}:0] {} = {}{};\n", top, name,
        format.is_signed(side) ? fmt::format("{} ? -{} : ", signs.back(), port) : "", port);
  }
  return fmt::format("{}  wire [{}:0] magnitude;\n{}  assign p = {}magnitude;\n", text,
                     format.entry_bits() - 1, core,
                     signs.empty() ? "" : join(signs, " ^ ") + " ? -magnitude : ");
}

std::string truncpp_datapath(const Builtin& member) {
  const auto [rows, columns] = member.format.bits;
  std::string text;
  std::vector<std::string> terms;
  for (int row = 0; row < rows; ++row) {
    const int dropped = std::max(member.parameter - row, 0);
    if (dropped >= columns) continue;
    text += fmt::format("  wire [{0}:0] row{1} = ({{{2}{{x[{1}]}}}} & y[{3}:{4}]) << {5};\n",
                        rows + columns - 1, row, columns - dropped, columns - 1, dropped,
                        row + dropped);
    terms.push_back(fmt::format("row{}", row));
  }
  return on_magnitudes(member.format, fmt::format("{}  assign magnitude = {};\n", text,
                                                  terms.empty() ? "0" : join(terms, " + ")));
}

// A priority encoder: how far the operand's leading one lies above bit `lowest`, or 0.
std::string leading_one(const std::string& wire, char operand, int bits, int lowest) {
  const int width = std::max<int>(1, std::bit_width<unsigned>(bits - 1 - lowest));
  std::string text = fmt::format("  wire [{}:0] {} =", width - 1, wire);
  for (int bit = bits - 1; bit > lowest; --bit)
    text += fmt::format(" {}[{}] ? {}'d{} :", operand, bit, width, bit - lowest);
  return text + fmt::format(" {}'d0;\n", width);
}

std::string mitchell_datapath(const Builtin& member) {
  const Widths bits = member.format.bits;
  const int fraction = std::max({bits.first, bits.second, 2}) - 1,
            result = bits.first + bits.second;
  std::string text;
  for (const auto& [operand, width] : {std::pair('x', bits.first), {'y', bits.second}}) {
    text += leading_one(fmt::format("{}_power", operand), operand, width, 0);
    text += fmt::format("  wire [{1}:0] {0}_aligned = {{{0}, {2}'d0}} >> {0}_power;\n", operand,
                        fraction - 1, fraction);
  }
  return on_magnitudes(
      member.format,
      text + fmt::format(
                 "  wire [{top}:0] logarithm = {{x_power, x_aligned}} + {{y_power, y_aligned}};\n"
                 "  wire [{point}:0] significand =\n"
                 "      |x && |y ? {{1'b1, logarithm[{below}:0]}} : {whole}'d0;\n"
                 "  wire [{wide}:0] shifted = significand << logarithm[{top}:{point}];\n"
                 "  assign magnitude = shifted[{wide}:{point}];\n",
                 arg("top", fraction + std::bit_width<unsigned>(result - 1) - 1),
                 arg("point", fraction), arg("below", fraction - 1), arg("whole", fraction + 1),
                 arg("wide", fraction + result - 1)));
}

std::string drum_datapath(const Builtin& member) {
  const Widths bits = member.format.bits;
  std::string text;
  int product_bits = 0;
  for (const auto& [operand, width] : {std::pair('x', bits.first), {'y', bits.second}}) {
    const int kept = std::min(member.parameter, width);
    product_bits += kept;
    text += leading_one(fmt::format("{}_dropped", operand), operand, width, kept - 1);
    text += fmt::format("  wire [{1}:0] {0}_kept = ({0} >> {0}_dropped) | ({0}_dropped != 0);\n",
                        operand, kept - 1);
  }
  return on_magnitudes(
      member.format,
      text +
          fmt::format("  wire [{}:0] product = x_kept * y_kept;\n"
                      "  wire [{}:0] dropped = x_dropped + y_dropped;\n"
                      "  assign magnitude = product << dropped;\n",
                      product_bits - 1,
                      std::bit_width<unsigned>((bits.first + bits.second - product_bits) | 1) - 1));
}

// By Shannon's expansion on the last of the inputs.
std::string expression_of(int truth, std::span<const std::string> inputs) {
  if (inputs.empty()) return truth != 0 ? "1'b1" : "1'b0";
  const int half = 1 << (inputs.size() - 1), all = (1 << half) - 1;
  const int low = truth & all, high = truth >> half;
  const std::string& input = inputs.back();
  const auto rest = [&](int part) { return expression_of(part, inputs.first(inputs.size() - 1)); };
  if (low == high) return rest(low);
  if (low == 0) return high == all ? input : fmt::format("({} & {})", rest(high), input);
  if (high == 0) return low == all ? "~" + input : fmt::format("({} & ~{})", rest(low), input);
  if (high == all) return fmt::format("({} | {})", rest(low), input);
  if (low == all) return fmt::format("({} | ~{})", rest(high), input);
  if (low == (high ^ all)) return fmt::format("({} ^ {})", rest(low), input);
  return fmt::format("({} ? {} : {})", input, rest(high), rest(low));
}

std::string gates_as_verilog(const Netlist& netlist) {
  std::vector<std::string> names = {"1'b0", "1'b1"};
  for (int bit = 0; bit < netlist.first_bits; ++bit) names.push_back(fmt::format("a[{}]", bit));
  for (int bit = 0; bit < netlist.second_bits; ++bit) names.push_back(fmt::format("b[{}]", bit));
  std::string text;
  for (const auto& [truth, inputs] : netlist.gates) {
    const std::array read = {names[inputs[0]], names[inputs[1]], names[inputs[2]]};
    names.push_back(fmt::format("n{}", names.size()));
    text += fmt::format("  wire {} = {};\n", names.back(), expression_of(truth & 0xFF, read));
  }
  for (size_t bit = 0; bit < netlist.outputs.size(); ++bit)
    text += fmt::format("  assign p[{}] = {};\n", bit, names[netlist.outputs[bit]]);
  return text;
}

}  // namespace

std::string verilog_of(const Builtin& builtin) {
  static const std::map<std::string, std::string (*)(const Builtin&)> datapaths = {
      {"trunc:M", trunc_datapath},
      {"mitchell:M", adder_datapath},
      {"mbm:M", mbm_datapath},
      {"lmul:M", lmul_datapath},
      {"lmul_adder:M", lmul_adder_datapath},
      {"exact:T", exact_datapath},
      {"truncpp:T:K", truncpp_datapath},
      {"mitchell:T", mitchell_datapath},
      {"drum:T:K", drum_datapath}};
  return module_around(datapaths.at(builtin.family->pattern())(builtin), builtin.name(),
                       builtin.format);
}

std::optional<Builtin> builtin_written_as(const std::string& text) try {
  constexpr std::string_view kStart = "\nmodule mul_";
  if (text.find(kStart) == text.npos) return std::nullopt;
  const size_t start = text.find(kStart) + kStart.size();
  std::string name = text.substr(start, text.find(' ', start) - start);
  std::ranges::replace(name, '_', ':');
  const std::optional<Builtin> builtin = parse_builtin(name);
  return builtin && verilog_of(*builtin) == text ? builtin : std::nullopt;
} catch (const InputError&) {
  return std::nullopt;  // a user's module with a name like ours
}

std::string verilog_of(const Table& table) {
  const Netlist* gates = (table.logic ? table.logic : table.netlist).get();
  if (gates == nullptr)
    reject(
        "{}: only its products are stored, not its gates, so its Verilog would be a ROM; for one, "
        "write a .mem file",
        in_quotes(table.name));
  return module_around(gates_as_verilog(*gates), table.name, table.format);
}

std::string verilog_of(const Multiplier& multiplier) {
  const auto builtin = multiplier.is_builtin() ? parse_builtin(multiplier.name()) : std::nullopt;
  return builtin ? verilog_of(*builtin) : verilog_of(multiplier.require_table());
}

}  // namespace approxnn
