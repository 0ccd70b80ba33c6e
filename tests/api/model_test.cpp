#include <doctest/doctest.h>

#include <cfenv>
#include <csignal>
#include <future>
#include <utility>

#include "approxnn/approxnn.hpp"
#include "support/files.hpp"

namespace approxnn::test {
namespace {

const std::string kSpirals = APPROXNN_SOURCE_DIR "/models/spirals.yaml";
const std::vector<float> kPoints = {0.1F, 0.2F, -0.5F, 0.3F, 0.7F, -0.6F};

ModelOptions briefly(const Multiplier& multiplier = "mbm:7") {
  return {.device = Device("cpu", 2), .multiplier = multiplier, .set = {"training.epochs=2"}};
}

std::vector<float> outputs_of(const Model& model) {
  std::vector<float> outputs(9);
  model.predict(kPoints, outputs);
  return outputs;
}

TEST_CASE("two models train on two threads as they do alone") {
  const auto trained = [](const char* name) {
    return outputs_of(train(kSpirals, {}, briefly(name)));
  };
  const auto table_alone = trained("mitchell:7"), exact_alone = trained("exact");
  auto table = std::async(std::launch::async, trained, "mitchell:7");
  CHECK(trained("exact") == exact_alone);
  CHECK(table.get() == table_alone);
  CHECK(table_alone != exact_alone);
}

TEST_CASE("the host's rounding and signal handlers neither matter nor change") {
  const auto expected = outputs_of(train(kSpirals, {}, briefly()));
  const auto handler = std::signal(SIGINT, SIG_IGN);
  std::fesetround(FE_UPWARD);
  const auto found = outputs_of(train(kSpirals, {}, briefly()));
  const int rounding = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK((std::signal(SIGINT, handler) == SIG_IGN));
  CHECK(rounding == FE_UPWARD);
  CHECK(found == expected);
}

TEST_CASE("a stopped run resumes, and then opens with a lambda's table") {
  const TemporaryFolder folder;
  const Multiplier own("own", Multiplier::Kind::mantissa, 7, 7, [](int x, int y) { return x + y; });
  int steps = 0;
  train(kSpirals, {.out = folder.path(), .should_stop = [&] { return ++steps == 3; }},
        briefly(own));
  CHECK_THROWS_AS(Model(folder.path()), InputError);
  const auto count_step = [&] { return ++steps, false; };
  std::vector<int64_t> epochs;
  train(kSpirals,
        {.out = folder.path(),
         .resume = true,
         .on_epoch = [&](const Epoch& epoch) { epochs.push_back(epoch.number); },
         .should_stop = count_step},
        briefly(own));
  CHECK(epochs == std::vector<int64_t>{1, 2});
  const int steps_in_parts = std::exchange(steps, 0);
  const Model unbroken = train(kSpirals, {.should_stop = count_step}, briefly("mitchell:7"));
  CHECK(steps_in_parts == steps);
  CHECK(outputs_of(Model(folder.path())) == outputs_of(unbroken));
}

TEST_CASE("a model trains on a caller's samples") {
  const std::vector<int32_t> classes = {2, 0, 1};
  const Samples samples{3, kPoints, classes};
  const Model model = train(kSpirals, {.train = samples});
  CHECK(model.evaluate(samples).accuracy == 1);
  CHECK_THROWS_AS(model.evaluate(), InputError);
  std::vector<float> too_few(8);
  CHECK_THROWS_AS(model.predict(kPoints, too_few), InputError);
}

TEST_CASE("a layer of one's own is trained and saved like a built-in one") {
  const TemporaryFolder folder;
  ModelOptions options = briefly();
  options.set.emplace_back("layers.4=approx_head");
  options.layers["approx_head"] = [](const LayerSite& site) {
    return Layer{{3},
                 {{"weight", Tensor(site.device, {64, 3}, std::vector<float>(192))}},
                 [multipliers = site.multipliers](const Tensor& x, const auto& parameters) {
                   return matmul(x, parameters.at("weight"), multipliers);
                 }};
  };
  const Model model = train(kSpirals, {.out = folder.path()}, options);
  CHECK(model.evaluate().accuracy > 0.5);
  CHECK(outputs_of(Model(folder.path(), {.layers = options.layers})) == outputs_of(model));
  CHECK_THROWS_AS(Model(folder.path()), InputError);
}

}  // namespace
}  // namespace approxnn::test
