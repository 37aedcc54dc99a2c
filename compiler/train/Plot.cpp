#include "compiler/train/Log.h"

namespace ingot {
namespace {

constexpr double left = 64, right = 700, top = 36, bottom = 356;

struct Point {
  double step, loss;
};

/// Maps a range of round numbers to pixels.
struct Axis {
  Axis(double least, double most, double leastTick, double from, double to) : from(from), to(to) {
    constexpr double wantedTicks = 5;
    double rough = std::max((most - least) / wantedTicks, leastTick);
    double power = std::pow(10, std::floor(std::log10(rough)));
    tick = power * (rough <= power ? 1 : (rough <= 2 * power ? 2 : (rough <= 5 * power ? 5 : 10)));
    first = std::floor(least / tick) * tick;
    ticks = std::max(1, static_cast<int>(std::ceil((most - first) / tick)));
  }

  double valueOf(int number) const { return first + number * tick; }
  double pixelOf(double value) const {
    return from + (to - from) * (value - first) / (ticks * tick);
  }

  double from, to, first, tick;
  int ticks;
};

/// Means of neighbours, so that a long run makes no larger a file.
std::vector<Point> listTrainingLosses(ArrayRef<LogRow> rows) {
  constexpr size_t mostPoints = 600;
  std::vector<Point> points;
  for (size_t size = llvm::divideCeil(rows.size(), mostPoints); !rows.empty();) {
    ArrayRef<LogRow> group = rows.take_front(size);
    Point &mean = points.emplace_back(static_cast<double>(group.back().step), 0);
    for (const LogRow &row : group)
      mean.loss += row.loss / static_cast<double>(group.size());
    rows = rows.drop_front(group.size());
  }
  return points;
}

void drawAxes(llvm::raw_ostream &out, const Axis &x, const Axis &y) {
  for (int i = 0; i <= y.ticks; ++i)
    out << llvm::formatv(
               R"(<path d="M{0} {2}H{1}" stroke="#ddd"/><text x="{3}" y="{2}" dy="4" text-anchor="end">)",
               left, right, y.pixelOf(y.valueOf(i)), left - 8)
        << llvm::format("%g", y.valueOf(i)) << "</text>\n";
  for (int i = 0; i <= x.ticks; ++i)
    out << llvm::formatv(R"(<text x="{0}" y="{1}" text-anchor="middle">{2:f0}</text>)",
                         x.pixelOf(x.valueOf(i)), bottom + 18, x.valueOf(i))
        << "\n";
  out << llvm::formatv(R"(<text x="{0}" y="{1}" text-anchor="middle">step</text>)",
                       (left + right) / 2, bottom + 36);
}

} // namespace

void drawLosses(llvm::raw_ostream &out, ArrayRef<LogRow> rows) {
  std::vector<Point> training = listTrainingLosses(rows), validation;
  for (const LogRow &row : rows)
    if (row.validationLoss && std::isfinite(*row.validationLoss))
      validation.push_back({static_cast<double>(row.step), *row.validationLoss});
  double least = 0, most = 0, lastStep = 0;
  for (Point point : llvm::concat<Point>(training, validation)) {
    least = std::min(least, point.loss);
    most = std::max(most, point.loss);
    lastStep = std::max(lastStep, point.step);
  }
  Axis x(0, lastStep, 1, left, right), y(least, most, 1e-30, bottom, top);

  out << R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 400" font-family="sans-serif" font-size="12">)"
      << R"(<rect width="720" height="400" fill="white"/>)" << "\n";
  drawAxes(out, x, y);
  auto drawLine = [&](ArrayRef<Point> points, StringRef name, StringRef colour, double legend) {
    if (points.empty())
      return;
    out << llvm::formatv(
        R"(<text x="{0}" y="20" fill="{1}">{2}</text><polyline fill="none" stroke="{1}" stroke-width="1.5" points=")",
        legend, colour, name);
    for (Point point : points)
      out << llvm::formatv("{0:f1},{1:f1} ", x.pixelOf(point.step), y.pixelOf(point.loss));
    out << llvm::formatv(R"("/><circle cx="{0}" cy="{1}" r="3" fill="{2}"/>)",
                         x.pixelOf(points.back().step), y.pixelOf(points.back().loss), colour)
        << "\n";
  };
  drawLine(training, "training loss", "#1f6fb2", left);
  drawLine(validation, "validation loss", "#d1600f", left + 100);
  out << "</svg>\n";
}

} // namespace ingot
