// Just enough of each language's grammar to find names. The compiler judges the rest.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace approxnn {

enum class Language : uint8_t { c, verilog, vhdl, python, matlab };

using Tokens = std::span<const std::string_view>;

// Words, numbers and single marks, without comments, strings, directives and attributes.
std::vector<std::string_view> tokenize(std::string_view text, Language language);

bool is_name(std::string_view token);
bool contains(Tokens tokens, std::string_view token);

// What lies between the bracket at `open` and its partner, or the end if it has none.
Tokens inside(Tokens tokens, size_t open);

// The parts between the commas that are in no bracket. A last, empty part is left out.
std::vector<Tokens> split_at_commas(Tokens tokens);

// The name that a declaration such as `const int a = 0` or `input [7:0] a` declares, or nothing.
std::string_view declared_name(Tokens declaration);

}  // namespace approxnn
