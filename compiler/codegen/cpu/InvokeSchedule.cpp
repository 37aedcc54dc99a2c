#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/Schedule.h"
#include "ops/dialect/Calls.h"

namespace ingot::cpu {

/// One unit. The function's four arrays, and the sizes that one of them points to, lie in scratch
/// memory.
Workload scheduleInvoke(const KernelFrame &frame, InvokeOp op) {
  LoopBuilder &b = frame.b;
  CallResults results = *CallResults::of(op);
  Value bytes = frame.resultPointers[0];
  Values tensors;
  SmallVector<Sizes> shapes;
  for (Value input : op.getInputs()) {
    tensors.push_back(b.getPointer(input));
    shapes.push_back(sizesOf(input));
  }
  for (auto [shape, offset] : llvm::zip(results.shapes, results.listOffsets())) {
    tensors.push_back(b.addressOf(bytes, DType::U8, offset));
    shapes.push_back(shape);
  }

  int64_t count = std::ssize(tensors), words = 3 * count;
  auto word = [&](int64_t number) { return b.addressOf(frame.scratch, i64, number); };
  for (int64_t i = 0; i < count; ++i) {
    b.store(frame.scratch, i64, i, addressAsInteger(b, tensors[i]));
    b.store(frame.scratch, i64, count + i, addressAsInteger(b, word(words)));
    b.store(frame.scratch, i64, 2 * count + i, b.number(shapes[i].size()));
    for (const Size &size : shapes[i])
      b.store(frame.scratch, i64, words++, b.number(size));
  }
  Value status = callForStatus(b, op.getFunction(),
                               {word(0), word(op.getNumOperands()), word(count), word(2 * count)});
  b.branch(b.compare(Predicate::Ne, DType::I32, status, b.integer(DType::I32, 0)), [&] {
    b.loop(countOf(op) / byteSizeOf(i64),
           [&](const Index &i) { b.store(bytes, i64, i, b.number(0)); });
  });
  b.store(bytes, DType::I32, 0, status);
  return {.units = 1, .grain = 1, .scratchBytes = words * byteSizeOf(i64)};
}

} // namespace ingot::cpu
