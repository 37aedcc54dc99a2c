#include "compiler/codegen/cpu/Intrinsics.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

namespace ingot::cpu {

namespace LLVM = mlir::LLVM;
using mlir::VectorType;

static Type pointerType(Builder &b) { return LLVM::LLVMPointerType::get(b.getContext()); }
static int64_t lanesOf(Value vector) { return cast<VectorType>(vector.getType()).getNumElements(); }
static Value number(Builder &b, int64_t value) {
  return LLVM::ConstantOp::create(b, b.getI64Type(), value);
}

/// Callers' tensors, and the parts of a concat, are only aligned to their elements.
static unsigned alignmentOf(Type type) {
  return mlir::getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8;
}

static Value allLanes(Builder &b, int64_t lanes) {
  auto type = VectorType::get(lanes, b.getI1Type());
  return LLVM::ConstantOp::create(b, type, mlir::DenseElementsAttr::get(type, true));
}

Block *createKernelFunction(Builder &b, StringRef name) {
  Type pointer = pointerType(b), index = b.getI64Type();
  auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                          {pointer, index, index, pointer});
  Block *body = LLVM::LLVMFuncOp::create(b, name, type).addEntryBlock(b);
  OpBuilder atEnd = OpBuilder::atBlockEnd(body);
  LLVM::ReturnOp::create(atEnd, b.getLoc(), ValueRange());
  return body;
}

Value loadOperandPointer(Builder &b, Value operands, int64_t operand) {
  return LLVM::LoadOp::create(b, pointerType(b),
                              offsetPointer(b, operands, pointerType(b), number(b, operand)));
}

Value offsetPointer(Builder &b, Value pointer, Type element, Value offset) {
  Type type = pointerType(b);
  if (isa<VectorType>(offset.getType()))
    type = VectorType::get(lanesOf(offset), type);
  return LLVM::GEPOp::create(b, type, element, pointer, ValueRange(offset));
}

Value loadFrom(Builder &b, Type type, Value address, Value mask) {
  bool isGather = isa<VectorType>(address.getType());
  if (!isGather && !mask)
    return LLVM::LoadOp::create(b, type, address, alignmentOf(type));
  Value zeros = LLVM::ZeroOp::create(b, type);
  if (!isGather)
    return LLVM::MaskedLoadOp::create(b, type, address, mask, zeros, alignmentOf(type));
  return LLVM::masked_gather::create(b, type, address, mask ? mask : allLanes(b, lanesOf(address)),
                                     ValueRange(zeros), alignmentOf(type));
}

Value loadStrided(Builder &b, Type vector, Value address, int64_t stride) {
  int64_t lanes = cast<VectorType>(vector).getNumElements(), reach = (lanes - 1) * stride;
  int64_t last = std::max<int64_t>(reach, 0) - (lanes - 1);
  Value picked = LLVM::PoisonOp::create(b, vector);
  for (int64_t part = 0; part < std::abs(stride); ++part) {
    int64_t start = std::min(std::min<int64_t>(reach, 0) + part * lanes, last);
    SmallVector<int32_t> sources;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      int64_t within = lane * stride - start;
      sources.push_back(
          static_cast<int32_t>(within >= 0 && within < lanes ? lanes + within : lane));
    }
    Value from = offsetPointer(b, address, mlir::getElementTypeOrSelf(vector), number(b, start));
    picked = LLVM::ShuffleVectorOp::create(b, picked, loadFrom(b, vector, from), sources);
  }
  return picked;
}

Value loadRepeated(Builder &b, Type element, Value address, ArrayRef<int32_t> offsets) {
  Value run = loadFrom(b, VectorType::get(*llvm::max_element(offsets) + 1, element), address);
  return LLVM::ShuffleVectorOp::create(b, run, run, offsets);
}

void storeTo(Builder &b, Value value, Value address, Value mask) {
  unsigned alignment = alignmentOf(value.getType());
  if (isa<VectorType>(address.getType()))
    LLVM::masked_scatter::create(b, value, address, mask ? mask : allLanes(b, lanesOf(address)),
                                 alignment);
  else if (mask)
    LLVM::MaskedStoreOp::create(b, value, address, mask, alignment);
  else
    LLVM::StoreOp::create(b, value, address, alignment);
}

