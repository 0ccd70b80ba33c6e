#include "study/report/labels.hpp"

#include <doctest/doctest.h>

#include <algorithm>

namespace approxnn {

TEST_CASE("the labels of a crowd stay apart and inside the plot") {
  std::vector<Spot> points(40);
  for (int i = 0; i < 40; ++i) points[i] = {400.0 - i % 7 * 3, 350.0 - i % 5 * 2};
  const std::vector<Box> boxes =
      place_labels(points, std::vector<std::string>(40, "40"), {424, 380});
  REQUIRE(boxes.size() == points.size());
  for (size_t i = 0; i < boxes.size(); ++i) {
    CHECK(boxes[i].centre.x + boxes[i].width / 2 <= 424);
    CHECK(boxes[i].centre.y + boxes[i].height / 2 <= 380);
    CHECK(std::ranges::count_if(boxes,
                                [&](const Box& other) { return boxes[i].overlaps(other); }) == 1);
  }
}

}  // namespace approxnn
