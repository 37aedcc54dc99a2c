// Finds faces with the three stages of MTCNN (Zhang, Zhang, Li and Qiao, 2016).
//
// The first stage runs on each size of an image pyramid, and the others on however many boxes are
// left. Reads a binary PPM image, and prints each face's corners and score.

#include "output.h"
#include "propose.h"
#include "refine.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

namespace {

struct Box {
  float left, top, right, bottom, score = 0;

  float width() const { return right - left; }
  float height() const { return bottom - top; }

  /// The four offsets are shares of the size, `stride` apart.
  Box moved(const float *offsets, int64_t stride, float newScore) const {
    return {left + offsets[0] * width(), top + offsets[stride] * height(),
            right + offsets[2 * stride] * width(), bottom + offsets[3 * stride] * height(),
            newScore};
  }

  Box squared() const {
    float half = std::max(width(), height()) / 2, x = (left + right) / 2, y = (top + bottom) / 2;
    return {x - half, y - half, x + half, y + half, score};
  }

  /// As a share of the smaller box.
  float overlap(const Box &other) const {
    float across = std::min(right, other.right) - std::max(left, other.left);
    float down = std::min(bottom, other.bottom) - std::max(top, other.top);
    return std::max(across, 0.F) * std::max(down, 0.F) /
           std::min(width() * height(), other.width() * other.height());
  }
};

struct Image {
  int width = 0, height = 0;
  std::string pixels;

  /// Appends `box` at a new size, as the networks take it: planes of blue, green and red.
  void sample(const Box &box, int64_t rows, int64_t columns, std::vector<float> &planes) const {
    float down = box.height() / static_cast<float>(rows),
          across = box.width() / static_cast<float>(columns);
    for (int channel : {2, 1, 0})
      for (int64_t y = 0; y < rows; ++y)
        for (int64_t x = 0; x < columns; ++x) {
          float left = box.left + static_cast<float>(x) * across,
                top = box.top + static_cast<float>(y) * down;
          planes.push_back((average({left, top, left + across, top + down}, channel) - 127.5F) /
                           128);
        }
  }

  /// What lies outside the image is black.
  float average(const Box &box, int channel) const {
    long left = std::lround(box.left), right = std::max(std::lround(box.right), left + 1);
    long top = std::lround(box.top), bottom = std::max(std::lround(box.bottom), top + 1), total = 0;
    for (long y = std::max(top, 0L); y < std::min<long>(bottom, height); ++y)
      for (long x = std::max(left, 0L); x < std::min<long>(right, width); ++x)
        total += static_cast<unsigned char>(pixels[(y * width + x) * 3 + channel]);
    return static_cast<float>(total) / static_cast<float>((right - left) * (bottom - top));
  }
};

[[noreturn]] void stop(const char *message) {
  std::cerr << message << "\n";
  std::exit(1);
}

void check(ingot_status status) {
  if (status != INGOT_OK)
    stop(ingot_last_error());
}

struct Stage {
  explicit Stage(const ingot_program *program) {
    check(ingot_load(program, nullptr, &model));
    check(ingot_context_create(model, nullptr, &context));
  }
  Stage(const Stage &) = delete;
  Stage &operator=(const Stage &) = delete;
  ~Stage() {
    ingot_context_destroy(context);
    ingot_unload(model);
  }