void prefetch(Builder &b, Value address) {
  LLVM::Prefetch::create(b, address, /*rw=*/0, /*hint=*/2, /*cache=*/1);
}

void clearVectorRegisters(Builder &b, int64_t count) {
  auto clobber = [](int64_t number) { return llvm::formatv("~{{xmm{0}}", number).str(); };
  LLVM::InlineAsmOp::create(b, Type(), ValueRange(), "",
                            llvm::join(llvm::map_range(sequence(0, count), clobber), ","),
                            /*has_side_effects=*/true, /*is_align_stack=*/false,
                            LLVM::TailCallKind::None, nullptr, nullptr);
}

static Value insertLane(Builder &b, Value vector, Value scalar, int64_t lane) {
  return LLVM::InsertElementOp::create(b, vector, scalar, number(b, lane));
}

Value splat(Builder &b, Value scalar, int64_t lanes) {
  if (lanes == 1)
    return scalar;
  Value empty = LLVM::PoisonOp::create(b, VectorType::get(lanes, scalar.getType()));
  return LLVM::ShuffleVectorOp::create(b, insertLane(b, empty, scalar, 0), empty,
                                       SmallVector<int32_t>(lanes, 0));
}

Value extractLane(Builder &b, Value vector, int64_t lane) {
  return LLVM::ExtractElementOp::create(b, vector, number(b, lane));
}

Value extractLanes(Builder &b, Value vector, int64_t first, int64_t count) {
  if (count == 1)
    return extractLane(b, vector, first);
  return LLVM::ShuffleVectorOp::create(b, vector, vector,
                                       llvm::to_vector_of<int32_t>(sequence(first, first + count)));
}

Value replaceLeadingLanes(Builder &b, Value whole, Value part) {
  if (!isa<VectorType>(part.getType()))
    return insertLane(b, whole, part, 0);
  SmallVector<int32_t> stretch, blend;
  for (int64_t lane = 0; lane < lanesOf(whole); ++lane) {
    bool isPart = lane < lanesOf(part);
    stretch.push_back(static_cast<int32_t>(isPart ? lane : 0));
    blend.push_back(static_cast<int32_t>(isPart ? lanesOf(whole) + lane : lane));
  }
  Value stretched = LLVM::ShuffleVectorOp::create(b, part, part, stretch);
  return LLVM::ShuffleVectorOp::create(b, whole, stretched, blend);
}

Value joinLanes(Builder &b, ArrayRef<Value> parts) {
  if (parts.size() == 1)
    return parts[0];
  Value low = joinLanes(b, parts.take_front(parts.size() / 2));
  Value high = joinLanes(b, parts.drop_front(parts.size() / 2));
  return LLVM::ShuffleVectorOp::create(b, low, high,
                                       llvm::to_vector_of<int32_t>(sequence(0, 2 * lanesOf(low))));
}

Value fillLanes(Builder &b, Value part, int64_t lanes) {
  auto type = VectorType::get(lanes, mlir::getElementTypeOrSelf(part));
  return replaceLeadingLanes(b, LLVM::ZeroOp::create(b, type), part);
}

SmallVector<Value> transposeLanes(Builder &b, SmallVector<Value> rows) {
  // Each round rotates the bits of every element's position by one.
  auto side = static_cast<int32_t>(rows.size());
  for (int32_t round = 1; round < side; round *= 2) {
    SmallVector<Value> old = std::exchange(rows, {});
    for (int32_t row = 0; row < side; ++row) {
      SmallVector<int32_t> lanes;
      for (int32_t lane = 0; lane < side; ++lane)
        lanes.push_back(lane % 2 * side + (row % 2 * side + lane) / 2);
      rows.push_back(LLVM::ShuffleVectorOp::create(b, old[row / 2], old[(row + side) / 2], lanes));
    }
  }
  return rows;
}

Value anyLane(Builder &b, Value mask) {
  return LLVM::vector_reduce_or::create(b, b.getI1Type(), mask);
}

