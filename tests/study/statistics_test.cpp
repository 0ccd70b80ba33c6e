#include "study/statistics.hpp"

#include <doctest/doctest.h>

#include <cmath>

namespace approxnn {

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

}  // namespace approxnn
