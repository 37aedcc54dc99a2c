#ifndef INGOT_OPS_DIALECT_TD
#define INGOT_OPS_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Ingot_Dialect : Dialect {
  let name = "ingot";
  let cppNamespace = "::ingot";
  let summary = "Framework-neutral operations on statically shaped tensor values";
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = ["::mlir::func::FuncDialect"];
  let extraClassDeclaration = [{
    void registerOps();

    /// The frontends that give `ingot.foreign` ops their meaning, by name.
    llvm::StringMap<const Frontend *> frontends;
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

#endif
