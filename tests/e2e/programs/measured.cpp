// Prints the positive elements that a model picks.

#include "ingot.hpp"
#include "positive.h"

#include <array>
#include <cstdio>

int main() try {
  ingot::Context context{ingot::Model(positive_program())};
  std::vector<float> y(context.model().outputRange(0, 0).most);
  std::printf("at most %zu\n", y.size());
  for (std::array<float, 12> x : {std::array<float, 12>{2, -1, 5, 0, 7}, {}}) {
    context.run({x}, {y});
    size_t count = context.latestShape(0).count();
    std::printf("%zu:", count);
    for (float number : std::span(y).first(count))
      std::printf(" %g", number);
    std::printf("\n");
  }
} catch (const ingot::Error &error) {
  std::puts(error.what());
  return 1;
}
