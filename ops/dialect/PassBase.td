#ifndef INGOT_OPS_DIALECT_PASSBASE_TD
#define INGOT_OPS_DIALECT_PASSBASE_TD

include "mlir/Pass/PassBase.td"

// The manual's reference of the passes shows `example` before and after the pass.
class IngotPass<string flag, string anchor> : Pass<flag, anchor> {
  let dependentDialects = ["::ingot::IngotDialect", "::ingot::plan::PlanDialect"];
  string example = "";
  string exampleOptions = "";
  // The flags of the passes that make `example` ready for this one.
  list<string> exampleSetup = [];
}

class FunctionPass<string flag> : IngotPass<flag, "::mlir::func::FuncOp">;
class ModulePass<string flag> : IngotPass<flag, "::mlir::ModuleOp">;

#endif
