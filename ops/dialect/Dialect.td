#ifndef INGOT_OPS_DIALECT_DIALECT_TD
#define INGOT_OPS_DIALECT_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Ingot_Dialect : Dialect {
  let name = "ingot";
  let cppNamespace = "::ingot";
  let summary = "Framework-neutral operations on tensor values of known sizes";
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let dependentDialects = ["::mlir::func::FuncDialect"];
  let extraClassDeclaration = [{
    void registerOps();

    /// The frontends that give `ingot.foreign` ops their meaning, by name.
    llvm::StringMap<const Frontend *> frontends;
    /// Gives the interpreter the address of a function that `ingot.invoke` names, or null.
    std::function<void *(llvm::StringRef name)> findFunction = [](llvm::StringRef) { return nullptr; };
    /// If set, it gives the number of the answer to take.
    std::function<size_t(const Question &)> overrule;
  }];
}

def Ingot_UnknownType : TypeDef<Ingot_Dialect, "Unknown"> {
  let mnemonic = "unknown";
  let summary = "An element type that inference has yet to find";
}

class Ingot_Enum<string name, string summary, list<string> spellings>
    : I32EnumAttr<name, summary, !foreach(i, !range(spellings), I32EnumAttrCase<
          !toupper(!substr(spellings[i], 0, 1)) # !substr(spellings[i], 1), i, spellings[i]>)> {
  let cppNamespace = "::ingot";
}

// The network between ranks holds no tensor. It is only something to wait for.
def Ingot_DeviceKind : Ingot_Enum<"DeviceKind", "kind of device", ["cpu", "cuda", "network"]>;
def Ingot_Predicate : Ingot_Enum<"Predicate", "comparison", ["eq", "ne", "lt", "le", "gt", "ge"]>;
def Ingot_ReduceKind : Ingot_Enum<"ReduceKind", "reduction", ["sum", "product", "max", "min"]>;

// Where a buffer of the plan lives. `previous` is what an output holds when the run begins.
def Ingot_Space : Ingot_Enum<"Space", "memory space",
                             ["arena", "weights", "input", "output", "previous"]>;

def Ingot_Role : I32EnumAttr<"Role", "what an argument or a result stands for", [
  I32EnumAttrCase<"Input", 0, "input">,
  // An argument that is the same in every run.
  I32EnumAttrCase<"Weight", 1, "weight">,
  // An argument that a result overwrites.
  I32EnumAttrCase<"State", 2, "state">,
  // The argument that random ops draw from.
  I32EnumAttrCase<"Seed", 3, "seed">,
  // An argument of the backward pass only.
  I32EnumAttrCase<"HeadGradient", 4, "head_gradient">,
  I32EnumAttrCase<"Output", 5, "output">,
  // A result of the backward pass.
  I32EnumAttrCase<"Gradient", 6, "gradient">,
  // A result for the runtime alone: an i32 that is 0 unless the run has failed.
  I32EnumAttrCase<"Check", 7, "check">,
]> {
  let cppNamespace = "::ingot";
  let genSpecializedAttr = 0;
}

def Ingot_RoleAttr : EnumAttr<Ingot_Dialect, Ingot_Role, "role"> {
  let assemblyFormat = "`<` $value `>`";
}

def Ingot_DeviceAttr : AttrDef<Ingot_Dialect, "Device"> {
  let mnemonic = "device";
  let summary = "A device with memory of its own";
  let parameters = (ins EnumParameter<Ingot_DeviceKind>:$kind, "unsigned":$ordinal);
  let assemblyFormat = "`<` $kind `,` $ordinal `>`";
  let extraClassDeclaration = [{
    /// Reads `cpu`, `cpu:1` or `cuda:0`; null for anything else.
    static DeviceAttr fromString(mlir::MLIRContext *context, llvm::StringRef text);
    std::string str() const;
    bool isGpu() const { return getKind() == DeviceKind::Cuda; }
    /// CPUs first, and then by ordinal.
    bool precedes(DeviceAttr other) const {
      return std::pair(getKind(), getOrdinal()) < std::pair(other.getKind(), other.getOrdinal());
    }
  }];
}

include "ops/dialect/Decisions.td"
include "ops/dialect/Sizes.td"

#endif