Value permuteLanes(Builder &b, Value vector, ArrayRef<int32_t> sources) {
  return LLVM::ShuffleVectorOp::create(b, vector, vector, sources);
}

Value sumEachRow(Builder &b, SmallVector<Value> rows) {
  // Shuffles within groups of four lanes are the cheap ones, so they do the first two rounds.
  auto side = static_cast<int32_t>(rows.size());
  for (int32_t round = 1; round < side; round *= 2) {
    int32_t span = round < 4 ? std::min(side, 4) : side, unit = round < 4 ? 1 : 4;
    SmallVector<int32_t> even, odd;
    for (int32_t lane = 0; lane < side; ++lane) {
      int32_t within = lane % span, half = within % (span / 2);
      even.push_back(within / (span / 2) * side + lane - within + half / unit * 2 * unit +
                     half % unit);
      odd.push_back(even.back() + unit);
    }
    SmallVector<Value> old = std::exchange(rows, {});
    for (size_t i = 0; i < old.size(); i += 2) {
      Value first = LLVM::ShuffleVectorOp::create(b, old[i], old[i + 1], even);
      rows.push_back(LLVM::FAddOp::create(
          b, first, LLVM::ShuffleVectorOp::create(b, old[i], old[i + 1], odd)));
    }
  }
  return rows[0];
}

static Value callIntrinsic(Builder &b, const Twine &name, Type result, ValueRange arguments) {
  return LLVM::CallIntrinsicOp::create(b, result, b.getStringAttr("llvm." + name), arguments)
      .getResult(0);
}

Value loadPerLane(Builder &b, Value table, Value positions) {
  Value bytes = LLVM::PoisonOp::create(b, positions.getType());
  for (int64_t lane = 0; lane < lanesOf(positions); ++lane) {
    Value offset = LLVM::ZExtOp::create(b, b.getI64Type(), extractLane(b, positions, lane));
    Value address = offsetPointer(b, table, b.getI8Type(), offset);
    bytes = insertLane(b, bytes, loadFrom(b, b.getI8Type(), address), lane);
  }
  return bytes;
}

Value permuteTable(Builder &b, Value table, Value positions) {
  // The table fills four registers of words, and one instruction picks from two.
  constexpr int64_t width = 16;
  int64_t count = lanesOf(positions);
  if (count > width) {
    SmallVector<Value> parts;
    Value whole = fillLanes(b, positions, static_cast<int64_t>(llvm::PowerOf2Ceil(count)));
    for (int64_t first = 0; first < lanesOf(whole); first += width)
      parts.push_back(permuteTable(b, table, extractLanes(b, whole, first, width)));
    return extractLanes(b, joinLanes(b, parts), 0, count);
  }
  auto type = VectorType::get(width, b.getI32Type());
  auto each = [&](int32_t value) {
    return LLVM::ConstantOp::create(b, type, mlir::DenseElementsAttr::get(type, value));
  };
  auto quarter = [&](int64_t which) {
    return loadFrom(b, type, offsetPointer(b, table, type, number(b, which)));
  };
  positions = count < width ? fillLanes(b, positions, width) : positions;
  Value words = LLVM::LShrOp::create(b, positions, each(2));
  auto pick = [&](int64_t first) {
    Value low = quarter(first);
    return callIntrinsic(b, "x86.avx512.vpermi2var.d.512", type, {low, words, quarter(first + 1)});
  };
  Value lower = pick(0), upper = pick(2);
  Value isLower = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::slt, positions, each(128));
  Value word = LLVM::SelectOp::create(b, isLower, lower, upper);
  Value turned = LLVM::FshrOp::create(b, word, word, LLVM::ShlOp::create(b, positions, each(3)));
  return extractLanes(b, LLVM::TruncOp::create(b, type.clone(b.getI8Type()), turned), 0, count);
}

static Value asBytes(Builder &b, Value words) {
  return LLVM::BitcastOp::create(b, VectorType::get(4 * lanesOf(words), b.getI8Type()), words);
}

