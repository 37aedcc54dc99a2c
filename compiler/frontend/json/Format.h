// Ingot's own graph format. docs/graph-format.md describes it.

#ifndef INGOT_COMPILER_FRONTEND_JSON_FORMAT_H
#define INGOT_COMPILER_FRONTEND_JSON_FORMAT_H

#include "compiler/frontend/common/Import.h"
#include "compiler/io/Json.h"
#include "ops/dialect/Dialect.h"

namespace ingot::json {

/// The key that marks the format, and holds its version.
constexpr const char *versionKey = "ingot";
constexpr int64_t version = 1;

/// Null after a diagnostic.
mlir::OwningOpRef<ModuleOp> readGraph(MLIRContext *context, const Json &file,
                                      const ImportOptions &options);

struct WriteOptions {
  /// `inference` or `training`, if the graph was imported for one and differs for the other.
  std::string mode;
  /// The group that each device stands for.
  DenseMap<DeviceAttr, std::string> groups;
  /// If not 0, every multiple of this size is written as one of the dimension `batch`, whose
  /// default is `usualBatch`.
  int64_t batch = 0, usualBatch = 0;
};

/// `main` is inferred and nothing more.
std::string writeGraph(func::FuncOp main, const WriteOptions &options);

/// The format's JSON Schema.
std::string writeSchema();

} // namespace ingot::json

#endif
