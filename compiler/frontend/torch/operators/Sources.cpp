// Operators that make tensors: constants, patterns and random numbers.

#include "compiler/frontend/eager/Range.h"
#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Quantity.h"

#include <numbers>

namespace ingot::torch {

namespace {

Expr fillWith(Node &n, const Sizes &shape, Key value) {
  return n[value].reshape({}).cast(n.resultType().dtype).broadcast(shape);
}

Expr expandArange(Node &n) {
  bool isReal = llvm::any_of(std::array{"start", "end", "step"},
                             [&](Key key) { return n.has(key) && isFloat(n[key].dtype()); });
  auto read = [&](Key key, double fallback) {
    DType type = isReal ? DType::F64 : DType::I64;
    return n.has(key) ? n[key].reshape({}).cast(type) : n.b.constant(type, {}, fallback);
  };
  Expr start = read("start", 0), end = read("end", 0);
  Expr step = read("step", 1), all = buildRange(n, start, end, step);
  // Reals only decide how many integers there are.
  return isReal && !isFloat(n.computedType())
             ? start.cast(DType::I64) + n.b.iota(all.count()) * step.cast(DType::I64)
             : all;
}

/// Each half counts from its own end, so both ends are exact.
Expr expandLinspace(Node &n) {
  DType type = isFloat(n.computedType()) ? DType::F64 : DType::I64;
  Expr start = n[0].cast(type).cast(DType::F64), end = n[1].cast(type).cast(DType::F64);
  Size count = n.size(2);
  Expr at = n.b.iota(count).cast(DType::F64), gaps = at.filled(maxOf(count - 1, 1)),
       step = (end - start) / gaps;
  return select(at * 2 < gaps, start + at * step, end - (gaps - at) * step);
}

Expr expandEye(Node &n) {
  Size rows = n.size(0);
  return equal(positions(n.b, rows, 0, 2), n.b.iota(n.size("m", rows)));
}

Expr cosineWindowOf(Node &n, double level, double swing) {
  Size size = n.size(0);
  Expr at = n.b.iota(size).cast(DType::F64);
  Expr period = at.filled(size - static_cast<int>(!n.flag("periodic", true)));
  return size == 1 ? at.filled(1)
                   : level - apply<CosOp>(at * (2 * std::numbers::pi) / period) * swing;
}

Expr drawNormalOf(Node &n, const Sizes &shape) {
  Expr first = n.random(shape);
  return toNormal(first, n.random(shape));
}

Expr expandNormal(Node &n) {
  auto read = [&](Key key, double fallback) {
    return n.has(key) ? n[key].cast(DType::F32) : n.b.constant(DType::F32, {}, fallback);
  };
  auto [mean, deviation] = broadcastTogether(read("mean", 0), read("std", 1));
  return drawNormalOf(n, n.has("self") ? n[0].sizes()
                                       : (n.has("size") ? n.sizes("size") : mean.sizes())) *
             deviation +
         mean;
}

/// Rounding to a narrow type could reach the upper end, which is left out.
Expr drawUniformOf(Node &n, const Sizes &shape) {
  DType type = n.resultType().dtype;
  double steps = type == DType::F16 ? 2048 : 256;
  Expr x = n.random(shape);
  return byteSizeOf(type) > 2 ? x : apply<FloorOp>(x * steps) / steps;
}

Expr expandRandint(Node &n) {
  Sizes shape = n.has("self") ? n[0].sizes() : n.sizes("size");
  Expr low = n.has("low") ? n["low"].cast(DType::F64) : n.b.constant(DType::F64, {}, 0);
  // One draw has only 24 bits.
  Expr coarse = n.random(shape).cast(DType::F64),
       share = coarse + n.random(shape).cast(DType::F64) * 0x1p-24;
  return apply<FloorOp>(share * (n["high"].cast(DType::F64) - low)) + low;
}

} // namespace

void addSourceOperators(OperatorTable &table) {
  for (auto [name, number] : {std::pair("zeros", 0.0), {"ones", 1.0}, {"empty", 0.0}}) {
    auto add = [&](const Twine &names, Sizes (*findShape)(Node &)) {
      table.add(
          names.str(),
          [=](Node &n) {
            n.ignore({0, "stride", "physical_layout"});
            return n.b.constant(n.resultType().dtype, findShape(n), n.readsImaginary ? 0 : number);
          },
          Operator::Kind::IsLinear);
    };
    add(Twine(name) + " new_" + name +
            (name == StringRef("empty") ? " empty_strided new_empty_strided empty_permuted" : ""),
        [](Node &n) { return n.sizes("size"); });
    add(Twine(name) + "_like" + (name == StringRef("zeros") ? " zero" : ""),
        [](Node &n) { return n[0].sizes(); });
  }
  table.add("full new_full", [](Node &n) {
    n.ignore({"self"});
    return fillWith(n, n.sizes("size"), "fill_value");
  });
  table.add("full_like fill", [](Node &n) { return fillWith(n, n[0].sizes(), 1); });
  table.add("scalar_tensor", [](Node &n) { return n[0]; }, Operator::Kind::IsLinear);
  table.add("arange", expandArange);
  table.add("linspace", expandLinspace);
  table.add("eye", expandEye);
  table.add("hann_window", [](Node &n) { return cosineWindowOf(n, 0.5, 0.5); });
  table.add("hamming_window",
            [](Node &n) { return cosineWindowOf(n, n.real("alpha", 0.54), n.real("beta", 0.46)); });

  table.add("rand", [](Node &n) { return drawUniformOf(n, n.sizes(0)); });
  table.add("rand_like", [](Node &n) { return drawUniformOf(n, n[0].sizes()); });
  table.add("uniform", [](Node &n) {
    return drawUniformOf(n, n[0].sizes()) * (n.real("to", 1) - n.real("from")) + n.real("from");
  });
  table.add("randn", [](Node &n) { return drawNormalOf(n, n.sizes(0)); });
  table.add("randn_like", [](Node &n) { return drawNormalOf(n, n[0].sizes()); });
  table.add("normal normal_functional", expandNormal);
  table.add("randint randint_like", expandRandint);
  table.add("randperm",
            [](Node &n) { return argsort(n.random(n.size(0)), 0, /*descending=*/false); });
  table.add("bernoulli", [](Node &n) {
    bool isOwn = !n.has("p") && !n.kind().contains("bernoulli_");
    return n.random(n[0].sizes()) <
           (n.has("p") || isOwn ? Operand(n[isOwn ? Key(0) : "p"].cast(DType::F32)) : 0.5);
  });
}

} // namespace ingot::torch
