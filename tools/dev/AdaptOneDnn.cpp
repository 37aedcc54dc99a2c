// Makes the copy of oneDNN that goes into artifacts, by editing its dynamic-linking tables.
//
//  - Builds by GCC 14 and later import `__cxa_call_terminate`, which older C++ libraries lack.
//    Shipping a newer libstdc++ does not help, because one that the host has loaded wins. The
//    function only ends the program, so the copy imports `std::terminate` in its place.
//  - The copy binds to its own symbols first, so another oneDNN in the process cannot capture its
//    internal calls.

#include "llvm/ADT/StringMap.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;
using Elf = object::ELF64LE;

namespace {

constexpr StringLiteral newSymbol = "__cxa_call_terminate", oldSymbol = "_ZSt9terminatev";
constexpr StringLiteral newVersion = "CXXABI_1.3.15", oldVersion = "GLIBCXX_3.4";

class Library {
public:
  Library(MutableArrayRef<char> bytes, ArrayRef<Elf::Shdr> sections)
      : bytes(bytes), sections(sections) {}

  void replaceTerminate() {
    for (Elf::Sym &symbol : contents<Elf::Sym>(ELF::SHT_DYNSYM)) {
      if (char *name = text(symbol.st_name); name == newSymbol) {
        std::copy_n(oldSymbol.data(), oldSymbol.size() + 1, name);
        askForOldVersion();
      }
    }
  }

  /// Takes over the entry for the search path, which the copy has no use for.
  void bindToSelf() {
    for (Elf::Dyn &entry : contents<Elf::Dyn>(ELF::SHT_DYNAMIC))
      if (entry.d_tag == ELF::DT_RPATH || entry.d_tag == ELF::DT_RUNPATH)
        entry.d_tag = ELF::DT_SYMBOLIC;
  }

private:
  const Elf::Shdr *find(unsigned type) const {
    const auto *found = find_if(sections, [&](const Elf::Shdr &s) { return s.sh_type == type; });
    return found == sections.end() ? nullptr : found;
  }

  template <typename Entry>
  MutableArrayRef<Entry> contents(unsigned type) {
    const Elf::Shdr *section = find(type);
    if (!section)
      return {};
    return {reinterpret_cast<Entry *>(&bytes[section->sh_offset]),
            section->sh_size / sizeof(Entry)};
  }

  char *text(size_t offset) {
    return &bytes[sections[find(ELF::SHT_DYNSYM)->sh_link].sh_offset + offset];
  }

  void askForOldVersion() {
    // Libraries and their versions are records of one size, each library before its versions.
    MutableArrayRef<Elf::Vernaux> records = contents<Elf::Vernaux>(ELF::SHT_GNU_verneed);
    StringMap<Elf::Vernaux *> versions;
    for (size_t i = 0; i < records.size();) {
      size_t count = reinterpret_cast<Elf::Verneed &>(records[i++]).vn_cnt;
      for (; count > 0; --count, ++i)
        versions[text(records[i].vna_name)] = &records[i];
    }
    Elf::Vernaux *tooNew = versions.lookup(newVersion), *old = versions.lookup(oldVersion);
    if (tooNew && old) {
      tooNew->vna_name = old->vna_name;
      tooNew->vna_hash = old->vna_hash;
    }
  }

  MutableArrayRef<char> bytes;
  ArrayRef<Elf::Shdr> sections;
};

} // namespace

int main(int argc, char **argv) {
  ExitOnError exitOnError("adapt-onednn: ");
  if (argc != 3)
    exitOnError(createStringError("usage: adapt-onednn LIBRARY COPY"));
  auto file = exitOnError(errorOrToExpected(WritableMemoryBuffer::getFile(argv[1])));
  StringRef bytes(file->getBufferStart(), file->getBufferSize());
  auto elf = exitOnError(object::ELF64LEFile::create(bytes));
  Library library(file->getBuffer(), exitOnError(elf.sections()));
  library.replaceTerminate();
  library.bindToSelf();
  exitOnError(writeToOutput(argv[2], [&](raw_ostream &out) {
    out << bytes;
    return Error::success();
  }));
}
