// Complex numbers and Fourier transforms.

#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Fourier.h"
#include "ops/compose/Padding.h"

namespace ingot::torch {

namespace {

Complex times(const Complex &x, const Complex &y) {
  Expr real = x.first * y.first - x.second * y.second;
  return {real, x.first * y.second + x.second * y.first};
}

Results asResults(const Complex &x) { return {x.first, x.second}; }

Results partsOf(Expr pairs) {
  return {unstack(pairs, pairs.rank() - 1, 0), unstack(pairs, pairs.rank() - 1, 1)};
}

/// With one more axis, for the one or two parts of each number.
Expr readPairs(Node &n) {
  auto [real, imaginary] = n.complex(0);
  return n.isComplex(0) ? stack({real, imaginary}, real.rank()) : insertAxis(real, real.rank());
}

Results combineParts(Node &n, double sign) {
  Complex lhs = n.complex(0), rhs = n.complex(1);
  double factor = sign * n.real("alpha", 1);
  return {lhs.first + rhs.first * factor, lhs.second + rhs.second * factor};
}

Results expandComplexDiv(Node &n) {
  Complex lhs = n.complex(0), rhs = n.complex(1);
  Expr size = rhs.first * rhs.first + rhs.second * rhs.second;
  return asResults(times(lhs, {rhs.first / size, -rhs.second / size}));
}

Results fromPolar(Expr size, Expr angle) {
  return {size * apply<CosOp>(angle), size * apply<SinOp>(angle)};
}

struct Transform {
  bool isInverse, isOneSided;
  Axes axes;
  /// Of the signal along each of those; -1 for all that the input has.
  Integers lengths;
  /// The result is divided by the signal's number of elements to this power.
  double scaling;
};

/// Only the last axis is one-sided. It goes first on the way there, and last on the way back.
Results transform(Node &n, Transform how) {
  Expr x = readPairs(n);
  int64_t last = x.rank() - 2;
  how.axes = n.resolve(how.axes, last + 1);
  how.lengths.resize(how.axes.size(), -1);
  if (!n.require(!how.axes.empty(), "it needs an axis"))
    return {};
  for (size_t i = 0; i < how.axes.size() && n.ok(); ++i) {
    size_t own = how.isInverse ? i : how.axes.size() - 1 - i;
    int64_t axis = how.axes[own], length = how.lengths[own];
    bool isHalved = how.isOneSided && own + 1 == how.axes.size();
    if (Size size = x.sizes()[axis]; length == -1)
      length =
          n.fixed(isHalved && how.isInverse ? 2 * (size - 1) : size, "the length of its transform");
    x = fourierTransform(x.moveAxis(axis, last), length, how.isInverse, isHalved)
            .moveAxis(last, axis);
    x = x * std::pow(static_cast<double>(length), (how.isInverse ? 1 : 0) - how.scaling);
  }
  return how.isInverse && how.isOneSided ? unstack(x, last + 1, 0) : partsOf(x);
}

/// Those of `torch.fft`, which take `fewest` axes by default, or all if that is 0.
Results expandFft(Node &n, bool isInverse, bool isOneSided, int64_t fewest) {
  Integers lengths = n.integers(fewest == 1 ? "n" : "s"), axes = n.integers("dim");
  if (axes.empty())
    axes =
        sequence(-(fewest > 0 ? fewest : (lengths.empty() ? n[0].rank() : std::ssize(lengths))), 0);
  StringRef norm = n.choice("norm", {"backward", "ortho", "forward"});
  return transform(n, {isInverse, isOneSided, axes, lengths,
                       norm == "ortho" ? 0.5 : ((norm == "backward") == isInverse ? 1.0 : 0.0)});
}

Results expandInverseOfReal(Node &n) {
  Integers axes = n.integers(1), lengths(std::max<size_t>(axes.size(), 1), -1);
  lengths.back() = n.integer(3);
  return transform(n, {true, true, axes, lengths, n.real(2) / 2});
}

Results expandShortTimeTransform(Node &n) {
  Expr x = n.operand(0);
  int64_t length = n.perAxis("n_fft", 1, 1)[0], hop = n.integer("hop_length", length / 4),
          width = n.integer("win_length", length);
  if (!n.hasRank(x, 1, 2) ||
      !n.require(!n.isComplex(0) && !n.isComplex("window"), "a complex signal is not supported"))
    return {};
  int64_t time = x.rank() - 1;
  StringRef mode = n.choice("pad_mode", {"reflect", "constant"});
  if (Sizes margin(x.rank(), 0); n.flag("center", n.kind().ends_with("center"))) {
    margin.back() = length / 2;
    x = mode == "reflect" ? padWithItself(x, Border::Mirror, margin, margin)
                          : x.pad(margin, margin);
  }
  Expr window = n.has("window") ? n.operand("window") : n.b.constant(x.dtype(), width, 1);
  Expr frames = cutFrames(n, x, time, length, hop) *
                window.pad((length - width) / 2, length - width - (length - width) / 2);
  Expr y = fourierTransform(insertAxis(frames, time + 2), length, /*isInverse=*/false,
                            n.flag("onesided", true))
               .moveAxis(time, time + 1);
  y = n.flag("normalized") ? y / std::sqrt(static_cast<double>(length)) : y;
  return n.flag("return_complex") ? partsOf(y) : y;
}

} // namespace

void addComplexOperators(OperatorTable &table) {
  table.addForComplex("view_as_complex",
                      [](Node &n) { return n.hasRank(n[0], 1) ? partsOf(n[0]) : Results(); });
  table.addForComplex("view_as_real", readPairs);
  table.addForComplex("complex", [](Node &n) { return asResults(broadcastTogether(n[0], n[1])); });
  table.addForComplex("polar", [](Node &n) { return fromPolar(n.operand(0), n.operand(1)); });
  table.addForComplex("real", [](Node &n) { return n.complex(0).first; });
  table.addForComplex("imag", [](Node &n) { return n.complex(0).second; });
  table.addForComplex("conj _conj conj_physical",
                      [](Node &n) { return Results{n.complex(0).first, -n.complex(0).second}; });
  table.addForComplex("abs", [](Node &n) {
    auto [real, imaginary] = n.complex(0);
    return apply<SqrtOp>(real * real + imaginary * imaginary);
  });
  table.addForComplex("exp", [](Node &n) {
    return fromPolar(apply<ExpOp>(n.complex(0).first), n.complex(0).second);
  });
  table.addForComplex("add", [](Node &n) { return combineParts(n, 1); });
  table.addForComplex("sub", [](Node &n) { return combineParts(n, -1); });
  table.addForComplex("mul", [](Node &n) { return asResults(times(n.complex(0), n.complex(1))); });
  table.addForComplex("div", expandComplexDiv);

  for (auto [ending, axes] : {std::pair("", 1), {"2", 2}, {"n", 0}})
    for (StringRef kind : {"", "i", "r", "ir"})
      table.addForComplex(("fft_" + kind + "fft" + ending).str(), [=](Node &n) {
        return expandFft(n, kind.contains('i'), kind.contains('r'), axes);
      });
  table.addForComplex("_fft_r2c", [](Node &n) {
    return transform(n, {false, n.flag(3), n.integers(1), {}, n.real(2) / 2});
  });
  table.addForComplex("_fft_c2c", [](Node &n) {
    return transform(n, {!n.flag(3), false, n.integers(1), {}, n.real(2) / 2});
  });
  table.addForComplex("_fft_c2r", expandInverseOfReal);
  table.add("stft", expandShortTimeTransform);
  table.addForComplex("stft", expandShortTimeTransform);
}

} // namespace ingot::torch
