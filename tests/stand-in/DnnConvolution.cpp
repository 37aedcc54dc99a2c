// What a convolution of cuDNN must be like, and what it computes.

#include "tests/stand-in/Dnn.h"

#include <algorithm>

using namespace standin;

int64_t Convolution::Tensor::extent() const {
  int64_t last = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    last += (sizes[axis] - 1) * strides[axis];
  return last + 1;
}

bool Convolution::Tensor::isChannelsLast() const {
  int64_t stride = sizes[1];
  for (size_t axis = sizes.size() - 1; axis > 1; stride *= sizes[axis--])
    if (strides[axis] != stride)
      return false;
  return strides[1] == 1 && strides[0] == stride;
}

Rules Convolution::check() const {
  const auto &[image, filter, features] = tensors;
  size_t rank = strides.size();
  Rules rules;
  rules.need(rank == 2 || rank == 3, "a convolution has two or three spatial axes");
  for (const Tensor &each : tensors)
    if (each.sizes.size() != rank + 2)
      return rules.need(false, "a tensor's rank does not suit the convolution");
    else
      rules.need(each.type == image.type, "the tensors of a convolution differ in type")
          .need(each.isChannelsLast(), "the tensors of a convolution are not all packed alike")
          .need(each.extent() <= INT32_MAX, "a tensor has more than 2^31 elements");
  for (size_t axis = 0; axis < rank; ++axis) {
    int64_t span = (filter.sizes[axis + 2] - 1) * dilations[axis] + 1;
    int64_t padded = image.sizes[axis + 2] + padBefore[axis] + padAfter[axis];
    rules.need(padBefore[axis] == padAfter[axis], "the padding is uneven")
        .need(padded >= span && features.sizes[axis + 2] == (padded - span) / strides[axis] + 1,
              "the features do not have the size that the image gives");
  }
  int64_t groups = image.sizes[1] / filter.sizes[1];
  return rules
      .need(image.id != filter.id && image.id != features.id && filter.id != features.id,
            "two tensors have one id")
      .need(image.sizes[0] == features.sizes[0] && filter.sizes[0] == features.sizes[1] &&
                groups * filter.sizes[1] == image.sizes[1] && filter.sizes[0] % groups == 0,
            "the batches or the channels of a convolution do not agree");
}

void Convolution::compute(const std::array<Numbers, 3> &memory) const {
  const auto &[image, filter, features] = tensors;
  std::array<std::vector<double>, 3> values;
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = i == result ? std::vector<double>(memory[i].count) : memory[i].read();
  int64_t channels = filter.sizes[1], count = filter.sizes[0];
  int64_t perGroup = count / (image.sizes[1] / channels);

  // Negative in the padding.
  auto findPixel = [&](int64_t window, int64_t tap) -> int64_t {
    int64_t pixel = window / features.strides[0] * image.strides[0];
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      int64_t at = window / features.strides[axis + 2] % features.sizes[axis + 2] * strides[axis] +
                   tap / filter.strides[axis + 2] % filter.sizes[axis + 2] * dilations[axis] -
                   padBefore[axis];
      if (at < 0 || at >= image.sizes[axis + 2])
        return -1;
      pixel += at * image.strides[axis + 2];
    }
    return pixel;
  };

  std::vector<double> padding(image.sizes[1]);
  for (int64_t window = 0; window < memory[2].count; window += count) {
    for (int64_t tap = 0; tap < filter.strides[0]; tap += channels) {
      int64_t pixel = findPixel(window, tap);
      for (int64_t feature = 0; feature < count; ++feature) {
        double *x =
            (pixel < 0 ? padding.data() : &values[0][pixel]) + feature / perGroup * channels;
        double *w = &values[1][feature * filter.strides[0] + tap], &y = values[2][window + feature];
        for (int64_t i = 0; i < channels; ++i)
          if (result == 0)
            x[i] += w[i] * y;
          else if (result == 1)
            w[i] += x[i] * y;
          else
            y += x[i] * w[i];
      }
    }
  }
  for (int64_t i = 0; i < memory[result].count; ++i)
    memory[result].set(i, values[result][i]);
}
