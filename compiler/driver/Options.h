#ifndef INGOT_COMPILER_DRIVER_OPTIONS_H
#define INGOT_COMPILER_DRIVER_OPTIONS_H

#include "passes/differentiate/Passes.h"

namespace ingot {

struct CompileOptions {
  /// The prefix of symbols and the stem of files.
  std::string name = "model";
  /// `GROUP=DEVICE`, or `DEVICE` for the default.
  std::vector<std::string> devices;
  std::vector<std::string> grad, gradAdd;
  /// Pairs as `OUTPUT=INPUT`, and the outputs of which only the last position is wanted.
  std::vector<std::string> state, last;
  /// With no kind there is no loss, and with no optimiser no training step.
  AddLossPassOptions loss{.kind = ""};
  ChooseTrainedPassOptions trained;
  AddUpdatesPassOptions updates;
  std::vector<std::string> backends;
  std::string target = "x86_64-linux-gnu", weightType = "f32", precision = "f32";
  /// By default this machine's, or for another target its baseline.
  std::vector<std::string> cpus;
  std::vector<std::string> cudaArchitectures{"sm_80", "sm_90"};
  /// Object files and libraries that hold the functions which definitions name.
  std::vector<std::string> linked;
  bool fuse = true, reuse = true, strictMath = false, tf32 = false, embedWeights = false;

  bool differentiates() const { return !grad.empty() || !gradAdd.empty(); }
  bool namesGpu() const {
    return llvm::any_of(devices, [](StringRef entry) {
      return entry.substr(entry.rfind('=') + 1).starts_with("cuda");
    });
  }
  std::string cpuBackend() const { return findBackend({"onednn", "generated"}); }
  std::string gpuBackend() const { return findBackend({"cudnn", "cublas", "generated"}); }
  bool usesOneDnn() const { return cpuBackend() == "onednn"; }
  /// 0 unless `weightType` asks for codes in blocks.
  int64_t weightBits() const { return weightType == "int4" ? 4 : (weightType == "int8" ? 8 : 0); }
  /// Whether the loss brings an input of its own, `train::label`.
  bool addsLabel() const { return loss.kind == "cross-entropy" || loss.kind == "mse"; }
  /// The first of `preferred` that `backends` has.
  std::string findBackend(ArrayRef<StringRef> preferred) const {
    const auto *found = std::ranges::find_first_of(preferred, backends);
    return found == preferred.end() ? "auto" : found->str();
  }
};

} // namespace ingot

#endif