Value keepInOrder(Builder &b, Value vector) {
  return LLVM::InlineAsmOp::create(
             b, vector.getType(), vector, "", "=v,0", /*has_side_effects=*/true,
             /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr)
      .getRes();
}

Value multiplyBytePairs(Builder &b, Value unsignedBytes, Value signedBytes) {
  static constexpr const char *names[] = {"x86.ssse3.pmadd.ub.sw.128", "x86.avx2.pmadd.ub.sw",
                                          "x86.avx512.pmaddubs.w.512"};
  int64_t lanes = lanesOf(unsignedBytes);
  return callIntrinsic(b, names[lanes / 8], VectorType::get(2 * lanes, b.getI16Type()),
                       {asBytes(b, unsignedBytes), asBytes(b, signedBytes)});
}

static Value multiplyShortPairs(Builder &b, Value lhs, Value rhs) {
  static constexpr const char *names[] = {"x86.sse2.pmadd.wd", "x86.avx2.pmadd.wd",
                                          "x86.avx512.pmaddw.d.512"};
  int64_t lanes = lanesOf(lhs) / 2;
  return callIntrinsic(b, names[lanes / 8], VectorType::get(lanes, b.getI32Type()), {lhs, rhs});
}

Value multiplyShortsByBytes(Builder &b, Value shorts, Value bytes) {
  auto type = VectorType::get(2 * lanesOf(shorts), b.getI16Type());
  Value narrow = LLVM::BitcastOp::create(b, type.clone(b.getI8Type()), bytes);
  Value wide = LLVM::SExtOp::create(b, type, narrow);
  return multiplyShortPairs(b, LLVM::BitcastOp::create(b, type, shorts), wide);
}

Value widenPairs(Builder &b, Value pairs, int16_t factor) {
  return multiplyShortPairs(
      b, pairs, splat(b, LLVM::ConstantOp::create(b, b.getI16Type(), factor), lanesOf(pairs)));
}

Value addByteDots(Builder &b, bool isArm, Value sums, Value lhs, Value rhs) {
  if (isArm)
    return callIntrinsic(b, "aarch64.neon.sdot", sums.getType(),
                         {sums, asBytes(b, lhs), asBytes(b, rhs)});
  return callIntrinsic(b, "x86.avx512.vpdpbusd." + Twine(32 * lanesOf(sums)), sums.getType(),
                       {sums, lhs, rhs});
}

Value addBf16Dots(Builder &b, Value sums, Value lhs, Value rhs) {
  auto type = VectorType::get(2 * lanesOf(sums), b.getBF16Type());
  return callIntrinsic(
      b, "x86.avx512bf16.dpbf16ps." + Twine(32 * lanesOf(sums)), sums.getType(),
      {sums, LLVM::BitcastOp::create(b, type, lhs), LLVM::BitcastOp::create(b, type, rhs)});
}

static Value callFunction(Builder &b, StringRef function, Type result, ValueRange arguments) {
  auto module = b.getInsertionBlock()->getParentOp()->getParentOfType<ModuleOp>();
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(function);
  if (!callee) {
    OpBuilder atStart = OpBuilder::atBlockBegin(module.getBody());
    callee = LLVM::LLVMFuncOp::create(
        atStart, b.getLoc(), function,
        LLVM::LLVMFunctionType::get(result, llvm::to_vector(arguments.getTypes())));
  }
  return LLVM::CallOp::create(b, result, callee.getName(), arguments).getResult();
}

Value callPerLane(Builder &b, StringRef function, Value x) {
  Type scalar = mlir::getElementTypeOrSelf(x);
  if (x.getType() == scalar)
    return callFunction(b, function, scalar, x);
  for (int64_t lane = 0; lane < lanesOf(x); ++lane)
    x = insertLane(b, x, callFunction(b, function, scalar, extractLane(b, x, lane)), lane);
  return x;
}

Value callForStatus(Builder &b, StringRef function, ValueRange arguments) {
  return callFunction(b, function, b.getI32Type(), arguments);
}

Value addressAsInteger(Builder &b, Value pointer) {
  return LLVM::PtrToIntOp::create(b, b.getI64Type(), pointer);
}

} // namespace ingot::cpu
