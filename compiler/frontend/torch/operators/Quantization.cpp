// What the quantisation of exported programs puts around their layers.

#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Quantized.h"

namespace ingot::torch {

namespace {

/// A scale or a zero point, which may have a number for each position of `axis`.
Expr readParameter(Node &n, Key key, DType type) {
  Expr x = n.has(key) ? n[key].cast(type) : n.b.constant(type, {}, 0);
  return n.has("axis") && n.has(key) ? x.alongAxis(n.axis("axis", n[0]), n[0].rank())
                                     : x.reshape({});
}

Expr expandQuantize(Node &n) {
  DType type = n.resultType().dtype;
  double least = n.real("quant_min"), most = n.real("quant_max");
  if (!n.require(!isFloat(type) && byteSizeOf(type) <= 2,
                 "its codes must be integers of 8 or 16 bits"))
    return n[0];
  Expr scale = readParameter(n, 1, DType::F32),
       codes = quantize(n[0].cast(DType::F32), scale, readParameter(n, 2, type));
  auto [lowest, highest] = rangeOf(type);
  return least <= static_cast<double>(lowest) && most >= static_cast<double>(highest)
             ? codes
             : clamp(codes, least, most);
}

Expr expandDequantize(Node &n) {
  n.ignore({"quant_min", "quant_max"});
  Expr scale = readParameter(n, 1, DType::F32);
  return dequantize(n[0], scale, readParameter(n, 2, n[0].dtype()));
}

} // namespace

void addQuantizationOperators(OperatorTable &table) {
  table.add("quantized_decomposed.quantize_per_tensor quantized_decomposed.quantize_per_channel",
            expandQuantize);
  table.add(
      "quantized_decomposed.dequantize_per_tensor quantized_decomposed.dequantize_per_channel",
      expandDequantize);
}

} // namespace ingot::torch
