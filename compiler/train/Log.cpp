#include "compiler/train/Log.h"

#include "compiler/io/Files.h"
#include "compiler/io/Folder.h"

namespace ingot {

constexpr llvm::StringLiteral tableName = "log.csv", plotName = "loss.svg";

static std::string formatRow(const LogRow &row) {
  // Nine digits identify a float32.
  auto number = [](std::optional<double> value) {
    std::string text;
    if (value)
      llvm::raw_string_ostream(text) << llvm::format("%.9g", *value);
    return text;
  };
  return llvm::formatv("{0},{1},{2},{3},{4},{5},{6}\n", row.step, row.epoch, number(row.rate),
                       number(row.loss), number(std::round(row.samplesPerSecond)),
                       number(row.validationLoss), number(row.validationAccuracy));
}

static std::optional<LogRow> parseRow(StringRef line) {
  SmallVector<std::optional<double>> cells;
  for (StringRef cell : llvm::split(line.trim(), ',')) {
    double value = 0;
    cells.push_back(cell.getAsDouble(value) ? std::nullopt : std::optional(value));
  }
  LogRow row;
  auto [step, rest] = line.split(',');
  if (cells.size() != 7 || llvm::is_contained(ArrayRef(cells).take_front(5), std::nullopt) ||
      step.getAsInteger(10, row.step) || rest.split(',').first.getAsInteger(10, row.epoch))
    return std::nullopt;
  return LogRow{row.step, row.epoch, *cells[2], *cells[3], *cells[4], cells[5], cells[6]};
}

Error Log::open(StringRef folder, int64_t step) {
  directory = folder;
  std::string path = joinPath(directory, tableName);
  if (auto earlier = llvm::expectedToOptional(readFile(path)))
    for (StringRef line : llvm::split((*earlier)->getBuffer(), '\n'))
      if (std::optional<LogRow> row = parseRow(line); row && row->step <= step)
        rows.push_back(*row);
  auto write = [&](llvm::raw_ostream &out) {
    out << "step,epoch,learning_rate,loss,samples_per_second,validation_loss,validation_accuracy\n";
    for (const LogRow &row : rows)
      out << formatRow(row);
  };
  if (Error error = replaceFile(path, write))
    return error;
  file.open(path, std::ios::app);
  return Error::success();
}

void Log::add(const LogRow &row) { file << formatRow(rows.emplace_back(row)) << std::flush; }

Error Log::flush() {
  if (!file)
    return makeError("cannot write {0}; the disk may be full", joinPath(directory, tableName));
  return replaceFile(joinPath(directory, plotName),
                     [&](llvm::raw_ostream &out) { drawLosses(out, rows); });
}

} // namespace ingot
