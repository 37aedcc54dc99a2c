// A checkpoint is a safetensors file. Its metadata hold the rest.

#include "compiler/train/Checkpoint.h"

#include "compiler/io/ArrayFile.h"
#include "compiler/io/Files.h"
#include "compiler/io/Folder.h"
#include "compiler/train/Dataset.h"

namespace ingot {

constexpr const char *checkpointFormat = "ingot-checkpoint";
constexpr int64_t checkpointVersion = 1;

static std::string checksumOf(const Checkpoint &checkpoint) {
  return llvm::utohexstr(hashArrays(checkpoint.state) + checkpoint.step);
}

static Expected<Checkpoint> parse(StringRef bytes, const Json &settings) {
  Checkpoint checkpoint;
  Metadata metadata;
  if (Error error = parseSafetensors(bytes, metadata).moveInto(checkpoint.state))
    return error;
  int64_t version = 0;
  if (metadata["format"] != checkpointFormat ||
      StringRef(metadata["format_version"]).getAsInteger(10, version))
    return makeError("this is not a checkpoint of Ingot");
  if (version > checkpointVersion)
    return makeError("this checkpoint is from a newer version of Ingot");
  std::optional<Json> earlier = llvm::expectedToOptional(parseJson(metadata["settings"]));
  if (!earlier || StringRef(metadata["step"]).getAsInteger(10, checkpoint.step) ||
      checkpoint.step < 0 || metadata["checksum"] != checksumOf(checkpoint))
    return makeError("the checkpoint is damaged");

  // A later version may have more settings than the file.
  for (const auto &setting : earlier->items())
    if (const Json &now = member(settings, setting.key().c_str()); now != setting.value())
      return StringRef(setting.key()).starts_with("--")
                 ? makeError("that run had {0} {1}, but this one has {2}", setting.key(),
                             quote(setting.value()), quote(now))
                 : makeError("that run differs from this one in its {0}", setting.key());
  return checkpoint;
}

Expected<Checkpoint> Checkpoint::read(StringRef path, const Json &settings) {
  Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(path);
  if (!file)
    return file.takeError();
  Expected<Checkpoint> checkpoint = parse((*file)->getBuffer(), settings);
  if (!checkpoint)
    return makeError("{0}: {1}", path, llvm::toString(checkpoint.takeError()));
  return checkpoint;
}

Error Checkpoint::write(StringRef path, const Json &settings) const {
  Metadata metadata{{"format", checkpointFormat},
                    {"format_version", std::to_string(checkpointVersion)},
                    {"step", std::to_string(step)},
                    {"checksum", checksumOf(*this)},
                    {"settings", settings.dump()}};
  return replaceFile(path, [&](llvm::raw_ostream &out) { writeSafetensors(out, state, metadata); });
}

} // namespace ingot
