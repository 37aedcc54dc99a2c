// The parts of a program's JSON that describe tensors, sizes and the program's interface.

#ifndef INGOT_COMPILER_FRONTEND_TORCH_READER_SCHEMA_H
#define INGOT_COMPILER_FRONTEND_TORCH_READER_SCHEMA_H

#include "compiler/io/Json.h"
#include "ops/base/DType.h"
#include "ops/base/Size.h"

namespace ingot::torch {

/// A complex number has two parts of `dtype`.
struct ElementType {
  DType dtype = DType::F32;
  bool isComplex = false;
};
Expected<ElementType> readElementType(const Json &code);

/// A size as `parseSizeExpression` reads it. It fails on what SymPy spells in other ways.
std::string spellSize(const Json &size);

struct StatedRange {
  std::optional<int64_t> least, most;
};

/// Where the elements of a tensor lay when it was exported, with the example's sizes.
struct Layout {
  explicit Layout(const Json &meta);
  /// Whether both go through memory in one order, so that either can be a view of the other.
  bool visitsLike(const Layout &other) const {
    return offset == other.offset && listRuns() == other.listRuns();
  }
  bool isContiguous() const {
    auto runs = listRuns();
    return runs.empty() || (runs.size() == 1 && runs[0].second == 1);
  }
  /// The size and the stride of each run of axes that act as one.
  SmallVector<std::pair<int64_t, int64_t>> listRuns() const;

  Integers sizes, strides;
  int64_t offset;
};

/// The name of the tensor or number that an argument refers to; empty if it does not.
StringRef nameIn(const Json &argument);
/// The items of an argument that is a list, as arguments; otherwise itself.
SmallVector<Json, 1> listItems(const Json &argument);

/// One of a graph's inputs.
struct ProgramInput {
  enum class Kind : uint8_t { User, Parameter, Buffer, Constant, Other };

  Kind kind;
  /// As users know it, and as the nodes do.
  std::string name, placeholder;
};
std::vector<ProgramInput> listInputs(const Json &program);
/// A name for each of the user's outputs, from the keys and fields that they were returned under.
std::vector<std::string> nameOutputs(const Json &program);

inline const Json &graphOf(const Json &program) {
  return member(program, {"graph_module", "graph"});
}
inline const Json &metaOf(const Json &graph, StringRef tensor) {
  return member(graph, {"tensor_values", tensor.str().c_str()});
}

} // namespace ingot::torch

#endif
