#include "ops/base/BulkLoops.h"

#include "llvm/Support/Parallel.h"

namespace ingot {

void forRanges(int64_t count, int64_t elementsEach, function_ref<void(int64_t, int64_t)> body) {
  constexpr int64_t elementsWorthSharing = 1 << 16;
  int64_t size = ceilDiv(elementsWorthSharing, elementsEach), ranges = ceilDiv(count, size);
  if (ranges <= 1)
    return body(0, count);
  llvm::parallelFor(
      0, ranges, [&](int64_t range) { body(range * size, std::min((range + 1) * size, count)); });
}

namespace {

struct CopyLoop {
  int64_t size = 1, to = 0, from = 0;
};

/// At least two loops. The last follows the target, and in a transpose the one before it follows
/// the source.
SmallVector<CopyLoop> planCopy(ArrayRef<int64_t> shape, ArrayRef<int64_t> targetStrides,
                               ArrayRef<int64_t> sourceStrides) {
  SmallVector<CopyLoop> loops(2);
  for (auto [size, to, from] : llvm::zip(shape, targetStrides, sourceStrides)) {
    if (size == 1)
      continue;
    if (CopyLoop &outer = loops.back(); outer.to == size * to && outer.from == size * from)
      outer = {outer.size * size, to, from};
    else
      loops.push_back({size, to, from});
  }
  auto *alongSource = llvm::find_if(loops, [](const CopyLoop &loop) { return loop.from == 1; });
  if (alongSource < loops.end() - 1)
    std::rotate(alongSource, alongSource + 1, loops.end() - 1);
  return loops;
}

template <typename T>
void copyMatrix(T *target, const T *source, CopyLoop rows, CopyLoop columns) {
  // A transpose goes by a few columns at a time, whose cache lines then serve the next rows too.
  int64_t width = rows.from == 1 && columns.from > 1 ? 16 : columns.size;
  for (int64_t first = 0; first < columns.size; first += width) {
    int64_t count = std::min(width, columns.size - first);
    for (int64_t row = 0; row < rows.size; ++row) {
      T *to = target + row * rows.to + first * columns.to;
      const T *from = source + row * rows.from + first * columns.from;
      if (columns.to == 1 && columns.from == 1)
        std::copy_n(from, count, to);
      else if (columns.to == 1 && columns.from == 0)
        std::fill_n(to, count, *from);
      else
        for (int64_t i = 0; i < count; ++i)
          to[i * columns.to] = from[i * columns.from];
    }
  }
}

/// The work is shared by blocks of the two inner loops.
template <typename T>
void copyElements(ArrayRef<CopyLoop> loops, char *target, const char *source) {
  constexpr int64_t blockElements = 1 << 14;
  CopyLoop rows = loops[loops.size() - 2], columns = loops.back();
  bool isTranspose = rows.from == 1 && columns.from > 1;
  int64_t width = std::min(columns.size, isTranspose ? 256 : blockElements);
  int64_t height = std::min(rows.size, blockElements / width);
  SmallVector<CopyLoop> outer(loops.drop_back(2));
  outer.push_back({ceilDiv(rows.size, height), height * rows.to, height * rows.from});
  outer.push_back({ceilDiv(columns.size, width), width * columns.to, width * columns.from});
  Shape blocks = llvm::map_to_vector<4>(outer, std::mem_fn(&CopyLoop::size));

  forRanges(product(blocks), height * width, [&](int64_t begin, int64_t end) {
    Integers at(blocks.size());
    for (int64_t block = begin; block < end; ++block) {
      int64_t to = 0, from = 0, rest = block;
      for (size_t i = blocks.size(); i-- > 0; rest /= blocks[i]) {
        at[i] = rest % blocks[i];
        to += at[i] * outer[i].to;
        from += at[i] * outer[i].from;
      }
      copyMatrix(reinterpret_cast<T *>(target) + to, reinterpret_cast<const T *>(source) + from,
                 {std::min(height, rows.size - at[at.size() - 2] * height), rows.to, rows.from},
                 {std::min(width, columns.size - at.back() * width), columns.to, columns.from});
    }
  });
}

} // namespace

void copyStrided(ArrayRef<int64_t> shape, int64_t elementBytes, char *target,
                 ArrayRef<int64_t> targetStrides, const char *source,
                 ArrayRef<int64_t> sourceStrides) {
  constexpr std::array bySize{copyElements<uint8_t>, copyElements<uint16_t>, copyElements<uint32_t>,
                              copyElements<uint64_t>};
  bySize[llvm::Log2_64(elementBytes)](planCopy(shape, targetStrides, sourceStrides), target,
                                      source);
}

} // namespace ingot
