#include "tools/ingot/Page.h"

#include "compiler/artifact/Manifest.h"
#include "compiler/io/Files.h"
#include "compiler/io/Folder.h"
#include "tools/ingot/Template.h"

namespace ingot {

/// The step of `plans` that `timed` was measured on; null if there is none.
static Json *findStep(Json &plans, const Json &timed) {
  std::optional<int64_t> number = asInteger(member(timed, "number"));
  for (Json &plan : plans) {
    if (plan["cpu"] != member(timed, "cpu") || plan["variant"] != member(timed, "variant") ||
        number < 0 || number >= std::ssize(plan["steps"]))
      continue;
    Json &step = plan["steps"][*number];
    auto agrees = [&](const char *key) { return step[key] == member(timed, key); };
    return agrees("name") && agrees("nodes") && agrees(step.contains("work") ? "work" : "bytes")
               ? &step
               : nullptr;
  }
  return nullptr;
}

static Error addTimes(Json &plans, StringRef path) {
  Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(path);
  if (!file)
    return file.takeError();
  Expected<Json> profile = parseJson((*file)->getBuffer());
  if (!profile)
    return makeError("{0}: {1}", path, llvm::toString(profile.takeError()));
  bool isTrace = profile->contains("traceEvents");
  const Json &entries = member(*profile, isTrace ? "traceEvents" : "steps");
  if (!entries.is_array())
    return makeError("{0} has no times of kernels; make it with `ingot bench --trace FILE`", path);
  for (const Json &entry : entries) {
    const Json &timed = isTrace ? member(entry, "args") : entry;
    Json *step = findStep(plans, timed);
    if (!step || !member(timed, "ms").is_number())
      return makeError("{0} is not a profile of this artifact", path);
    // Where sizes vary, the work is that of the run that was timed.
    for (const char *key : {"ms", "bytes", "flops"})
      if (member(timed, key).is_number())
        (*step)[key] = timed[key];
  }
  return Error::success();
}

Error writePage(const Json &manifest, StringRef profile, StringRef path) {
  Json plans = Json::array();
  for (const Json &cpu : listCpus(manifest)) {
    std::vector<Json> variants = listVariants(cpu);
    for (auto [number, variant] : llvm::enumerate(variants)) {
      if (!variant.contains("buffers"))
        return makeError("this artifact does not list its buffers; compile it again");
      variant.erase("other_variants");
      variant["variant"] = number;
      for (const char *key : {"name", "cpu", "weights_bytes", "devices"})
        variant[key] = cpu[key];
      plans.push_back(std::move(variant));
    }
  }
  if (Error error = profile.empty() ? Error::success() : addTimes(plans, profile))
    return error;

  auto write = [&](llvm::raw_ostream &out) {
    // With no `<` in it, no name can end the script element or begin a comment.
    std::string data = plans.dump();
    llvm::interleave(llvm::split(data, '<'), out << page::head, "\\u003c");
    out << page::tail;
  };
  if (!path.empty())
    return replaceFile(path, write);
  write(llvm::outs());
  return Error::success();
}

} // namespace ingot
