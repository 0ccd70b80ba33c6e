#include "study/sweep/unit_variants.hpp"

#include <algorithm>

#include "approx/arithmetic/passes.hpp"
#include "approx/unit_keys.hpp"
#include "core/message.hpp"
#include "study/sweep/comparison.hpp"

namespace approxnn {
namespace {

struct UnitVariant {
  std::vector<Change> changes;
  VariantLabel label;
};

std::vector<UnitVariant> unit_variants(const std::vector<Change>& changes, size_t candidates) {
  std::vector<UnitVariant> variants(1);
  for (const Change& change : changes) {
    const Setting& given = change.value;
    const bool is_axis = change.source == Change::Source::vary;
    if (is_axis && (given.kind != Setting::Kind::list || given.children.empty()))
      reject("{}: vary: give {} a list of values, as in [fp16, fp32]", given.origin,
             in_quotes(given.key));
    if (is_axis && candidates * variants.size() * given.children.size() > kMaxCandidates)
      reject("{}: brings the units past the limit of {}", change.where,
             with_commas(kMaxCandidates));
    for (const UnitVariant& before : std::exchange(variants, {}))
      for (const Setting& value : is_axis ? given.children : std::list{given}) {
        UnitVariant& variant = variants.emplace_back(before);
        variant.changes.emplace_back(given.key, value, change.source);
        if (is_axis) variant.label.emplace_back(printable(given.key), one_line(value));
      }
  }
  return variants;
}

}  // namespace

bool changes_unit(const Change& change) {
  const std::string section = "multiplier.";
  if (!change.key.starts_with(section)) return false;
  const std::string rest = change.key.substr(section.size());
  return std::ranges::count(kPassNames, rest.substr(0, rest.find('.'))) == 0;
}

Candidate own_multiplier(Setting& model, const Warn& warn) {
  const auto refuse = [](const Setting& own) {
    reject(
        "{}: the model has a multiplier for one layer or pass; list the study's own under "
        "'multipliers'",
        own.origin);
  };
  if (Setting* layers = model.find("layers"))
    for (Setting& layer : layers->children)
      if (const Setting* own = layer.find("multiplier")) refuse(*own);
  Setting* own = model.find("multiplier");
  if (own == nullptr) return candidate_in_memory({}, model.origin);
  for (const char* pass : kPassNames)
    if (own->find(pass) != nullptr) refuse(*own);
  return candidate_in_memory(read_multiplier(*own, "multiplier", {}, warn), own->origin);
}

std::vector<Candidate> with_unit_changes(const std::vector<Candidate>& candidates,
                                         const std::vector<Change>& changes, const Warn& warn) {
  if (changes.empty()) return candidates;
  const std::vector<UnitVariant> variants = unit_variants(changes, candidates.size());
  std::vector<Candidate> units;
  for (const Candidate& candidate : candidates) {
    const std::string& origin = changes[0].value.origin;
    const Setting base = candidate_in_memory(candidate.multiplier, origin).source;
    std::map<std::string, const UnitVariant*> made;  // by hash
    for (const UnitVariant& variant : variants) {
      Setting model{.kind = Setting::Kind::map};
      set_at(model, "multiplier", base);
      apply(variant.changes, model, warn);
      const Multiplier unit = read_multiplier(*model.find("multiplier"), "multiplier",
                                              {{base.text, candidate.multiplier}}, warn);
      if (const auto [twin, is_new] = made.emplace(unit.sha256(), &variant); !is_new)
        reject("{}: vary: '{}' and '{}' come to the same unit; keep one", origin,
               to_string(twin->second->label), to_string(variant.label));
      units.push_back(candidate_in_memory(unit, origin));
      units.back().label = variant.label;
    }
  }
  keep_distinct(units);
  return units;
}

}  // namespace approxnn
