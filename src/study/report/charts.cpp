#include "study/report/charts.hpp"

#include <algorithm>
#include <span>

#include "approx/analysis/metrics.hpp"
#include "core/message.hpp"
#include "study/report/labels.hpp"

namespace approxnn {
namespace {

constexpr int kWidth = 520, kLineHeight = 18;
constexpr size_t kMostNamedInPlace = 14, kMostLabelled = 60;
constexpr const char* kAboutBars = " Bars are 95% intervals.";

// What an axis must show, and a little more.
class Extent {
 public:
  void hold(double value, double margin = NAN) {
    if (!std::isfinite(value)) return;
    const double reach = std::isfinite(margin) ? margin : 0;
    least_ = std::min(least_, value - reach);
    most_ = std::max(most_, value + reach);
  }
  double low() const { return least_ - padding(); }
  double high() const { return most_ + padding(); }
  double share(double value) const { return (value - low()) / (high() - low()); }

  // With at most `most_ticks` round numbers.
  std::string commands(char axis, int most_ticks) const {
    const double least_step = (high() - low()) / most_ticks;
    const double decade = std::pow(10, std::floor(std::log10(least_step)));
    const double ratio = least_step / decade;
    return fmt::format("set {0}range [{1:.9g}:{2:.9g}]\nset {0}tics {3:g}\n", axis, low(), high(),
                       decade * (ratio > 5   ? 10
                                 : ratio > 2 ? 5
                                             : 2));
  }

 private:
  double padding() const {
    const double size = std::max(std::abs(least_), std::abs(most_));
    return most_ - least_ > 1e-5 * size ? 0.08 * (most_ - least_) : size > 0 ? 0.01 * size : 1;
  }

  double least_ = INFINITY, most_ = -INFINITY;
};

// A plot of a known size, so that labels can be placed on it.
struct Frame {
  int left, plot_height, below;
  int width = kWidth, right = 20;
  static constexpr int kAbove = 30;

  int height() const { return kAbove + plot_height + below; }
  int plot_width() const { return width - left - right; }
  // gnuplot's own axis titles would move with the numbers beside them, and out of the figure.
  std::string commands(const std::string& x_title, const std::string& y_title) const {
    return fmt::format(
               "set label {} at graph 0.5, screen {:.4f} center\n"
               "set label {} at screen {:.4f}, graph 0.5 center rotate by 90\n",
               gnuplot_string(x_title), (below - 42.0) / height(), gnuplot_string(y_title),
               12.0 / width) +
           fmt::format(
               "set lmargin at screen {:.4f}\nset rmargin at screen {:.4f}\nset bmargin at screen "
               "{:.4f}\n"
               "set tmargin at screen {:.4f}\nset grid linestyle 11\n"
               "set key at screen 0.98, {:.4f} right top horizontal maxrows 1 Left reverse samplen "
               "2\n",
               1.0 * left / width, 1 - 1.0 * right / width, 1.0 * below / height(),
               1 - 1.0 * kAbove / height(), 1 - 4.0 / height());
  }
};

std::string plot_of(const std::vector<std::string>& parts) {
  return "plot " + join(parts, ", \\\n     ");
}

std::string exact_line(double exact) {
  return fmt::format("{:.9e} with lines linestyle 10 title \"exact\"", exact);
}

// Counted from 0, after the header.
std::string rows_of(size_t first, size_t count) {
  return fmt::format("data skip 1 every ::{}::{}", first, first + count - 1);
}

Record record_of(const Mark& mark) {
  return {{"x", mark.x},
          {"y", mark.y},
          {"ci95", mark.margin},
          {"on_front", mark.on_front},
          {"name", mark.name}};
}

std::string label_commands(const std::vector<Mark>& marks, const std::vector<std::string>& texts,
                           double exact, const Extent& xs, const Extent& ys, const Frame& frame) {
  const Spot size{1.0 * frame.plot_width(), 1.0 * frame.plot_height};
  std::vector<Spot> points;
  points.reserve(texts.size());
  for (const Mark& mark : std::span(marks).first(texts.size()))
    points.push_back({xs.share(mark.x) * size.x, ys.share(mark.y) * size.y});
  std::vector<Box> lines = {{{size.x / 2, ys.share(exact) * size.y}, size.x, 1}};
  for (size_t i = 1; i < marks.size() && marks[i].on_front; ++i) {
    const Spot from = points[i - 1], to = points[i];
    lines.push_back({{(from.x + to.x) / 2, from.y}, to.x - from.x, 1});
    lines.push_back({{to.x, (from.y + to.y) / 2}, 1, std::abs(to.y - from.y)});
  }
  const std::vector<Box> boxes = place_labels(points, texts, size, lines);
  const auto at = [&](Spot spot) {
    return fmt::format("graph {:.4f}, {:.4f}", spot.x / size.x, spot.y / size.y);
  };
  std::string commands;
  for (size_t i = 0; i < points.size(); ++i) {
    if (texts[i].empty()) continue;
    commands += fmt::format(
        "set label {} at {} center front\nset arrow from {} to {} nohead linecolor \"#777777\" "
        "linewidth 0.7\n",
        gnuplot_string(texts[i]), at(boxes[i].centre), at(points[i]),
        at(boxes[i].nearest_to(points[i])));
  }
  return commands;
}

// Lines of text in columns at the foot of a figure.
class Legend {
 public:
  void add(const std::string& line) {
    lines_.push_back(line);
    widest_ = std::max(widest_, text_width(line) + 8);
  }
  int height() const { return rows() * kLineHeight; }
  std::string commands(int figure_height) const {
    std::string text;
    for (int i = 0; i < std::ssize(lines_); ++i) {
      const int column = i / rows();
      text += fmt::format("set label {} at screen {:.4f}, {:.4f}\n", gnuplot_string(lines_[i]),
                          0.03 + 0.96 * column / columns(),
                          (rows() - i % rows() - 0.3) * kLineHeight / figure_height);
    }
    return text;
  }

