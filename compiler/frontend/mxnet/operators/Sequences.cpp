// Operators on batches of sequences of different lengths.

#include "compiler/frontend/mxnet/reader/Operator.h"

namespace ingot::mxnet {
namespace {

InputNames listSequenceInputs(Settings &s) {
  if (s.flag("use_sequence_length", false))
    return {"data", "sequence_length"};
  return {"data"};
}

/// Calls `expand` with the data as [batch, time, rest] and the lengths as [batch, 1, 1], and puts
/// the axes of its result back.
Results onSequences(Node &n, function_ref<Expr(Expr data, Expr lengths, Expr steps)> expand) {
  int64_t time = n.choice("axis", {"0", "1"}) == "1";
  if (!n.require(n[0].rank() >= 2 &&
                     (n.inputCount() == 1 || n.needShape(n[1], n[0].sizes()[1 - time])),
                 "it needs data of at least 2 axes, and one length for each sequence"))
    return {};
  Size batch = n[0].sizes()[1 - time], steps = n[0].sizes()[time];
  Expr lengths = n.inputCount() == 1 ? n.b.constant(DType::I64, batch, steps)
                                     : n[1].conform(batch).cast(DType::I64);
  Expr y = expand(groupAxes(n[0].moveAxis(time, 1), 1, 2), lengths.alongAxis(0, 3),
                  positions(n.b, steps, 1, 3));
  if (n.b.failed())
    return {};
  Sizes rest = n[0].sizes().dropFront(2);
  return y.rank() == 2 ? y.reshape(Sizes::join({batch, rest}))
                       : y.reshape(Sizes::join({batch, steps, rest})).moveAxis(1, time);
}

Results expandMask(Node &n) {
  if (n.inputCount() == 1)
    return n[0];
  return onSequences(n, [&](Expr x, Expr lengths, Expr steps) {
    return select(steps < lengths, x, n.real("value", 0));
  });
}

Results expandLast(Node &n) {
  return onSequences(n, [](Expr x, Expr lengths, Expr) {
    return unstack(takeRows(x, unstack(lengths - 1, 2, 0)), 1, 0);
  });
}

Results expandSequenceReverse(Node &n) {
  return onSequences(n, [](Expr x, Expr lengths, Expr steps) {
    Expr mirrored = lengths - 1 - steps;
    return takeRows(x, unstack(select(steps < lengths, mirrored, steps), 2, 0));
  });
}

InputNames listCtcInputs(Settings &s) {
  InputNames names{"data", "target"};
  if (s.flag("use_data_lengths", false))
    names.push_back("data_lengths");
  if (s.flag("use_label_lengths", false))
    names.push_back("label_lengths");
  return names;
}

/// Stands for the logarithm of 0, whose gradient would be NaN.
constexpr double impossible = -1e30;

Expr logSumExp(ArrayRef<Expr> terms) {
  Expr most = terms[0], total;
  for (Expr term : terms.drop_front())
    most = apply<MaxOp>(most, term);
  most = apply<StopGradientOp>(most);
  for (Expr term : terms)
    total = total ? total + apply<ExpOp>(term - most) : apply<ExpOp>(term - most);
  return apply<LogOp>(total) + most;
}

/// The forward recursion of Graves and others (2006), written out over time. Its states are the
/// labels with a blank before, between and after them.
Results expandCtc(Node &n) {
  if (!n.require(n[0].rank() == 3 && n.needElements(n[0]) && n[1].rank() == 2 &&
                     n.needEqual(n[1].sizes()[0], n[0].sizes()[1]),
                 "it needs data of (time, batch, classes) and labels of (batch, length)"))
    return {};
  int64_t steps = n.b.fixed(n[0].sizes()[0], "the number of steps of a CTC loss");
  Size batch = n[0].sizes()[1], length = n[1].sizes()[1], states = 2 * length + 1;

  bool blankIsFirst = n.choice("blank_label", {"first", "last"}) == "first";
  double blank =
      blankIsFirst ? 0
                   : static_cast<double>(n.b.fixed(n[0].sizes()[2] - 1, "the class of the blank"));
  if (n.b.failed() || !n.mayUnroll(steps))
    return {};
  auto column = [&](Expr x) { return x.cast(DType::I64).reshape({batch, 1}); };
  Expr labels = n[1].conform({batch, length}).cast(DType::I64),
       isPadding = equal(labels, blankIsFirst ? 0 : -1);
  Expr labelCounts =
      n.flag("use_label_lengths", false)
          ? column(n[n.inputCount() - 1])
          : equal(cumulative(isPadding.cast(DType::I64), 1), 0).cast(DType::I64).sum(1);

  Expr state = positions(n.b, states, 1, 2);
  Expr symbols =
      n.b.create<PadOp>(labels, Sizes{0, 1}, Sizes{0, 1}, Shape{0, 1}, llvm::APFloat(blank));
  // With no label, the padding has given two blanks.
  symbols =
      states == 1 ? n.b.constant(DType::I64, {batch, 1}, blank) : symbols.sliceAxis(1, 0, states);
  auto shifted = [&](Expr x, int64_t distance, double fill) {
    return x.pad({0, distance}, {0, 0}, fill).sliceAxis(1, 0, states);
  };
  Expr maySkip = ~equal(symbols, shifted(symbols, 2, blank));
  Expr logits = n.b.create<SoftmaxOp>(n[0].widened(), 2, /*logarithm=*/true);
  Expr emitted = takeAlong(logits, symbols.broadcast({steps, batch, states}), 2);

  Expr paths = select(state < 2, unstack(emitted, 0, 0), impossible);
  for (int64_t t = 1; t < steps; ++t) {
    Expr skipping = select(maySkip, shifted(paths, 2, impossible), impossible);
    Expr arriving = logSumExp({paths, shifted(paths, 1, impossible), skipping});
    Expr next = apply<MaxOp>(arriving + unstack(emitted, 0, t), impossible);
    paths = n.flag("use_data_lengths", false)
                ? select(column(n[2]) > static_cast<double>(t), next, paths)
                : next;
  }
  Expr onBlank = takeAlong(paths, labelCounts * 2, 1),
       onLabel = takeAlong(paths, labelCounts * 2 - 1, 1);
  Expr loss = -logSumExp({onBlank, select(labelCounts > 0, onLabel, impossible)});
  // MXNet gives 0 where the data is too short for the labels.
  return select(loss < -impossible / 2, loss, 0).reshape(batch).cast(n[0].dtype());
}

} // namespace

void addSequenceOperators(OperatorTable &table) {
  auto add = [&](ArrayRef<StringRef> names, Results (*expand)(Node &),
                 InputNames (*list)(Settings &)) {
    table.add(names, {.expand = expand, .constrain = dtypeOfFirstInput, .listInputs = list});
  };
  add({"SequenceMask", "_npx_sequence_mask"}, expandMask, listSequenceInputs);
  add({"SequenceLast"}, expandLast, listSequenceInputs);
  add({"SequenceReverse"}, expandSequenceReverse, listSequenceInputs);
  add({"CTCLoss", "ctc_loss", "_contrib_CTCLoss", "_contrib_ctc_loss"}, expandCtc, listCtcInputs);
}

} // namespace ingot::mxnet
