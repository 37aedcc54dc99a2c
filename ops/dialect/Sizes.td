// Sizes that are known only when a model runs.

def Ingot_SizesAttr : AttrDef<Ingot_Dialect, "Sizes"> {
  let mnemonic = "sizes";
  let summary = "A list of sizes, of which some vary from run to run";
  let description = [{
    A tensor or buffer whose sizes vary has a `?` for each of those, and this attribute for all of
    them. A dimension is written with its range, as in `#ingot.sizes<2 * "length"[1, 512], 64>`.
  }];
  let parameters = (ins AttrParameter<"::ingot::Sizes", "", "const ::ingot::Sizes &">:$sizes);
  let hasCustomAssemblyFormat = 1;
}

def Ingot_RequirementAttr : AttrDef<Ingot_Dialect, "Requirement"> {
  let mnemonic = "requirement";
  let summary = "A relation between sizes that the ranges do not prove, and each run checks";
  let description = [{
    The one size in `slack` must not be negative, and with `is_equality` it must be 0. `message`
    names the node and says what it needs.
  }];
  let parameters = (ins "SizesAttr":$slack, "bool":$is_equality, "mlir::StringAttr":$message);
  let assemblyFormat = "`<` qualified($slack) `,` $is_equality `,` $message `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    const Size &getSize() const { return getSlack().getSizes()[0]; }
    bool holds(int64_t slack) const { return getIsEquality() ? slack == 0 : slack >= 0; }
  }];
}
