// y = x * w through ingot.hpp, with the gradient of w as state.

#include "ingot.hpp"
#include "step.h"

#include <array>
#include <iostream>

static void print(std::span<const float> values) {
  for (const float &value : values)
    std::cout << value << (&value == &values.back() ? "\n" : " ");
}

static void printRefusal(auto attempt) {
  try {
    attempt();
  } catch (const ingot::Error &error) {
    std::cout << error.what() << "\n";
  }
}

int main() {
  // The temporary model lives on in what is made from it.
  ingot::Context context(ingot::Model(step_program(), {.threads = 1}));
  ingot::State state(context.model());
  state.write("grad.w", std::array{100.0F, 200.0F});

  const std::vector<float> x{1, 2, 3, 4, 5, 6}, ones(6, 1);
  std::vector<float> y(6);
  context.run({{x, {3, 2}}, {}, ones}, {y, {}}, {.state = &state});
  print(y);

  ingot::Context moved = std::move(context);
  float row[] = {1, 2}, result[2], gradient[2];
  moved.run({row, {}, std::span(ones).first(2)}, {result, {}}, {.state = &state});
  state.read("grad.w", gradient);
  print(gradient);

  printRefusal([&] { moved.run({{row, {3, 2}}, {}, ones}, {y, gradient}); });
  printRefusal([&] { moved.run({std::array{1.0, 2.0}, {}, row}, {result, gradient}); });
  printRefusal([&] { moved.run({row}, {result, gradient}); });
  printRefusal([&] { state.read("nothing", gradient); });

  const ingot::Model &model = moved.model();
  std::cout << model.dimensions(1).at(0).name << " " << model.inputRange(0, 0, 1).least << " "
            << model.outputRange(0, 0, 1).most << "\n";
}
