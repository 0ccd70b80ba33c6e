// What the names of functions, ports and columns say about them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace approxnn {

// In lower case: "approxMul16_b" gives approx, mul, 16 and b.
std::vector<std::string> words_of(std::string_view name);

// `words` are in lower case, with a space between each two.
bool has_any_word(std::string_view name, std::string_view words);

constexpr const char* kWordsForExact =
    "exact accurate ref reference expected golden true correct ideal";

bool is_named_as_multiplier(std::string_view function);
// True for a function that is named as one which uses a multiplier, or measures it.
bool is_named_as_user(std::string_view function);

// True for two operands that are named as a second and a first: b and a, or in2 and in1.
bool are_reversed(std::string_view one, std::string_view other);

}  // namespace approxnn
