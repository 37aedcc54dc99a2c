#include "compiler/artifact/Linker.h"

#include "compiler/io/Files.h"

#include "lld/Common/Driver.h"
#include "llvm/BinaryFormat/Magic.h"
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

static std::string findLinkInput(const cpu::Target &target, StringRef name) {
  return findResource(target.architecture() + "/" + name);
}

constexpr llvm::StringLiteral runtimeLibrary = "libingot_runtime.a", builtinsLibrary = "builtins.a";

Error checkRuntime(const cpu::Target &target) {
  std::string runtime = findLinkInput(target, runtimeLibrary);
  return llvm::sys::fs::exists(runtime)
             ? Error::success()
             : makeError("this Ingot has no runtime for {0}: {1} is missing", target.system(),
                         runtime);
}

Error linkSharedLibrary(ArrayRef<std::string> objects, const cpu::Target &target,
                        StringRef output) {
  // `-z defs` against the versioned libraries binds each symbol to its current version.
  std::vector<std::string> arguments{"ld.lld",         "-shared",       "-zdefs",
                                     "-znow",          "-znoexecstack", "--gc-sections",
                                     "--eh-frame-hdr", "--threads=1",   "--undefined-glob=ingot_*",
                                     "--as-needed"};
  // This runtime's calls stay within it when a program holds several, but for the one that finds
  // where the program reads its errors.
  arguments.insert(arguments.end(),
                   {"-Bsymbolic-functions", "--export-dynamic-symbol=ingot_last_error"});
  arguments.insert(arguments.end(), {"-soname", path::filename(output).str(), "-o", output.str()});
  for (const std::string &object : objects) {
    llvm::SmallString<256> whole(object);
    std::ignore = llvm::sys::fs::make_absolute(whole);
    llvm::file_magic kind = llvm::file_magic::unknown;
    if (std::error_code problem = llvm::identify_magic(object, kind))
      return makeError("cannot read {0}: {1}", object, problem.message());
    // lld would take any other file for a script.
    if (!llvm::is_contained({llvm::file_magic::elf_relocatable, llvm::file_magic::archive,
                             llvm::file_magic::elf_shared_object},
                            kind))
      return makeError("{0} is not an object file or a library; compile it with `cc -fPIC -c`",
                       object);
    // Given by its path, a library without a soname would be looked for only there.
    if (std::string folder = path::parent_path(whole).str();
        kind == llvm::file_magic::elf_shared_object)
      arguments.insert(arguments.end(), {"--rpath=$ORIGIN:" + folder, "-L" + folder,
                                         "-l:" + path::filename(whole).str()});
    else
      arguments.emplace_back(whole);
  }
  for (const char *name : {runtimeLibrary.data(), builtinsLibrary.data(), "libpthread.so.0",
                           "libdl.so.2", "libm.so.6", "libc.so.6", "libc_nonshared.a",
                           target.isArm ? "ld-linux-aarch64.so.1" : "ld-linux-x86-64.so.2"})
    arguments.push_back(findLinkInput(target, name));

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  auto pointers = llvm::map_to_vector(arguments, [](const std::string &s) { return s.c_str(); });
  if (lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    return makeError("cannot link {0}: {1}", path::filename(output), StringRef(messages).trim());
  return Error::success();
}

Error writeStaticLibrary(ArrayRef<std::string> objects, const cpu::Target &target,
                         StringRef output) {
  std::vector<llvm::NewArchiveMember> members;
  std::vector<llvm::object::OwningBinary<llvm::object::Archive>> sources;
  auto addMembers = [&](StringRef library, function_ref<bool(StringRef)> isWanted) -> Error {
    Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(library);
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
  for (StringRef object : objects) {
    llvm::file_magic kind = llvm::file_magic::unknown;
    std::ignore = llvm::identify_magic(object, kind);
    if (Error error = kind == llvm::file_magic::archive
                          ? addMembers(object, [](StringRef) { return true; })
                          : Error::success())
      return error;
    if (kind != llvm::file_magic::elf_relocatable)
      continue;
    if (Error error = llvm::NewArchiveMember::getFile(object, /*Deterministic=*/true)
                          .moveInto(members.emplace_back()))
      return error;
    members.back().MemberName = path::filename(object);
  }
  if (Error error =
          addMembers(findLinkInput(target, runtimeLibrary), [](StringRef) { return true; }))
    return error;
  // Half-precision conversions, which older system compilers' own support libraries lack.
  auto convertsHalves = [](StringRef name) {
    return name.contains("hfsf2") || name.contains("sfhf2");
  };
  if (Error error = addMembers(findLinkInput(target, builtinsLibrary), convertsHalves))
    return error;
  return llvm::writeArchive(output, members, llvm::SymtabWritingMode::NormalSymtab,
                            llvm::object::Archive::K_GNU, /*Deterministic=*/true, /*Thin=*/false);
}

} // namespace ingot
