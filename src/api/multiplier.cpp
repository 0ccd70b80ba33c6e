#include "api/handles.hpp"
#include "approx/analysis/export.hpp"
#include "approx/analysis/metrics.hpp"

namespace approxnn::v1 {

Multiplier::Multiplier(const std::string& name, const OnWarning& on_warning) {
  guarded([&] {
    state_ = std::make_shared<State>(
        State{approxnn::Multiplier::load(name, {}, or_ignored(on_warning))});
  });
}

Multiplier::Multiplier(const std::string& name, Kind kind, int first_bits, int second_bits,
                       const std::function<int64_t(int, int)>& product) {
  if (!product) throw InputError("multiplier: the function is empty");
  static_assert(static_cast<int>(Kind::signed_unsigned) ==
                static_cast<int>(TableKind::signed_unsigned));
  const auto table_kind = static_cast<TableKind>(kind);
  guarded([&] {
    state_ = std::make_shared<State>(
        State{api::tabulated(name, {table_kind, {first_bits, second_bits}}, product)});
  });
}

std::string Multiplier::sha256() const { return inner(*this).sha256(); }

Metrics Multiplier::metrics() const {
  const approxnn::Metrics m = guarded([&] { return measure(inner(*this)); });
  return {m.mae,         m.wce,          m.mse,          m.ep_percent,
          m.mre_percent, m.wcre_percent, m.bias_percent, m.symmetric};
}

void Multiplier::save(const std::filesystem::path& path) const {
  guarded([&] { export_multiplier(path, inner(*this)); });
}

Multipliers::Multipliers(const Multiplier& single)
    : forward(single),
      weight_gradient(inner(single).serves_backward() ? single : Multiplier()),
      input_gradient(weight_gradient) {}

}  // namespace approxnn::v1
