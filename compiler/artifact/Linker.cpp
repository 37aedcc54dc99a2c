#include "compiler/artifact/Linker.h"

#include "compiler/Files.h"

#include "lld/Common/Driver.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

LLD_HAS_DRIVER(elf)

namespace ingot {

namespace path = llvm::sys::path;

std::string findResource(const Twine &name) {
  std::string program = llvm::sys::fs::getMainExecutable(nullptr, nullptr);
  return joinPath(path::parent_path(path::parent_path(program)), "lib/ingot/" + name);
}

Error linkSharedLibrary(StringRef object, StringRef output) {
  Expected<TemporaryDirectory> scratch = TemporaryDirectory::create();
  if (!scratch)
    return scratch.takeError();
  std::string objectPath = joinPath(scratch->path(), "model.o");
  if (Error error = writeFile(objectPath, [&](llvm::raw_ostream &out) { out << object; }))
    return error;

  // `-z defs` against the versioned libraries binds each symbol to its current version.
  // `-Bsymbolic` keeps this runtime's calls within itself when a program holds several.
  std::vector<std::string> arguments{"ld.lld",
                                     "-shared",
                                     "-z",
                                     "defs",
                                     "-z",
                                     "now",
                                     "-z",
                                     "noexecstack",
                                     "-Bsymbolic",
                                     "--gc-sections",
                                     "--eh-frame-hdr",
                                     "--threads=1",
                                     "-soname",
                                     path::filename(output).str(),
                                     "-o",
                                     output.str(),
                                     objectPath,
                                     findResource("libingot_runtime.a"),
                                     "--undefined-glob",
                                     "ingot_*",
                                     "--as-needed"};
  for (const char *name : {"builtins.a", "libpthread.so.0", "libdl.so.2", "libm.so.6", "libc.so.6",
                           "libc_nonshared.a", "ld-linux-x86-64.so.2"})
    arguments.push_back(findResource(Twine("link/") + name));

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  auto pointers = llvm::map_to_vector(arguments, [](const std::string &s) { return s.c_str(); });
  if (lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    return makeError("cannot link {0}: {1}", path::filename(output), StringRef(messages).trim());
  return Error::success();
}

Error writeStaticLibrary(StringRef object, StringRef output) {
  std::vector<llvm::NewArchiveMember> members;
  members.emplace_back(llvm::MemoryBufferRef(object, "model.o"));

  std::vector<llvm::object::OwningBinary<llvm::object::Archive>> sources;
  auto addMembers = [&](const Twine &resource, function_ref<bool(StringRef)> isWanted) -> Error {
    Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(findResource(resource));
    if (!file)
      return file.takeError();
    auto archive = llvm::object::Archive::create(**file);
    if (!archive)
      return archive.takeError();
    sources.emplace_back(std::move(*archive), std::move(*file));
    Error error = Error::success();
    for (const auto &child : sources.back().getBinary()->children(error)) {
      auto member = llvm::NewArchiveMember::getOldMember(child, /*Deterministic=*/true);
      if (!member)
        return llvm::joinErrors(std::move(error), member.takeError());
      if (isWanted(member->MemberName))
        members.push_back(std::move(*member));
    }
    return error;
  };
  if (Error error = addMembers("libingot_runtime.a", [](StringRef) { return true; }))
    return error;
  // Half-precision conversions, which older system compilers' own support libraries lack.
  auto convertsHalves = [](StringRef name) {
    return name.contains("hfsf2") || name.contains("sfhf2");
  };
  if (Error error = addMembers("link/builtins.a", convertsHalves))
    return error;
  return llvm::writeArchive(output, members, llvm::SymtabWritingMode::NormalSymtab,
                            llvm::object::Archive::K_GNU, /*Deterministic=*/true, /*Thin=*/false);
}

} // namespace ingot
