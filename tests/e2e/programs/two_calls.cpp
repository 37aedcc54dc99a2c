// Trains y = exp(x * w) by a forward and a backward call, from C++.

#include "step.h"

#include <iostream>

int main() {
  ingot_model *model = nullptr;
  ingot_context *context = nullptr;
  if (step_load(nullptr, &model) || ingot_context_create(model, nullptr, &context))
    return 1;
  const float x[] = {1, 2};
  float y[2], gradient[] = {10, 20};
  if (step_backward(context, x, nullptr, x, gradient) != INGOT_ERROR_ORDER)
    return 2;
  if (step_forward(context, x, nullptr, y))
    return 3;
  std::cout << y[0] << " " << y[1] << "\n";

  // The output is the caller's to reuse, here as the head gradient.
  y[0] = y[1] = 3;
  if (step_backward(context, x, nullptr, y, gradient))
    return 4;
  std::cout << gradient[0] << " " << gradient[1] << "\n";
  if (step_backward(context, x, nullptr, y, gradient) != INGOT_ERROR_ORDER)
    return 5;
  ingot_context_destroy(context);
  ingot_unload(model);
}
