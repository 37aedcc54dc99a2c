#ifndef INGOT_COMPILER_ARTIFACT_HEADER_H
#define INGOT_COMPILER_ARTIFACT_HEADER_H

#include "compiler/artifact/Program.h"

namespace ingot {

/// A C identifier that resembles `name`. It may be a keyword.
std::string toIdentifier(StringRef name);

/// Writes `<name>.h`: plain C, with the shapes as constants and typed run functions.
void writeHeader(llvm::raw_ostream &out, ArrayRef<Program> programs);

} // namespace ingot

#endif
