// MXNet's NDArray lists, versions 0 to 3. Sparse arrays are made dense.

#include "compiler/io/MxnetParams.h"

#include "compiler/io/ArrayFile.h"

#include "llvm/Support/EndianStream.h"

namespace ingot {

std::optional<DType> fromMxnetTypeFlag(int64_t flag) {
  using enum DType;
  static constexpr std::optional<DType> types[] = {F32,  F64, F16, U8,  I32, I8,  I64,
                                                   Bool, I16, U16, U32, U64, BF16};
  return flag >= 0 && flag < std::ssize(types) ? types[flag] : std::nullopt;
}

namespace {

constexpr uint32_t version1 = 0xF993FAC8, version2 = 0xF993FAC9, version3 = 0xF993FACA;
enum Storage : uint8_t { Dense, RowSparse, CompressedRows };

/// Reads front to back. After the first problem every read gives zeros.
class Reader {
public:
  explicit Reader(StringRef bytes) : rest(bytes) {}

  Expected<NamedTensors> readList() {
    take(16);
    std::vector<std::optional<Tensor>> records;
    for (auto count = read<uint64_t>(); problem.empty() && records.size() < count;)
      records.push_back(readRecord());
    if (!problem.empty())
      return makeError("array {0}: {1}", records.size(), problem);

    auto nameCount = read<uint64_t>();
    if (problem.empty() && nameCount != records.size())
      return makeError("the file has {0} arrays but {1} names", records.size(), nameCount);
    NamedTensors arrays;
    for (const std::optional<Tensor> &record : records) {
      StringRef name = take(read<uint64_t>());
      if (!problem.empty())
        return makeError("the arrays' names: {0}", problem);
      if (record)
        if (Error error = addArray(arrays, name, *record))
          return error;
    }
    return arrays;
  }

private:
  void fail(const Twine &message) {
    if (problem.empty())
      problem = message.str();
    rest = "";
  }

  StringRef take(uint64_t bytes) {
    if (bytes > rest.size())
      fail("the file is truncated");
    StringRef taken = rest.take_front(bytes);
    rest = rest.substr(bytes);
    return taken;
  }

  template <typename Number>
  Number read() {
    Number number{};
    llvm::copy(take(sizeof(number)), reinterpret_cast<char *>(&number));
    return number;
  }

  template <typename Size>
  Shape readSizes(int64_t rank) {
    Shape shape;
    if (rank > static_cast<int64_t>(maxRank))
      fail("it has " + Twine(rank) + " axes; the file is damaged or of an unknown version");
    while (problem.empty() && std::ssize(shape) < rank)
      shape.push_back(read<Size>());
    if (isValidShape(shape))
      return shape;
    fail("the shape " + formatShape(shape) + " is impossible");
    return {};
  }

  Shape readShape() { return readSizes<int64_t>(read<int32_t>()); }

  DType readDType() {
    auto flag = read<int32_t>();
    std::optional<DType> dtype = fromMxnetTypeFlag(flag);
    if (!dtype)
      fail("element type " + Twine(flag) + " is not supported");
    return dtype.value_or(DType::F32);
  }

  Tensor readData(DType dtype, ArrayRef<int64_t> shape) {
    Expected<Tensor> tensor = makeTensor(dtype, shape, take(product(shape) * byteSizeOf(dtype)));
    if (tensor)
      return *tensor;
    fail(llvm::toString(tensor.takeError()));
    return Tensor(dtype, {0});
  }

  /// None for a placeholder.
  std::optional<Tensor> readRecord() {
    auto version = read<uint32_t>();
    int32_t storage = version == version2 || version == version3 ? read<int32_t>() : int32_t{Dense};
    if (storage < Dense || storage > CompressedRows)
      fail("storage type " + Twine(storage) + " is unknown");
    Shape storedShape = storage == Dense ? Shape() : readShape();

    bool isVersion0 = version < version1 || version > version3;
    int64_t rank = isVersion0 ? int64_t{version} : int64_t{read<int32_t>()};
    Shape shape = isVersion0 ? readSizes<uint32_t>(rank) : readSizes<int64_t>(rank);
    if (rank < (version == version3 ? 0 : 1))
      return std::nullopt;
    take(8); // The device that it was saved from.
    DType dtype = readDType();
    if (storage == Dense)
      return readData(dtype, shape);

    SmallVector<std::pair<DType, Shape>, 2> headers;
    while (problem.empty() && std::ssize(headers) < storage) {
      DType indexType = readDType();
      headers.emplace_back(indexType, readShape());
    }
    Tensor values = readData(dtype, storedShape);
    auto indices = llvm::map_to_vector(
        headers, [&](const auto &header) { return readData(header.first, header.second); });
    return problem.empty() ? makeDense(shape, values, indices) : values;
  }

  /// `indices` holds the row numbers, or the row starts and the column numbers.
  Tensor makeDense(ArrayRef<int64_t> shape, const Tensor &values, ArrayRef<Tensor> indices) {
    constexpr int64_t maxDenseElements = int64_t{1} << 32;
    bool isRowSparse = indices.size() == 1;
    int64_t width = shape.empty() ? 0 : product(shape.drop_front());
    if (shape.empty() || product(shape) > maxDenseElements ||
        values.size() != (isRowSparse ? width : 1) * indices.back().size() ||
        (!isRowSparse && values.size() > 0 && indices[0].size() != shape[0] + 1)) {
      fail("the sparse array is damaged or too large");
      return values;
    }
    if (!isRowSparse && values.size() > 0) {
      std::vector<double> starts = indices[0].reals();
      if (starts.front() != 0 || starts.back() != values.size() || !llvm::is_sorted(starts)) {
        fail("the row starts of the sparse array are damaged");
        return values;
      }
    }
    Tensor dense(values.dtype(), shape);
    for (int64_t i = 0, row = 0; i < values.size(); ++i) {
      while (!isRowSparse && row < shape[0] && indices[0].integer(row + 1) <= i)
        ++row;
      if (isRowSparse)
        row = indices[0].integer(i / width);
      int64_t column = isRowSparse ? i % width : indices[1].integer(i);
      if (row < 0 || row >= shape[0] || column < 0 || column >= width) {
        fail("an index of the sparse array is out of range");
        break;
      }
      dense.setFrom(row * width + column, values, i);
    }
    return dense;
  }

  StringRef rest;
  std::string problem;
};

} // namespace

Expected<NamedTensors> parseMxnetParams(StringRef bytes) { return Reader(bytes).readList(); }

void writeMxnetParams(llvm::raw_ostream &out, const NamedTensors &arrays) {
  constexpr uint64_t listMagic = 0x112;
  constexpr int32_t cpu = 1;
  llvm::support::endian::Writer file(out, llvm::endianness::little);
  file.write<uint64_t>({listMagic, 0, arrays.size()});
  for (const auto &[name, tensor] : arrays) {
    // Only version 3 has scalars, and MXNet loads it only in NumPy mode.
    file.write(tensor.shape().empty() ? version3 : version2);
    file.write<int32_t>({Dense, static_cast<int32_t>(tensor.shape().size())});
    file.write(tensor.shape());
    int32_t flag = 0;
    while (fromMxnetTypeFlag(flag) != tensor.dtype())
      ++flag;
    file.write<int32_t>({cpu, 0, flag});
    out.write(tensor.data(), tensor.byteSize());
  }
  file.write<uint64_t>(arrays.size());
  for (const auto &[name, tensor] : arrays) {
    file.write<uint64_t>(name.size());
    out << name;
  }
}

} // namespace ingot
