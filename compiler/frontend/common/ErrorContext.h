#ifndef INGOT_COMPILER_FRONTEND_COMMON_ERRORCONTEXT_H
#define INGOT_COMPILER_FRONTEND_COMMON_ERRORCONTEXT_H

#include "ops/dialect/Dialect.h"

namespace ingot {

/// While it lasts, each error becomes one of the node at `loc`, between `before` and `after`.
class ErrorContext {
public:
  ErrorContext(Location loc, std::string before, std::string after = "")
      : loc(loc), before(std::move(before)), after(std::move(after)) {
    handler.emplace(loc.getContext(), [this](mlir::Diagnostic &diagnostic) {
      if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error)
        return failure();
      Location own = diagnostic.getLocation();
      errors.push_back(own == this->loc ? diagnostic.str() : describeAt(own, diagnostic.str()));
      return success();
    });
  }
  ErrorContext(const ErrorContext &) = delete;
  ErrorContext &operator=(const ErrorContext &) = delete;

  ~ErrorContext() {
    handler.reset();
    for (const std::string &error : errors)
      mlir::emitError(loc, before + error + after);
  }

private:
  Location loc;
  std::string before, after;
  SmallVector<std::string, 0> errors;
  std::optional<mlir::ScopedDiagnosticHandler> handler;
};

} // namespace ingot

#endif
