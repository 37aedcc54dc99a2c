// Branches and loops, in their two forms: those that a run goes through, and those written out.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_CONTROLFLOW_H
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_CONTROLFLOW_H

#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {

/// A boolean without axes.
Expr asCondition(Node &n, const Datum &datum);

/// How `Scan` goes through its inputs.
struct ScanInputs {
  SmallVector<Expr> states, scanned;
  Axes axes;
  Integers directions;
  Size length;
};
/// A scan output, from the rows of all steps along the first axis.
Expr arrangeScanOutput(Node &n, size_t number, Expr rows);

// Where the data decides, these compute both ways and pick one.
Results writeOutIf(Node &n);
/// Unless it `mayMask` the steps after the last, the compiler must know when the loop ends.
Results writeOutLoop(Node &n, bool mayMask);
Results writeOutScan(Node &n, const ScanInputs &inputs);

Results buildLoop(Node &n);
Results buildScan(Node &n, const ScanInputs &inputs);

} // namespace ingot::onnx

#endif
