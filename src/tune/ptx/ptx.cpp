#include "tune/ptx/ptx.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <breakeven/errors.hpp>
#include <cstring>
#include <map>

#include <ranges>
#include <utility>
#include "core/text.hpp"

namespace breakeven::tuning::ptx {
namespace {

constexpr size_t none = std::string_view::npos;

Opcode opcode_of(std::string_view name) {
  using enum Opcode;
  static const std::map<std::string_view, Opcode> opcodes = {
      {"mov", mov},     {"cvta", mov},   {"add", add},     {"sub", sub},     {"mul", mul},
      {"mul24", mul},   {"mad", mad},    {"fma", mad},     {"div", div},     {"rem", rem},
      {"neg", neg},     {"abs", abs},    {"min", min},     {"max", max},     {"rcp", rcp},
      {"and", bit_and}, {"or", bit_or},  {"xor", bit_xor}, {"not", bit_not}, {"shl", shl},
      {"shr", shr},     {"bfe", bfe},    {"bfi", bfi},     {"setp", setp},   {"selp", selp},
      {"cvt", cvt},     {"bra", branch}, {"ret", exit},    {"exit", exit},   {"trap", exit},
      {"ld", load},     {"ldu", load},   {"st", store},    {"atom", atomic}, {"red", atomic}};
  const auto found = opcodes.find(name);
  return found == opcodes.end() ? other : found->second;
}

std::int64_t integer(std::string_view text) {
  const std::string digits(text);
  const bool is_float =
      digits.size() > 2 && digits[0] == '0' && std::strchr("fFdD", digits[1]) != nullptr;
  return static_cast<std::int64_t>(
      std::strtoull(digits.c_str() + (is_float ? 2 : 0), nullptr, is_float ? 16 : 0));
}

/// Splits at the commas that are outside braces.
std::vector<std::string_view> operands_of(std::string_view text) {
  std::vector<std::string_view> operands;
  while (!(text = trimmed(text)).empty()) {
    const size_t end = std::min(text.find(',', text[0] == '{' ? text.find('}') : 0), text.size());
    operands.push_back(trimmed(text.substr(0, end)));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return operands;
}

class Reader {
 public:
  Reader(std::string_view module, std::string_view entry) : kernel_{std::string(entry)} {
    for (int slot = 0; const char* name : {"%tid.", "%ntid.", "%ctaid.", "%nctaid."}) {
      for (const char axis : {'x', 'y', 'z'}) slots_[name + std::string(1, axis)] = slot++;
    }
    for (const std::string_view line : split(module, "\n")) {
      if (!trimmed(line).starts_with('.') || line.find(".shared ") == none ||
          line.find('[') == none)
        continue;
      const std::string_view declared = line.substr(0, line.find('['));
      const bool is_dynamic = line.starts_with(".extern");
      kernel_.has_dynamic_shared = kernel_.has_dynamic_shared || is_dynamic;
      kernel_.constants.emplace_back(slot_of(declared.substr(declared.find_last_of(" \t") + 1)),
                                     is_dynamic ? dynamic_shared : 1 << 20);
    }
    kernel_.constants.emplace_back(slot_of("WARP_SZ"), 32);
  }

  Kernel read(std::string_view signature, std::string_view body) {
    signature_ = signature;
    std::string statement;
    for (std::string_view line : split(body, "\n")) {
      statement += line.substr(0, line.find("//"));
      statement += ' ';
      for (size_t end = 0; (end = statement.find_first_of(";:", end)) != none;) {
        if (statement[end] == ':' && statement[end + 1] == ':') {
          end += 2;
          continue;
        }
        const std::string_view text = std::string_view(statement).substr(0, end);
        const std::string_view bare =
            trimmed(text.substr(std::min(text.find_first_not_of("{} \t"), text.size())));
        statement[end] == ':' ? void(labels_[std::string(bare)] = std::ssize(kernel_.code))
                              : add(bare);
        statement.erase(0, std::exchange(end, 0) + 1);
      }
    }
    for (const auto& [at, label] : branches_)
      kernel_.code[at].offset = labels_.contains(label) ? labels_[label] : std::ssize(kernel_.code);
    trace_parameters();
    trace_indices();
    return std::move(kernel_);
  }

 private:
  int slot_of(std::string_view name) {
    if (name.empty()) return unknown;
    const auto [place, is_new] = slots_.emplace(name, kernel_.slots);
    if (is_new && (name[0] == '-' || std::isdigit(name[0]) != 0))
      kernel_.constants.emplace_back(kernel_.slots, integer(name));
    kernel_.slots += is_new ? 1 : 0;
    if (place->second < unknown) kernel_.reads[place->second] = true;
    return place->second;
  }

  /// Reads what follows an opcode's first dot. Returns the memory space.
  static std::string_view read_modifiers(const std::vector<std::string_view>& parts,
                                         Instruction& instruction) {
    constexpr std::array<std::string_view, 24> modes = {
        "wide", "hi",  "eq",  "ne",  "lt",  "le",  "gt",  "ge",  "lo",  "ls",  "hs", "equ",
        "neu",  "ltu", "leu", "gtu", "geu", "rni", "rzi", "rmi", "rpi", "and", "or", "xor"};
    std::string_view space;
    int types = 0;
    int lanes = 1;
    for (const std::string_view part : parts | std::views::drop(1)) {
      const bool is_counted = part.size() >= 2 && part.find_first_not_of("0123456789", 1) == none;
      if (is_counted && part[0] == 'v') {
        lanes = static_cast<int>(integer(part.substr(1)));
      } else if (is_counted || part == "pred") {
        (types++ == 0 ? instruction.type : instruction.source_type) =
            is_counted ? Type{part[0], static_cast<int>(integer(part.substr(1)))} : Type{'u', 1};
      } else if (const auto* mode = std::ranges::find(modes, part); mode != modes.end()) {
        // A comparison that is combined with a predicate is not followed.
        if (!instruction.mode.empty() && instruction.opcode == Opcode::setp)
          instruction.opcode = Opcode::other;
        instruction.mode = *mode;
      } else if (part == "global" || part == "param" || part == "local" || part == "const" ||
                 part.starts_with("shared")) {
        space = part.substr(0, 6);
      }
    }
    instruction.bytes = lanes * (types == 0 ? 4 : instruction.type.bits / 8);
    return space;
  }

  void read_operands(const std::vector<std::string_view>& operands, Instruction& instruction) {
    size_t sources = 0;
    for (size_t i = 0; i < operands.size() && sources < instruction.sources.size(); ++i) {
      const std::string_view operand = operands[i];
      if (operand.starts_with('[')) {
        const std::string_view address = operand.substr(1, operand.size() - 2);
        const size_t plus = address.find('+');
        instruction.sources[sources++] = slot_of(trimmed(address.substr(0, plus)));
        if (plus != none) instruction.offset = integer(address.substr(plus + 1));
      } else if (i == 0 && !operand.empty() && std::isdigit(operand[0]) == 0) {
        std::string names(operand);
        std::ranges::replace_if(
            names, [](char c) { return std::strchr("{}|", c) != nullptr; }, ',');
        for (const std::string_view name : split(names, ",")) {
          if (!trimmed(name).empty()) instruction.results.push_back(slot_of(trimmed(name)));
        }
      } else {
        instruction.sources[sources++] = operand.starts_with('{') ? unknown : slot_of(operand);
      }
    }
  }

  /// Such a parameter is declared as an array of bytes. Its members are not followed.
  bool is_aggregate(std::string_view use) const {
    return signature_.find(fmt::format("{}[", use.substr(0, use.find_first_of("+]")))) != none;
  }

  void add(std::string_view text) {
    if (text.empty() || text[0] == '.') return;
    const auto next_word = [&] {
      const std::string_view word = text.substr(0, text.find_first_of(" \t"));
      text = trimmed(text.substr(word.size()));
      return word;
    };
    Instruction instruction;
    if (text[0] == '@') {
      instruction.is_guard_negated = text[1] == '!';
      instruction.guard = slot_of(next_word().substr(instruction.is_guard_negated ? 2 : 1));
    }
    const std::vector<std::string_view> parts = split(next_word(), ".");
    if (parts.empty() || parts[0].starts_with("bar") || parts[0] == "call") return;
    instruction.opcode = opcode_of(parts[0]);
    const std::string_view space = read_modifiers(parts, instruction);
    if (instruction.opcode == Opcode::branch) {
      branches_.emplace_back(kernel_.code.size(), text);
    } else {
      read_operands(operands_of(text), instruction);
    }
    const bool is_access = instruction.opcode >= Opcode::load;
    if (is_access && space == "param") {
      const size_t own = text.find(kernel_.entry + "_param_");
      instruction.opcode =
          instruction.opcode == Opcode::store
              ? Opcode::escape
              : (own == none || is_aggregate(text.substr(own)) ? Opcode::other : Opcode::parameter);
      if (own != none)
        instruction.offset = std::min<std::int64_t>(
            integer(text.substr(own + kernel_.entry.size() + 7)), Kernel::max_parameters - 1);
    } else if (parts[0] == "cp" || parts[0] == "wmma") {
      // They reach memory in patterns that are not followed.
      instruction.opcode = Opcode::escape;
      kernel_.needs_whole_warps |= parts[0] == "wmma";
    } else if ((is_access && (space == "local" || space == "const")) ||
               (!is_access && instruction.results.size() > 1)) {
      instruction.opcode = Opcode::other;
    }
    instruction.is_shared = space == "shared";
    kernel_.code.push_back(std::move(instruction));
  }

  /// Follows what is loaded, in the order of the code: a register that has held a sum may have lent
  /// its first zero to a counter.
  void trace_indices() {
    std::vector<std::uint64_t> origins(kernel_.slots);
    std::uint64_t indexing = 0;
    for (const Instruction& instruction : kernel_.code) {
      const Opcode opcode = instruction.opcode;
      std::uint64_t origin = opcode == Opcode::load ? instruction.parameters : 0;
      if (opcode >= Opcode::load && opcode != Opcode::escape)
        indexing |= origins[instruction.sources[0]];
      for (const int source : instruction.sources)
        origin |= opcode < Opcode::load && opcode != Opcode::setp ? origins[source] : 0;
      for (const int result : instruction.results)
        origins[result] = origin | (instruction.guard >= 0 ? origins[result] : 0);
    }
    for (int i = 0; i < Kernel::max_parameters; ++i)
      kernel_.uses[i].holds_indices = (indexing >> i & 1) != 0;
  }

  /// Follows each parameter through every instruction, whatever the branches.
  void trace_parameters() {
    std::vector<std::uint64_t> origins(kernel_.slots);
    const auto of_sources = [&](const Instruction& instruction) {
      std::uint64_t all = 0;
      for (const int source : instruction.sources) all |= origins[source];
      return all;
    };
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (const Instruction& instruction : kernel_.code) {
        if (instruction.opcode >= Opcode::load || instruction.opcode == Opcode::setp) continue;
        const std::uint64_t origin = instruction.opcode == Opcode::parameter
                                         ? std::uint64_t{1} << instruction.offset
                                         : of_sources(instruction);
        for (const int result : instruction.results) {
          has_changed = has_changed || (origin & ~origins[result]) != 0;
          origins[result] |= origin;
        }
      }
    }
    for (Instruction& instruction : kernel_.code) {
      const Opcode opcode = instruction.opcode;
      if (opcode < Opcode::load && opcode != Opcode::setp) continue;
      instruction.parameters = opcode == Opcode::setp || opcode == Opcode::escape
                                   ? of_sources(instruction)
                                   : origins[instruction.sources[0]];
      if (opcode >= Opcode::load && !instruction.is_shared)
        kernel_.widest_access = std::max(kernel_.widest_access, instruction.bytes);
      for (int i = 0; i < Kernel::max_parameters; ++i) {
        if ((instruction.parameters >> i & 1) == 0) continue;
        Use& use = kernel_.uses[i];
        use.steers = use.steers || opcode != Opcode::escape;
        use.is_read = use.is_read || opcode == Opcode::load || opcode == Opcode::escape;
        use.is_written = use.is_written || opcode == Opcode::store || opcode == Opcode::escape;
        use.is_accumulated = use.is_accumulated || opcode == Opcode::atomic;
      }
    }
  }

  Kernel kernel_;
  std::string_view signature_;
  std::map<std::string, int, std::less<>> slots_;
  std::map<std::string, std::int64_t> labels_;
  std::vector<std::pair<size_t, std::string>> branches_;
};

/// From lines such as ".const .align 4 .b8 mask[100];".
std::vector<Constant> unset_constants_in(std::string_view module) {
  std::vector<Constant> constants;
  for (const std::string_view line : split(module, "\n")) {
    if (!(line.starts_with(".const ") || line.starts_with(".visible .const ")) ||
        line.find('=') != none)
      continue;
    const std::vector<std::string_view> words = split(trimmed(line), " ");
    const std::string_view name = words.back().substr(0, words.back().find_first_of("[;"));
    const int64_t count =
        words.back()[name.size()] == '[' ? integer(words.back().substr(name.size() + 1)) : 1;
    const auto is_used_as = [&](const char* form) {
      return module.find(fmt::format(fmt::runtime(form), name)) != none;
    };
    if (std::ranges::any_of(std::array{"[{}]", "[{}+", ", {};"}, is_used_as))
      constants.push_back({std::string(name),
                           count * static_cast<int64_t>(integer(words.end()[-2].substr(2))) / 8});
  }
  return constants;
}

}  // namespace

Kernel parse_kernel(std::string_view module, std::string_view entry) {
  const size_t at = module.find(fmt::format(".entry {}(", entry));
  if (at == none) throw ValueError(fmt::format("the compiler made no code for {}", entry));
  const size_t body = module.find("\n{", at);
  const size_t end =
      std::min({module.find(".entry ", body), module.find(".func ", body), module.size()});
  Kernel kernel =
      Reader(module, entry).read(module.substr(at, body - at), module.substr(body, end - body));
  kernel.unset_constants = unset_constants_in(module);
  return kernel;
}

std::string_view read_address(std::string_view module, std::string_view name) {
  const size_t at = module.find(fmt::format(" {} = ", name));
  if (at == none) throw ValueError("the compiler's output lacks the kernel's address");
  const std::string_view rest = module.substr(at + name.size() + 4);
  return rest.substr(0, rest.find(';'));
}

std::vector<double> read_doubles(std::string_view module, std::string_view name) {
  const size_t at = module.find(fmt::format(" {}[", name));
  if (at == none) throw ValueError("the compiler's output lacks the description of the parameters");
  const std::string_view line =
      module.substr(at + name.size() + 2, module.find(';', at) - at - name.size() - 2);
  std::vector<double> values(integer(line) / sizeof(double));
  auto* bytes = reinterpret_cast<unsigned char*>(values.data());
  // Zeros at the end are left out.
  if (line.find('{') == none) return values;
  for (const std::string_view byte : split(line.substr(line.find('{') + 1), ","))
    *bytes++ = static_cast<unsigned char>(integer(byte));
  return values;
}

}  // namespace breakeven::tuning::ptx
