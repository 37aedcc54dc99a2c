#include "compiler/driver/Tuning.h"

#include "compiler/io/Files.h"
#include "compiler/io/Folder.h"
#include "compiler/io/Json.h"

namespace ingot {

constexpr const char *tuningFormat = "ingot-tuning";
constexpr int64_t tuningVersion = 1;

static Expected<Tuning> parseTuning(StringRef text) {
  Expected<Json> json = parseJson(text);
  if (!json)
    return json.takeError();
  if (member(*json, "format") != tuningFormat)
    return makeError("this is not a file that `ingot tune` wrote");
  std::optional<int64_t> version = asInteger(member(*json, "format_version"));
  if (version > tuningVersion)
    return makeError("its version {0} is from a newer Ingot", *version);
  const Json &cpu = member(*json, "cpu"), &decisions = member(*json, "decisions");
  if (version < 1 || !cpu.is_string() || !decisions.is_object())
    return makeError(
        "it needs a number `format_version`, a string `cpu` and an object `decisions`");
  Tuning tuning{asText(cpu).str()};
  for (const auto &[subject, answer] : decisions.items()) {
    if (!answer.is_string())
      return makeError("the decision {0} is {1}, but must be a string", quote(subject),
                       quote(answer));
    tuning.answers[subject] = asText(answer);
  }
  return tuning;
}

Expected<Tuning> Tuning::read(StringRef path) {
  Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(path);
  if (!file)
    return file.takeError();
  Expected<Tuning> tuning = parseTuning((*file)->getBuffer());
  if (!tuning)
    return makeError("{0}: {1}", path, llvm::toString(tuning.takeError()));
  tuning->source = path;
  return tuning;
}

Error Tuning::write(StringRef path) const {
  OrderedJson json{{"format", tuningFormat},
                   {"format_version", tuningVersion},
                   {"cpu", cpu},
                   {"decisions", answers}};
  return replaceFile(path, [&](llvm::raw_ostream &out) { out << formatJson(json, 2) << "\n"; });
}

size_t Tuning::answer(const Question &question, std::set<std::string> &used) const {
  auto stated = answers.find(question.subject);
  if (stated == answers.end())
    return 0;
  const auto *offered = llvm::find(question.answers, stated->second);
  if (offered == question.answers.end())
    return 0;
  used.insert(question.subject);
  return offered - question.answers.begin();
}

std::string Tuning::describeFit(ArrayRef<std::string> cpus,
                                const std::set<std::string> &used) const {
  bool isOwnCpu = llvm::is_contained(cpus, cpu);
  if (isOwnCpu && used.size() == answers.size())
    return "";
  std::string cause =
      isOwnCpu
          ? "another graph or other options"
          : llvm::formatv("the CPU {0}, not for {1}", quote(cpu), llvm::join(cpus, " or ")).str();
  return llvm::formatv("{0} was tuned for {1}; {2} of its {3} decisions fit and are used", source,
                       cause, used.size(), answers.size());
}

} // namespace ingot
