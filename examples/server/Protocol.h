// The JSON bodies of the Open Inference Protocol.

#ifndef INGOT_EXAMPLES_SERVER_PROTOCOL_H
#define INGOT_EXAMPLES_SERVER_PROTOCOL_H

#include "ingot.hpp"

#include <nlohmann/json.hpp>

using Json = nlohmann::json;

/// The client's fault, with its HTTP status.
struct Refusal : std::runtime_error {
  explicit Refusal(const std::string &message, int status = 400)
      : runtime_error(message), status(status) {}
  int status;
};

/// The `inputs` and `outputs` of its metadata. Throws if the protocol cannot carry them.
Json describeTensors(const ingot::Model &model);

/// Answers a request's body with its `id` and `outputs`, whose elements may take `mostBytes`.
Json infer(ingot::Context &context, std::string_view body, size_t mostBytes);

#endif
