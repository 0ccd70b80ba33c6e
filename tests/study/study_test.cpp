#include "study/study.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "backends/devices.hpp"
#include "core/random.hpp"
#include "io/safetensors.hpp"
#include "study/explorer.hpp"
#include "study/report/labels.hpp"
#include "support/files.hpp"

namespace approxnn {
namespace {

// A cheaper multiplier hurts more, and each layer has its own size and sensitivity.
std::vector<TradeOff> score_made_up(const std::vector<Assignment>& assignments) {
  const rules::RandomStream random{7, 0};
  std::vector<TradeOff> points;
  for (const Assignment& assignment : assignments) {
    TradeOff& point = points.emplace_back(TradeOff{0, 0});
    for (size_t layer = 0; layer < assignment.size(); ++layer) {
      const int rank = assignment[layer] + 1;
      point.cost += random.uniform<double>(layer, 1, 10) * rank;
      point.merit -= random.uniform<double>(100 * rank + layer, 1, 2) / (rank * rank);
    }
  }
  return points;
}

}  // namespace

TEST_CASE("Student's t has its tabulated values") {
  for (const auto& [freedom, value] :
       {std::pair{1, 12.7062}, {2, 4.3027}, {5, 2.5706}, {30, 2.0423}, {1000, 1.9623}})
    CHECK(student_t95(freedom) == doctest::Approx(value).epsilon(1e-4));
}

TEST_CASE("a paired difference leaves out the seeds that either side lacks") {
  const Estimate difference = paired_difference({11, 23, NAN, 40}, {10, 20, 30, NAN});
  CHECK(difference.count == 2);
  CHECK(difference.mean == 2);
  CHECK(difference.margin == doctest::Approx(12.7062));
}

TEST_CASE("the front keeps equal points, and none that is beaten or unknown") {
  const std::vector<size_t> front =
      pareto_front({{3, 9}, {1, 5}, {2, 5}, {1, 4}, {NAN, 10}, {0, NAN}, {3, 9}});
  CHECK(front == std::vector<size_t>{1, 0, 6});
}

TEST_CASE("a seeded search finds most of the exhaustive front in a tenth of the work") {
  const SearchSpace space{5, 6};
  const Scored all = explore(space, 7776, 1, score_made_up);
  REQUIRE(all.size() == 7776);
  const std::vector<Assignment> front = front_of(all);
  for (const uint64_t seed : {1, 2, 3}) {
    size_t calls = 0;
    const Scored some = explore(space, 777, seed, [&](const std::vector<Assignment>& assignments) {
      calls += assignments.size();
      return score_made_up(assignments);
    });
    CHECK(calls == 777);
    CHECK(some.size() == 777);
    CHECK(std::ranges::count_if(front, [&](const Assignment& best) {
            return some.contains(best);
          }) >= std::ssize(front) * 2 / 3);
  }
}

TEST_CASE("a budget one short of the whole space ends") {
  CHECK(explore({3, 4}, 63, 1, score_made_up).size() == 63);
}

TEST_CASE("a study stops if its initial weights change under it") {
  const test::TemporaryFolder folder;
  const auto write_weights = [&](float bias) {
    TensorFile weights;
    weights.tensors["0.weight"] = Array::zeros(Scalar::float32, {3, 2});
    (weights.tensors["0.bias"] = Array::zeros(Scalar::float32, {3})).values<float>()[0] = bias;
    write_safetensors(folder.path() / "w.safetensors", weights);
  };
  write_weights(1);
  const Path file = folder.write("study.yaml", R"(
model: {data: spirals, layers: [{type: approx_dense, units: 3}], loss: softmax_cross_entropy}
multipliers: [mbm:3]
mode: evaluate
init: w.safetensors
)");
  const Devices cpu{[](int threads) { return open_device("cpu", threads); }};
  CHECK_THROWS_WITH_AS(run_study(read_yaml(file), {folder.path() / "out", cpu},
                                 {.on_start = [&](size_t, size_t) { write_weights(2); }}),
                       doctest::Contains("changed during the study"), Error);
}

TEST_CASE("the labels of a crowd stay apart and inside the plot") {
  std::vector<Spot> points(40);
  for (int i = 0; i < 40; ++i) points[i] = {400.0 - i % 7 * 3, 350.0 - i % 5 * 2};
  const std::vector<Box> boxes =
      place_labels(points, std::vector<std::string>(40, "40"), {424, 380});
  for (size_t i = 0; i < boxes.size(); ++i) {
    CHECK(boxes[i].centre.x + boxes[i].width / 2 <= 424);
    CHECK(boxes[i].centre.y + boxes[i].height / 2 <= 380);
    CHECK(std::ranges::count_if(boxes,
                                [&](const Box& other) { return boxes[i].overlaps(other); }) == 1);
  }
}

}  // namespace approxnn
