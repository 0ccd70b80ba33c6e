#include "selftest/selftest.hpp"

#include "core/message.hpp"

namespace approxnn {

std::string first_difference(const std::vector<float>& found, const std::vector<float>& expected,
                             const std::vector<float>& tolerances) {
  if (found.size() != expected.size())
    return fmt::format("{} elements, not {}", found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    const bool same = rules::bits_of(found[i]) == rules::bits_of(expected[i]) ||
                      (std::isnan(found[i]) && std::isnan(expected[i])) ||
                      (!tolerances.empty() && std::abs(found[i] - expected[i]) <= tolerances[i]);
    if (!same) return fmt::format("element {} is {:a}, not {:a}", i, found[i], expected[i]);
  }
  return {};
}

std::vector<CaseResult> compare_with_reference(Backend& backend) {
  std::vector<CaseResult> results = compare_products_with_reference(backend);
  for (const auto compare :
       {compare_wide_products_with_reference, compare_primitives_with_reference,
        compare_image_ops_with_reference, compare_image_products_with_reference})
    for (CaseResult& result : compare(backend)) results.push_back(std::move(result));
  for (CaseResult& result : compare_formats_with_reference(backend))
    results.push_back(std::move(result));
  for (CaseResult& result : compare_units_with_reference(backend))
    results.push_back(std::move(result));
  return results;
}

}  // namespace approxnn