 private:
  int columns() const { return std::max(1, static_cast<int>(0.96 * kWidth / widest_)); }
  int rows() const { return (static_cast<int>(lines_.size()) + columns() - 1) / columns(); }

  std::vector<std::string> lines_;
  double widest_ = 1;
};

// In a crowd, long names give way to numbers, which `legend` explains.
std::vector<std::string> label_texts(std::span<const Mark> marks, bool is_crowded, Legend& legend) {
  const bool uses_numbers = is_crowded && std::ranges::any_of(marks, [](const Mark& mark) {
                              return mark.name.size() > 4;
                            });
  std::vector<std::string> texts(marks.size());
  for (size_t i = 0, number = 1; i < marks.size() && number <= kMostLabelled; ++i) {
    if (marks[i].name.empty()) continue;
    texts[i] = uses_numbers ? std::to_string(number) : shortened(marks[i].name);
    if (uses_numbers) legend.add(fmt::format("{}: {}", number, shortened(marks[i].name)));
    ++number;
  }
  return texts;
}

bool has_margins(const std::vector<Mark>& marks) {
  return std::ranges::any_of(marks, [](const Mark& mark) { return mark.margin > 0; });
}

void keep_finite(std::vector<Mark>& marks) {
  std::erase_if(marks, [](const Mark& mark) { return !std::isfinite(mark.x + mark.y); });
}

}  // namespace

Figure dot_chart(const Chart& chart, std::vector<Mark> marks) {
  keep_finite(marks);
  if (marks.empty()) return {};
  Figure figure{chart.name, chart.caption, kWidth};
  Extent scores;
  scores.hold(chart.exact);
  double widest = 0;
  std::string names;
  for (const Mark& mark : marks) {
    const int64_t row = std::ssize(figure.data);
    figure.data.push_back(
        {{"row", row}, {"mean", mark.y}, {"ci95", mark.margin}, {"name", mark.name}});
    scores.hold(mark.y, mark.margin);
    widest = std::max(widest, text_width(shortened(mark.name)));
    names += fmt::format("set label {} at graph -0.02, first {} right\n",
                         gnuplot_string(shortened(mark.name)), row);
  }
  const Frame frame{std::min(static_cast<int>(widest) + 16, 340),
                    kLineHeight * static_cast<int>(marks.size() + 1), 54};
  std::vector<std::string> parts = {"data skip 1 using 2:1 with points linetype 1 notitle"};
  if (has_margins(marks)) {
    parts.emplace_back("data skip 1 using 2:1:3 with xerrorbars linetype 1 notitle");
    figure.caption += kAboutBars;
  }
  if (std::isfinite(chart.exact)) {
    names += fmt::format(
        "set arrow from {0:.9g}, graph 0 to {0:.9g}, graph 1 nohead linestyle 10\n", chart.exact);
    parts.emplace_back("keyentry with lines linestyle 10 title \"exact\"");
  }
  figure.height = frame.height();
  figure.commands = frame.commands(chart.y_title, "") +
                    scores.commands('x', frame.plot_width() / 55) +
                    fmt::format("set yrange [{}:-1]\nset ytics 0, 1, {} format \"\" scale 0\n",
                                marks.size(), marks.size() - 1) +
                    names + plot_of(parts);
  return figure;
}

Figure scatter_chart(const Chart& chart, std::vector<Mark> marks) {
  keep_finite(marks);
  if (marks.empty()) return {};
  const auto is_shown = [](const Mark& mark) { return mark.on_front || !mark.name.empty(); };
  // The front, then the other named marks, then the background; each by rising x.
  std::ranges::sort(marks, {}, [&](const Mark& mark) {
    return std::tuple(!mark.on_front, !is_shown(mark), mark.x, mark.y, mark.name);
  });
  const size_t shown = std::ranges::count_if(marks, is_shown);
  const size_t front = std::ranges::count_if(marks, &Mark::on_front);
  const size_t named = marks.size() - std::ranges::count(marks, "", &Mark::name);
  const bool is_crowded = named > kMostNamedInPlace, has_bars = has_margins(marks) && !is_crowded;

  Figure figure{chart.name, chart.caption + (has_bars ? kAboutBars : ""), kWidth};
  Extent xs, ys;
  ys.hold(chart.exact);
  for (const Mark& mark : marks) {
    figure.data.push_back(record_of(mark));
    xs.hold(mark.x);
    ys.hold(mark.y, has_bars ? mark.margin : 0);
  }
  Legend legend;
  const std::vector<std::string> texts =
      label_texts(std::span(marks).first(shown), is_crowded, legend);
  if (named > kMostLabelled)
    figure.caption += fmt::format(" Only {} are labelled; the data file names all.", kMostLabelled);

  std::vector<std::string> parts;
  if (shown < marks.size())
    parts.push_back(
        rows_of(shown, marks.size() - shown) +
        " using 1:2 with points pointtype 7 pointsize 0.25 linecolor \"#BBBBBB\" notitle");
  if (std::isfinite(chart.exact)) parts.push_back(exact_line(chart.exact));
  if (has_bars)
    parts.emplace_back(
        "data skip 1 using 1:2:3 with yerrorbars pointtype 0 linecolor \"#9CC3DC\" notitle");
  if (front < shown)
    parts.push_back(rows_of(front, shown - front) + " using 1:2 with points linetype 1 notitle");
  if (front > 0) {
    parts.push_back(rows_of(0, front) + " using 1:2 with steps linetype 2 notitle");
    parts.push_back(rows_of(0, front) + " using 1:2 with points linetype 2 title \"front\"");
  }
  const Frame frame{76, is_crowded ? 380 : 300, 60 + legend.height()};
  figure.height = frame.height();
  figure.commands = frame.commands(chart.x_title, chart.y_title) + xs.commands('x', 7) +
                    ys.commands('y', 8) + "set errorbars 0\n" +
                    label_commands(marks, texts, chart.exact, xs, ys, frame) +
                    legend.commands(frame.height()) + plot_of(parts);
  return figure;
}

Figure line_chart(const Chart& chart, std::vector<Curve> curves) {
  Figure figure{chart.name, chart.caption, kWidth};
  Extent ys;
  ys.hold(chart.exact);
  double first = INFINITY, last = 0, widest = 0;
  int colour = 0;
  std::vector<std::string> bands, lines;
  if (std::isfinite(chart.exact)) lines.push_back(exact_line(chart.exact));
  for (Curve& curve : curves) {
    std::erase_if(curve.points, [](const Curve::Point& point) { return !std::isfinite(point.y); });
    if (curve.points.empty()) continue;
    const std::string rows = rows_of(figure.data.size(), curve.points.size());
    const std::string style =
        curve.is_baseline ? "linestyle 10" : fmt::format("linetype {}", ++colour);
    for (const auto& [x, y, low, high] : curve.points) {
      figure.data.push_back(
          {{"x", x}, {"y", y}, {"low", low}, {"high", high}, {"name", curve.name}});
      for (const double value : {y, low, high}) ys.hold(value);
      first = std::min(first, x);
      last = std::max(last, x);
    }
    if (std::ranges::any_of(curve.points, [](const auto& point) { return point.high > point.low; }))
      bands.push_back(fmt::format(curve.points.size() > 1
                                      ? fmt::runtime("{} using 1:3:4 with filledcurves {} fill "
                                                     "transparent solid 0.15 noborder notitle")
                                      : fmt::runtime("{} using 1:2:3:4 with yerrorbars {} notitle"),
                                  rows, style));
    lines.push_back(fmt::format("{} using 1:2 with linespoints {} pointinterval {} title {}", rows,
                                style, 1 + curve.points.size() / 16,
                                gnuplot_string(shortened(curve.name))));
    widest = std::max(widest, text_width(shortened(curve.name)));
  }
  if (figure.data.empty()) return {};
  const int columns = std::clamp(static_cast<int>(kWidth / (1.2 * widest + 70)), 1, 4);
  const int key_rows = (static_cast<int>(lines.size()) + columns - 1) / columns;
  const Frame frame{76, 260, 60 + key_rows * (kLineHeight + 2)};
  const double step = std::ceil((last - first + 1) / 10);
  bands.insert(bands.end(), lines.begin(), lines.end());
  figure.height = frame.height();
  figure.commands = frame.commands(chart.x_title, chart.y_title) + ys.commands('y', 8) +
                    fmt::format(
                        "set xrange [{}:{}]\nset xtics {}\n"
                        "set key at screen 0.5, 0.01 center bottom vertical maxrows {}\n",
                        first - 0.3 * step, last + 0.3 * step, step, key_rows) +
                    plot_of(bands);
  return figure;
}

Figure heat_map(const std::string& name, const std::string& title, const Multiplier& multiplier) {
  if (multiplier.circuit().is_exact()) return {};
  const ErrorGrid grid = error_grid(multiplier, 32);
  double largest = 0;
  for (const double error : grid.mean) largest = std::max(largest, std::abs(error));
  if (largest == 0) return {};
  const Frame frame{64, 180, 54, 340, 96};
  Figure figure{name, title, frame.width, frame.height()};
  const auto middle = [](const ErrorGrid::Axis& axis, int cell) {
    return std::lerp(axis.from, axis.to, (cell + 0.5) / axis.cells);
  };
  for (int i = 0; i < std::ssize(grid.mean); ++i)
    figure.data.push_back({{"second", middle(grid.second, i % grid.second.cells)},
                           {"first", middle(grid.first, i / grid.second.cells)},
                           {"mean_error", grid.mean[i]}});
  figure.commands =
      frame.commands("second operand", "first operand") +
      fmt::format(
          R"(set xrange [{}:{}]
set yrange [{}:{}]
set xtics {}
set ytics {}
set cbrange [-{largest:.6e}:{largest:.6e}]
set title "{quantity}" offset 0, -0.8
unset grid
set border 15
set palette defined (-1 "#2166AC", 0 "#F7F7F7", 1 "#B35806")
plot data skip 1 using 1:2:3 with image {pixels}notitle)",
          grid.second.from, grid.second.to, grid.first.from, grid.first.to,
          (grid.second.to - grid.second.from) / 2, (grid.first.to - grid.first.from) / 2,
          fmt::arg("largest", largest), fmt::arg("quantity", grid.quantity),
          // Browsers blur a small bitmap.
          fmt::arg("pixels", grid.mean.size() <= 256 ? "pixels " : ""));
  return figure;
}

}  // namespace approxnn
