#include "observe/symbols.hpp"

#include <cxxabi.h>
#include <elf.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>

namespace breakeven::observing {
namespace {

template <class Record>
Record record_at(std::string_view file, size_t offset) {
  const std::string_view bytes = file.substr(offset);
  if (bytes.size() < sizeof(Record)) throw std::out_of_range("past the end");
  Record record;
  std::memcpy(&record, bytes.data(), sizeof record);
  return record;
}

int nesting_of(char letter) {
  if (letter == '(' || letter == '<' || letter == '{' || letter == '[') return 1;
  return letter == ')' || letter == '>' || letter == '}' || letter == ']' ? -1 : 0;
}

}  // namespace

Signature Signature::of(const std::string& entry) {
  const std::unique_ptr<char, void (*)(void*)> plain(
      entry.starts_with("_Z") ? abi::__cxa_demangle(entry.c_str(), nullptr, nullptr, nullptr)
                              : nullptr,
      std::free);
  std::string text = plain ? plain.get() : entry;
  if (!text.ends_with(')')) return {text};
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  for (size_t at = 0; (at = text.find(unnamed)) != std::string::npos;)
    text.erase(at, unnamed.size());

  // From the end, since template arguments may hold brackets too.
  Signature signature;
  size_t at = text.size() - 1;
  for (size_t end = at, depth = 1; depth > 0 && at-- > 0;) {
    depth -= nesting_of(text[at]);
    if (depth > 1 || (depth == 1 && text[at] != ',')) continue;
    const size_t first = at + (depth == 1 ? 2 : 1);
    if (first < end)
      signature.parameters.insert(signature.parameters.begin(), text.substr(first, end - first));
    end = at;
  }
  signature.name = text.substr(0, at);
  if (signature.name.starts_with("void ")) signature.name.erase(0, 5);
  return signature;
}

bool Signature::answers_to(std::string wanted) const {
  std::string own = wanted.find('<') == std::string::npos ? without_template_arguments() : name;
  std::erase(own, ' ');
  std::erase(wanted, ' ');
  return own == wanted || own.ends_with("::" + wanted);
}

std::vector<Symbol> symbols_of(std::string_view cubin) try {
  if (!cubin.starts_with(ELFMAG)) return {};
  const auto header = record_at<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](size_t number) {
    return record_at<Elf64_Shdr>(cubin, header.e_shoff + number * header.e_shentsize);
  };
  const auto text_at = [&](size_t table, size_t offset) {
    const std::string_view rest = cubin.substr(section(table).sh_offset + offset);
    return rest.substr(0, rest.find('\0'));
  };
  std::vector<Symbol> symbols;
  for (size_t number = 0; number < header.e_shnum; ++number) {
    const Elf64_Shdr table = section(number);
    for (size_t at = 0; table.sh_type == SHT_SYMTAB && at < table.sh_size;
         at += sizeof(Elf64_Sym)) {
      const auto symbol = record_at<Elf64_Sym>(cubin, table.sh_offset + at);
      if (symbol.st_size == 0 || symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= header.e_shnum)
        continue;
      const std::string_view name = text_at(table.sh_link, symbol.st_name);
      const std::string_view place = text_at(header.e_shstrndx, section(symbol.st_shndx).sh_name);
      // Literals and virtual tables come with the code, and the latter hold its addresses.
      if (name.starts_with('$') || name.starts_with("_ZTV") || name.starts_with("__cudart"))
        continue;
      if (place.starts_with(".text")) symbols.push_back({name, Symbol::Kind::function});
      if (place.starts_with(".nv.global")) symbols.push_back({name, Symbol::Kind::variable});
      if (place == ".nv.constant3") symbols.push_back({name, Symbol::Kind::constant});
    }
  }
  return symbols;
} catch (const std::out_of_range&) {
  return {};
}

}  // namespace breakeven::observing
