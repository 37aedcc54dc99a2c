#include "compiler/train/Ranks.h"

#include "compiler/io/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Threading.h"

#include <dlfcn.h>
#include <thread>
#include <unistd.h>

#define OMPI_SKIP_MPICXX
#include <mpi.h>

#define INGOT_MPI_FUNCTIONS(X)                                                                     \
  X(MPI_Allreduce)                                                                                 \
  X(MPI_Bcast)                                                                                     \
  X(MPI_Comm_rank)                                                                                 \
  X(MPI_Comm_size)                                                                                 \
  X(MPI_Finalize)                                                                                  \
  X(MPI_Iallreduce)                                                                                \
  X(MPI_Init_thread)                                                                               \
  X(MPI_Test)                                                                                      \
  X(MPI_Wait)

namespace ingot {

/// 1 if it is not set.
static int readCount(const char *variable) {
  int count = 0;
  return StringRef(std::getenv(variable)).getAsInteger(10, count) ? 1 : std::max(count, 1);
}

/// The library must suit the launcher, so the one beside the launcher comes first.
static void *openLibrary() {
  constexpr const char *name = "libmpi.so.40";
  namespace path = llvm::sys::path;
  llvm::SmallString<128> launcher;
  std::ignore = llvm::sys::fs::real_path("/proc/" + Twine(getppid()) + "/exe", launcher);
  StringRef prefix = path::parent_path(path::parent_path(launcher));
  for (const char *folder : {"lib", "lib64", "lib/x86_64-linux-gnu"})
    if (void *library =
            dlopen(joinPath(joinPath(prefix, folder), name).c_str(), RTLD_NOW | RTLD_GLOBAL))
      return library;
  return dlopen(name, RTLD_NOW | RTLD_GLOBAL);
}

struct Ranks::Mpi {
  Error load() {
    void *library = openLibrary();
    if (!library)
      return makeError("mpirun started this, but Open MPI cannot be loaded: {0}", dlerror());
    const char *missing = nullptr;
    auto find = [&]<typename Pointer>(Pointer &pointer, const char *symbol) {
      pointer = reinterpret_cast<Pointer>(dlsym(library, symbol));
      missing = pointer ? missing : symbol;
    };
#define INGOT_FIND(name) find(name, #name);
    INGOT_MPI_FUNCTIONS(INGOT_FIND)
#undef INGOT_FIND
    // The header's constants are the addresses of these.
    find(world, "ompi_mpi_comm_world");
    find(addition, "ompi_mpi_op_sum");
    find(floats, "ompi_mpi_float");
    find(doubles, "ompi_mpi_double");
    find(bytes, "ompi_mpi_byte");
    return missing ? makeError("this Open MPI has no {0}", missing) : Error::success();
  }

#define INGOT_DECLARE(name) std::add_pointer_t<decltype(::name)>(name) = nullptr;
  INGOT_MPI_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE
  MPI_Comm world = nullptr;
  MPI_Op addition = nullptr;
  MPI_Datatype floats = nullptr, doubles = nullptr, bytes = nullptr;
  MPI_Request request = nullptr;
};

Ranks::Ranks() : ingot_ranks{.count = 1} {
  static constexpr auto mpiOf = [](ingot_ranks *ranks) -> Mpi & {
    return *static_cast<Ranks *>(ranks)->mpi;
  };
  begin_sum = [](ingot_ranks *ranks, void *data, size_t elements, ingot_dtype dtype) -> int {
    Mpi &mpi = mpiOf(ranks);
    if (elements > INT_MAX)
      return MPI_ERR_COUNT;
    return mpi.MPI_Iallreduce(MPI_IN_PLACE, data, static_cast<int>(elements),
                              dtype == INGOT_F32 ? mpi.floats : mpi.doubles, mpi.addition,
                              mpi.world, &mpi.request);
  };
  // Open MPI moves data only inside its own calls.
  progress = [](ingot_ranks *ranks) {
    int isDone = 0;
    return mpiOf(ranks).MPI_Test(&mpiOf(ranks).request, &isDone, MPI_STATUS_IGNORE);
  };
  wait = [](ingot_ranks *ranks) {
    return mpiOf(ranks).MPI_Wait(&mpiOf(ranks).request, MPI_STATUS_IGNORE);
  };
}

Ranks::~Ranks() = default;

/// Their tasks would each train alone, and all write the same folder.
static Error refuseOtherLaunchers() {
  if (int tasks = readCount("SLURM_STEP_NUM_TASKS"); tasks > 1)
    return makeError(
        "srun started this as one of {0} tasks; to train them together, use Open MPI's "
        "mpirun inside the allocation. For runs that are apart, each with a folder of "
        "its own, unset SLURM_STEP_NUM_TASKS, PMI_SIZE and PMIX_RANK",
        tasks);
  StringRef rank = std::getenv("PMIX_RANK");
  if (readCount("PMI_SIZE") > 1 || (!rank.empty() && rank != "0"))
    return makeError("another MPI started this; training on several ranks needs Open MPI's mpirun");
  return Error::success();
}

Error Ranks::join() {
  int started = readCount("OMPI_COMM_WORLD_SIZE");
  if (started == 1)
    return std::getenv("OMPI_COMM_WORLD_SIZE") ? Error::success() : refuseOtherLaunchers();
  mpi = std::make_unique<Mpi>();
  if (Error error = mpi->load())
    return error;
  int provided = 0;
  mpi->MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  mpi->MPI_Comm_size(mpi->world, &count);
  mpi->MPI_Comm_rank(mpi->world, &number);
  if (count != started)
    return makeError("mpirun started {0} ranks, but the Open MPI library sees {1}; they are "
                     "probably of different installations",
                     started, count);
  return Error::success();
}

void Ranks::leave() {
  if (mpi)
    mpi->MPI_Finalize();
}

/// This rank's part of the machine's cores, and how many it is allowed to use.
static std::pair<int, int> countCores() {
  return {static_cast<int>(std::thread::hardware_concurrency()) /
              readCount("OMPI_COMM_WORLD_LOCAL_SIZE"),
          llvm::hardware_concurrency().compute_thread_count()};
}

int Ranks::threads() const {
  auto [fair, allowed] = countCores();
  return readCount("OMPI_COMM_WORLD_LOCAL_SIZE") == 1 ? 0 : std::clamp(fair, 1, allowed);
}

bool Ranks::isBoundToOneCore() const {
  auto [fair, allowed] = countCores();
  return std::getenv("OMPI_COMM_WORLD_SIZE") && llvm::get_physical_cores() == 1 && fair > allowed;
}

void Ranks::sum(llvm::MutableArrayRef<double> values) {
  if (mpi)
    mpi->MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), mpi->doubles,
                       mpi->addition, mpi->world);
}

void Ranks::broadcast(void *data, int64_t bytes) {
  constexpr int64_t longest = 1 << 30;
  for (int64_t done = 0; mpi && done < bytes; done += longest)
    mpi->MPI_Bcast(static_cast<char *>(data) + done,
                   static_cast<int>(std::min(longest, bytes - done)), mpi->bytes, 0, mpi->world);
}

} // namespace ingot
