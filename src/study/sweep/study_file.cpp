#include "study/sweep/study_file.hpp"

#include <algorithm>
#include <set>

#include "core/message.hpp"
#include "io/section.hpp"
#include "study/operand_order.hpp"
#include "study/records.hpp"
#include "study/sweep/unit_variants.hpp"
#include "train/run/run_folder.hpp"

namespace approxnn {
namespace {

using Kind = Setting::Kind;
using Source = Change::Source;

constexpr int64_t kMaxVariantValues = 1'000'000;

std::list<Setting> items_of(const Setting& setting) {
  return setting.kind == Kind::list ? setting.children : std::list{setting};
}

Passes read_passes(const Setting& setting, StudyMode mode) {
  if (mode == StudyMode::evaluate)
    reject("{}: passes: mode evaluate runs only the forward pass; remove this key", setting.origin);
  const std::vector<std::string> words = {kPassNames[0], kPassNames[1], kPassNames[2], "backward",
                                          "all"};
  constexpr Passes kMeanings[] = {0b001, 0b010, 0b100, 0b110, 0b111};
  Passes passes;
  for (const Setting& item : items_of(setting)) {
    const auto found = std::ranges::find(words, lower_case(item.text));
    if (found == words.end())
      reject("{}: passes: found {}; {}", item.origin, in_quotes(one_line(item)),
             suggest(item.text, words));
    passes |= kMeanings[found - words.begin()];
  }
  if (passes.none()) reject("{}: passes: is empty; use one of: {}", setting.origin, join(words));
  return passes;
}

// The entries of `set`, `vary` or `finetune`.
std::vector<Change> changes_under(Section& top, const std::string& key, Source source,
                                  const Warn& warn) {
  const Setting* map = top.find(key);
  if (map == nullptr) return {};
  if (map->kind != Kind::map)
    reject("{}: give the model's keys and their values, as in {{training.epochs: {}}}",
           top.where(key), source == Source::vary ? "[1, 3]" : "3");
  std::vector<Change> changes;
  for (const Setting& entry : map->children) {
    const Change& change = changes.emplace_back(entry.key, entry, source);
    const bool sets_seed = change.key == "training.seed";
    if (sets_seed || (change.key.find("multiplier") != change.key.npos &&
                      (source == Source::finetune || !changes_unit(change))))
      reject("{}: {}: the study itself sets {}; use its key {}", entry.origin, key,
             in_quotes(entry.key),
             sets_seed ? "seeds" : "multipliers, or passes; a dense layer stays exact");
    // To YAML, a forgotten value is null too.
    if (entry.kind == Kind::empty && source != Source::vary)
      warn(fmt::format("{}: {}: {} has no value, so it is taken out of the model", entry.origin,
                       key, in_quotes(entry.key)));
  }
  return changes;
}

// `before` is the model as it is without this change.
void warn_of_dropped_keys(Setting& before, Change change, const Warn& warn) {
  const Setting* old = before.find(change.key);
  if (old == nullptr || change.value.kind != Kind::map || change.value.find("type") != nullptr)
    return;
  for (const Setting& child : old->children)
    if (change.value.find(child.key) == nullptr)
      warn(
          fmt::format("{0}: replaces all of {1}, so the model's {1}.{2} is dropped; to keep it, "
                      "write keys such as training.epochs",
                      change.value.origin, change.key, child.key));
}

// Before any variant is made, since each has its own copy of the model.
void require_within_limits(const Section& top, const Setting& model,
                           const std::vector<Change>& changes, size_t runs) {
  double variants = 1, values = static_cast<double>(model.count_values());
  for (const Change& change : changes) {
    const Setting& value = change.value;
    const bool is_axis = change.source == Source::vary;
    if (is_axis && (value.kind != Kind::list || value.children.empty()))
      reject("{}: vary: give {} a list of values, as in [100, 300]", value.origin,
             in_quotes(value.key));
    const double choices = is_axis ? static_cast<double>(value.children.size()) : 1;
    variants *= choices;
    values += static_cast<double>(value.count_values()) / choices;
  }
  if (const double total = variants * static_cast<double>(runs); total > kMaxRuns)
    reject("{}: asks for {:.0f} runs; the limit is {}", top.where(), total, with_commas(kMaxRuns));
  if (variants * values > kMaxVariantValues)
    reject("{}: makes {:.0f} models of about {:.0f} values each; the limit is {} values in all",
           top.where("vary"), variants, values, with_commas(kMaxVariantValues));
}

std::vector<Variant> crossed(const std::vector<Variant>& variants, const Setting& axis,
                             StudyMode mode) {
  std::vector<Variant> result;
  for (const Variant& before : variants)
    for (const Setting& value : axis.children) {
      Variant& variant = result.emplace_back(before);
      variant.label.emplace_back(printable(axis.key), one_line(value));
      if (axis.key == "passes")
        variant.passes = read_passes(value, mode);
      else
        variant.changes.emplace_back(axis.key, value, Source::vary);
    }
  return result;
}

void make_models(Variant& variant, Setting& model, bool has_pretraining, const Warn& warn) {
  std::vector<Change> changes = variant.changes;
  std::erase_if(changes, [](const Change& change) { return change.source == Source::finetune; });
  apply(changes, variant.pretraining = model, warn);
  for (const Change& change : variant.changes) {
    const bool tunes = change.source == Source::finetune;
    warn_of_dropped_keys(tunes ? variant.pretraining : model, change, warn);
    if (!tunes) continue;
    // What `set` gave to a section that `finetune` replaces has served the pretraining.
    std::erase_if(changes, [&](const Change& earlier) {
      return has_pretraining && earlier.source == Source::set && change.encloses(earlier);
    });
    changes.push_back(change);
  }
  apply(changes, variant.model = model, has_pretraining ? Warn(ignore_warning) : warn);
}

std::vector<Variant> read_variants(Section& top, const StudyFile& study, Setting& model,
                                   const std::vector<Change>& changes, const Warn& warn) {
  require_within_limits(top, model, changes,
                        study.candidates.size() * std::max<size_t>(1, study.seeds.size()) *
                            (study.scores_before ? 2 : 1));

  std::vector<Variant> variants(1);
  const Setting* passes = top.find("passes");
  if (passes != nullptr) variants[0].passes = read_passes(*passes, study.mode);
  for (const Change& change : changes) {
    if (change.source == Source::finetune && study.mode != StudyMode::finetune)
      reject("{}: is used only with 'mode: finetune'", top.where("finetune"));
    if (change.key == "passes" && passes != nullptr)
      reject("{}: would cancel {}; keep one", change.where, top.where("passes"));
    if (change.source == Source::vary)
      variants = crossed(variants, change.value, study.mode);
    else
      for (Variant& variant : variants) variant.changes.push_back(change);
  }
  for (Variant& variant : variants) make_models(variant, model, !study.init, warn);
  return variants;
}

std::vector<Variant> with_twins_before_finetuning(const std::vector<Variant>& variants) {
  std::vector<Variant> both;
  for (const Variant& variant : variants) {
    Variant& before = both.emplace_back(variant);
    before.label.push_back(finetuned_label(false));
    before.model = before.pretraining;
    both.emplace_back(variant).label.push_back(finetuned_label(true));
  }
  return both;
}

void read_candidates(Section& top, StudyFile& study, Setting& model,
                     const std::vector<Change>& unit_changes, const Warn& warn) {
  // A unit's keys may change the model's own multiplier.
  std::vector<Candidate> listed =
      top.find("multipliers") == nullptr && !unit_changes.empty()
          ? std::vector{own_multiplier(model, warn)}
          : list_candidates(items_of(top.require("multipliers")), warn,
                            study.costs && asks_for_synthesis(*study.costs));
  listed = with_unit_changes(listed, unit_changes, warn);
  if (listed.empty()) reject("{}: is empty; list some, as in [mbm:7]", top.where("multipliers"));
  if (top.flag("both_orders", false)) add_swapped(listed);
  study.compare(listed);
}

void read_seeds_and_weights(Section& top, StudyFile& study) {
  if (top.find("seeds") != nullptr) study.seeds = top.integers("seeds", 0, INT64_MAX);
  if (std::set(study.seeds.begin(), study.seeds.end()).size() < study.seeds.size())
    reject("{}: a seed is listed twice, which would make the intervals too narrow; keep one",
           top.where("seeds"));
  if (top.find("init") == nullptr) return;
  if (study.mode == StudyMode::train)
    reject("{}: mode train starts from scratch; use mode evaluate or finetune", top.where("init"));
  if (study.mode == StudyMode::evaluate && study.seeds.size() > 1)
    reject("{}: every seed would score the same weights, those of init; give one seed",
           top.where("seeds"));
  const Path path = top.path("init");
  std::error_code unreadable;
  study.init = is_directory(path, unreadable) ? path / kWeightsFile : path;
}

}  // namespace

StudyFile read_study(Setting file, const Warn& warn) {
  StudyFile study;
  study.name = file.origin;
  study.text = to_yaml(file);
  Section top(file, "");
  top.require_version_up_to(kStudyVersion);
  study.mode = top.choice<StudyMode>("mode", {"train", "evaluate", "finetune"}, StudyMode::train);
  Setting model = top.require("model");
  if (model.kind != Kind::map) model = read_yaml(top.path("model"));
  std::vector<Change> model_changes, unit_changes;
  for (const auto& [key, source] :
       {std::pair("set", Source::set), {"vary", Source::vary}, {"finetune", Source::finetune}})
    for (Change& change : changes_under(top, key, source, warn))
      (changes_unit(change) ? unit_changes : model_changes).push_back(std::move(change));
  if (const Setting* costs = top.find("costs"))
    study.costs = is_word_for_synthesis(costs->text) ? Path(costs->text) : top.path("costs");
  read_candidates(top, study, model, unit_changes, warn);
  read_seeds_and_weights(top, study);
  study.scores_before = top.flag("score_before", false);
  if (study.scores_before && study.mode != StudyMode::finetune)
    reject("{}: is used only with 'mode: finetune'", top.where("score_before"));
  study.variants = read_variants(top, study, model, model_changes, warn);
  if (study.scores_before) study.variants = with_twins_before_finetuning(study.variants);
  for (const Variant& variant : study.variants) study.labels.push_back(variant.label);
  const auto measure =
      top.choice<EnergyMeasure>("energy", energy_measure_names(), EnergyMeasure::automatic);
  top.finish();
  study.energy_model = EnergyModel(study.candidates, study.costs, measure, warn);
  return study;
}

}  // namespace approxnn