  ingot_model *model = nullptr;
  ingot_context *context = nullptr;
};

Image readImage(std::istream &in) {
  constexpr int largestSide = 1 << 14;
  Image image;
  std::string magic;
  int brightest = 0;
  in >> magic >> image.width >> image.height >> brightest;
  if (magic != "P6" || brightest != 255 || std::min(image.width, image.height) < 1 ||
      std::max(image.width, image.height) > largestSide)
    stop("the input must be a binary PPM image of 8 bits, without comments");
  image.pixels.resize(size_t{3} * image.width * image.height);
  if (!in.ignore().read(image.pixels.data(), static_cast<std::streamsize>(image.pixels.size())))
    stop("the image is truncated");
  return image;
}

std::vector<Box> keepBest(std::vector<Box> boxes) {
  std::stable_sort(boxes.begin(), boxes.end(),
                   [](const Box &a, const Box &b) { return a.score > b.score; });
  std::vector<Box> kept;
  for (const Box &box : boxes)
    if (std::none_of(kept.begin(), kept.end(),
                     [&](const Box &better) { return box.overlap(better) > 0.7F; }))
      kept.push_back(box);
  return kept;
}

/// The network scores a window of 12 pixels at every second one. The pyramid's first level finds
/// faces of 1/16 of the shorter side, and each further one has half the pixels.
std::vector<Box> propose(const Image &image) {
  Stage stage(propose_program());
  Box whole{0, 0, static_cast<float>(image.width), static_cast<float>(image.height)};
  std::vector<Box> boxes;
  ingot_range side;
  check(ingot_input_range(propose_program(), /*variant=*/0, /*input=*/0, /*axis=*/2, &side));
  auto [shorter, longer] = std::minmax(image.width, image.height);
  double largest = std::min(16. * 12 / shorter, static_cast<double>(side.most) / longer);
  for (int level = 0;; ++level) {
    double scale = largest * std::pow(2, -0.5 * level);
    if (std::lround(shorter * scale) < side.least)
      break;
    ingot_shape in{4, {1, 3, std::lround(image.height * scale), std::lround(image.width * scale)}};
    ingot_shape out[2];
    check(ingot_resolve_shapes(propose_program(), &in, out));
    int64_t rows = out[0].sizes[2], columns = out[0].sizes[3], cells = rows * columns;
    std::vector<float> data, offsets(4 * cells), scores(2 * cells);
    image.sample(whole, in.sizes[2], in.sizes[3], data);
    check(propose_run_shaped(stage.context, &in, data.data(), offsets.data(), scores.data()));
    float down = whole.height() / static_cast<float>(in.sizes[2]),
          across = whole.width() / static_cast<float>(in.sizes[3]);
    for (int64_t cell = 0; cell < cells; ++cell) {
      int64_t row = cell / columns, column = cell % columns;
      auto x = static_cast<float>(2 * column), y = static_cast<float>(2 * row);
      Box window{x * across, y * down, (x + 12) * across, (y + 12) * down};
      if (scores[cells + cell] > 0.6F)
        boxes.push_back(window.moved(&offsets[cell], cells, scores[cells + cell]));
    }
  }
  return keepBest(boxes);
}

/// `run` takes the batch's shape, its images, and room for their offsets and scores.
template <typename Run>
std::vector<Box> judge(const Image &image, const std::vector<Box> &boxes, int64_t side,
                       float threshold, Run run) {
  if (boxes.empty())
    return {};
  std::vector<float> data, offsets(4 * boxes.size()), scores(2 * boxes.size());
  for (const Box &box : boxes)
    image.sample(box.squared(), side, side, data);
  ingot_shape batch{4, {static_cast<int64_t>(boxes.size()), 3, side, side}};
  check(run(&batch, data.data(), offsets.data(), scores.data()));
  std::vector<Box> passed;
  for (size_t i = 0; i < boxes.size(); ++i)
    if (scores[2 * i + 1] > threshold)
      passed.push_back(boxes[i].squared().moved(&offsets[4 * i], 1, scores[2 * i + 1]));
  return keepBest(passed);
}

} // namespace

int main() {
  Image image = readImage(std::cin);
  Stage refine(refine_program()), output(output_program());
  std::vector<Box> boxes = propose(image);
  boxes = judge(image, boxes, 24, 0.7F,
                [&](auto... tensors) { return refine_run_shaped(refine.context, tensors...); });
  boxes = judge(image, boxes, 48, 0.8F,
                [&](auto... tensors) { return output_run_shaped(output.context, tensors...); });
  for (const Box &box : boxes)
    std::printf("%.0f %.0f %.0f %.0f %.4f\n", box.left, box.top, box.right, box.bottom, box.score);
}
