// Runs a released artifact and a new one through the new ingot.hpp, each with a state.

#include "stripes.h"

#include "fresh.h"
#include "ingot.hpp"

#include <iostream>

// The arguments are the folders of the two artifacts.
int main(int, char **argv) {
  std::vector<float> image(STRIPES_IN_IMAGE_COUNT), direction(STRIPES_OUT_DIRECTION_COUNT);
  for (int i = 0; i < STRIPES_IN_IMAGE_COUNT; ++i)
    image[i] = static_cast<float>(i % 7 - 3) / 50;

  for (const ingot_program *program : {stripes_program(), fresh_program()}) {
    ingot::Model model(program, {.directory = *++argv});
    ingot::State state = ingot::State(model).clone();
    state.restore(state.save());
    state.reset();
    ingot::Context(model).run({{image, {1, 16, 16, 1}}}, {direction}, {.state = &state});
    for (float score : direction)
      std::cout << score << "\n";
  }
}
