#ifndef INGOT_COMPILER_TRAIN_RANKS_H
#define INGOT_COMPILER_TRAIN_RANKS_H

#include "ops/base/Support.h"
#include "runtime/include/ingot.h"

namespace ingot {

/// The processes that `mpirun` started, or this one alone. Open MPI is loaded only in the first
/// case, and ends the whole job if a call fails or a process is lost.
class Ranks : public ingot_ranks {
public:
  Ranks();
  Ranks(const Ranks &) = delete;
  Ranks &operator=(const Ranks &) = delete;
  ~Ranks();

  Error join();
  /// Only after success: a process that ends without this takes the others down.
  void leave();

  bool isFirst() const { return number == 0; }
  /// This rank's part of the machine's cores; 0 for all that it may use.
  int threads() const;
  /// Whether `mpirun` keeps this rank from cores that the machine could spare for it.
  bool isBoundToOneCore() const;
  /// These wait for all ranks.
  void sum(llvm::MutableArrayRef<double> values);
  void broadcast(void *data, int64_t bytes);

  int number = 0;

private:
  struct Mpi;
  std::unique_ptr<Mpi> mpi;
};

} // namespace ingot

#endif
