#include "tune/ptx/ptx_thread.hpp"

#include <bit>
#include <cmath>
#include <optional>

namespace breakeven::tuning::ptx {
namespace {

using Value = std::optional<uint64_t>;
using enum Opcode;

uint64_t low_bits(int count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

Int128 as_integer(uint64_t bits, Type type) {
  if (type.kind != 's') return bits & low_bits(type.bits);
  return static_cast<int64_t>(bits << (64 - type.bits)) >> (64 - type.bits);
}

double as_real(uint64_t bits, Type type) {
  return type.bits == 32 ? same_bits<float>(static_cast<uint32_t>(bits)) : same_bits<double>(bits);
}

uint64_t from_real(double value, Type type) {
  return type.bits == 32 ? same_bits<uint32_t>(static_cast<float>(value))
                         : same_bits<uint64_t>(value);
}

template <class Number>
uint64_t compare(std::string_view mode, Number a, Number b) {
  if (mode.starts_with("eq") || mode.starts_with("ne")) return (a == b) == (mode[0] == 'e');
  const bool allows_equal = mode.size() > 1 && (mode[1] == 'e' || mode[1] == 's');
  return a == b ? allows_equal : (a < b) == mode.starts_with('l');
}

Value convert(const Instruction& instruction, uint64_t bits) {
  const Type from = instruction.source_type;
  const Type to = instruction.type;
  if ((from.kind == 'f' && from.bits < 32) || (to.kind == 'f' && to.bits < 32)) return std::nullopt;
  if (from.kind != 'f' && to.kind != 'f')
    return static_cast<uint64_t>(as_integer(static_cast<uint64_t>(as_integer(bits, from)), to));
  double value =
      from.kind == 'f' ? as_real(bits, from) : static_cast<double>(as_integer(bits, from));
  if (instruction.mode == "rni") value = std::nearbyint(value);
  if (instruction.mode == "rzi") value = std::trunc(value);
  if (instruction.mode == "rmi") value = std::floor(value);
  if (instruction.mode == "rpi") value = std::ceil(value);
  if (to.kind == 'f') return from_real(value, to);
  return std::abs(value) < 0x1p63 ? Value(static_cast<int64_t>(value)) : std::nullopt;
}

Value compute_real(const Instruction& instruction, const std::array<uint64_t, 4>& bits) {
  const Type type = instruction.type;
  if (type.bits < 32) return std::nullopt;
  const double a = as_real(bits[0], type);
  const double b = as_real(bits[1], type);
  switch (instruction.opcode) {
    case add: return from_real(a + b, type);
    case sub: return from_real(a - b, type);
    case mul: return from_real(a * b, type);
    case mad: return from_real(a * b + as_real(bits[2], type), type);
    case div: return from_real(a / b, type);
    case rcp: return from_real(1 / a, type);
    case neg: return from_real(-a, type);
    case abs: return from_real(std::abs(a), type);
    case min: return from_real(std::fmin(a, b), type);
    case max: return from_real(std::fmax(a, b), type);
    case setp: return compare(instruction.mode, a, b);
    default: return std::nullopt;
  }
}

Value compute_integer(const Instruction& instruction, const std::array<uint64_t, 4>& bits) {
  const Type type = instruction.type;
  const Int128 a = as_integer(bits[0], type);
  const Int128 b = as_integer(bits[1], type);
  const auto place = [&](int i) { return static_cast<int>(lesser<uint32_t>(bits[i], type.bits)); };
  const auto product = [&] {
    return static_cast<UInt128>(a) * static_cast<UInt128>(b) >>
           (instruction.mode == "hi" ? type.bits : 0);
  };
  switch (instruction.opcode) {
    case add: return a + b;
    case sub: return a - b;
    case mul: return product();
    case mad: return product() + bits[2];
    case div: return b == 0 ? std::nullopt : Value(a / b);
    case rem: return b == 0 ? std::nullopt : Value(a % b);
    case neg: return -a;
    case abs: return magnitude(a);
    case min: return lesser(a, b);
    case max: return greater(a, b);
    case bit_and: return a & b;
    case bit_or: return a | b;
    case bit_xor: return a ^ b;
    case bit_not: return ~a;
    case shl: return static_cast<UInt128>(a) << place(1);
    case shr: return a >> place(1);
    case bfe:
      return place(2) == 0
                 ? 0
                 : as_integer(static_cast<uint64_t>(a >> place(1)), {type.kind, place(2)});
    case bfi:
      return (b & ~(Int128{low_bits(place(3))} << place(2))) | (a & low_bits(place(3))) << place(2);
    case setp: return compare(instruction.mode, a, b);
    default: return std::nullopt;
  }
}

int source_count(Opcode opcode) {
  if (opcode == bfi) return 4;
  if (opcode == mad || opcode == bfe) return 3;
  return opcode == mov || opcode == neg || opcode == abs || opcode == rcp || opcode == bit_not ||
                 opcode == cvt
             ? 1
             : 2;
}

Value compute(const Instruction& instruction, const std::vector<Value>& slots) {
  const auto source = [&](int i) { return slots[instruction.sources[i]]; };
  if (instruction.opcode == selp)
    return source(2) ? source((*source(2) & 1) != 0 ? 0 : 1) : std::nullopt;
  if (instruction.type.bits == 1 &&
      (instruction.opcode == bit_and || instruction.opcode == bit_or)) {
    // A bounds check decides, even when it is joined with a condition on data.
    const uint64_t decisive = instruction.opcode == bit_or ? 1 : 0;
    if ((source(0).value_or(~decisive) & 1) == decisive ||
        (source(1).value_or(~decisive) & 1) == decisive)
      return decisive;
  }
  std::array<uint64_t, 4> bits{};
  for (int i = 0; i < source_count(instruction.opcode); ++i) {
    if (!source(i)) return std::nullopt;
    bits[i] = *source(i);
  }
  if (instruction.opcode == mov) return bits[0];
  if (instruction.opcode == cvt) return convert(instruction, bits[0]);
  if (instruction.type.bits > 64) return std::nullopt;
  return instruction.type.kind == 'f' ? compute_real(instruction, bits)
                                      : compute_integer(instruction, bits);
}

struct Path {
  std::vector<Value> slots;
  int64_t at = 0;
  bool is_certain = true;
  Arithmetic done;
  int64_t last_fork = -1;
  bool loops_on_data = false;
};

void tally(const Instruction& instruction, Arithmetic& done) {
  const auto [kind, bits] = instruction.type;
  if (instruction.opcode == mov || instruction.opcode >= selp) return;
  if (kind == 'f') ++(bits == 64 ? done.float64 : done.float32);
  if (kind != 'f' && (instruction.opcode == mul || instruction.opcode == mad))
    ++(bits == 64 ? done.int64 : done.int32);
}

bool report(const Instruction& instruction, const Path& path, bool is_certain,
            const std::function<bool(const Access&)>& visit) {
  const Value base =
      instruction.opcode == escape ? std::nullopt : path.slots[instruction.sources[0]];
  const auto access = [&](int parameter, uint64_t start) {
    const uint64_t address =
        instruction.is_shared ? static_cast<uint32_t>(base.value_or(0)) : base.value_or(0);
    return visit({parameter, base.has_value(),
                  static_cast<int64_t>(address - start) + instruction.offset, instruction.bytes,
                  instruction.opcode, is_certain});
  };
  if (instruction.is_shared)
    return !base || static_cast<uint32_t>(*base) < dynamic_shared / 2 ||
           access(Access::shared, dynamic_shared);
  if (base) {
    const int parameter = static_cast<int>((*base + address_of(0) / 2) >> 56) - 1;
    const bool is_ours = parameter >= 0 && parameter < Kernel::max_parameters &&
                         (instruction.parameters >> parameter & 1) != 0;
    return !is_ours || access(parameter, address_of(parameter));
  }
  for (uint64_t rest = instruction.parameters; rest != 0; rest &= rest - 1) {
    if (!access(std::countr_zero(rest), 0)) return false;
  }
  return true;
}

/// Calls `finish` at the end of each path.
int64_t walk(const Launch& launch, const Index& block, const Index& thread, int64_t most_steps,
             const std::function<bool(const Access&)>& visit,
             const std::function<void(const Path&)>& finish) {
  const std::vector<Instruction>& code = launch.kernel.code;
  std::vector<Path> paths = {{std::vector<Value>(launch.kernel.slots)}};
  for (const auto& [slot, value] : launch.kernel.constants) paths[0].slots[slot] = value;
  for (int slot = 0;
       const Index& index : {thread, launch.geometry.block, block, launch.geometry.grid}) {
    for (const int64_t value : index) paths[0].slots[slot++] = value;
  }
  // A branch on data forks once. After that it alternates, so that loops on data end.
  std::vector<int64_t> visits(code.size());
  int64_t steps = 0;
  while (!paths.empty()) {
    Path path = std::move(paths.back());
    paths.pop_back();
    while (path.at < std::ssize(code)) {
      if (++steps == most_steps) return steps;
      const Instruction& instruction = code[path.at++];
      const Value guard = instruction.guard < 0 ? Value(1) : path.slots[instruction.guard];
      if (guard && ((*guard & 1) != 0) == instruction.is_guard_negated) continue;
      const Opcode opcode = instruction.opcode;
      if (opcode == branch || opcode == exit) {
        const int64_t target = opcode == exit ? std::ssize(code) : instruction.offset;
        path.is_certain = path.is_certain && guard;
        path.loops_on_data = path.loops_on_data || (!guard && path.last_fork >= path.at);
        if (!guard) path.last_fork = path.at;
        if (!guard && visits[path.at - 1] == 0) paths.push_back(path);
        if (guard || visits[path.at - 1]++ % 2 == 0) path.at = target;
        continue;
      }
      tally(instruction, path.done);
      if (opcode >= load && !report(instruction, path, path.is_certain && guard, visit))
        return steps;
      Value result;
      if (guard && opcode == parameter && instruction.offset < std::ssize(launch.parameters)) {
        result = static_cast<uint64_t>(
            as_integer(launch.parameters[instruction.offset], instruction.type));
      }
      if (guard && opcode > other && opcode < branch) result = compute(instruction, path.slots);
      for (const int slot : instruction.results) path.slots[slot] = result;
    }
    finish(path);
  }
  return steps;
}

}  // namespace

int64_t run_thread(const Launch& launch, const Index& block, const Index& thread,
                   int64_t most_steps, const std::function<bool(const Access&)>& visit) {
  return walk(launch, block, thread, most_steps, visit, [](const Path&) {});
}

std::optional<Arithmetic> count_arithmetic(const Launch& launch, const Index& block,
                                           const Index& thread) {
  constexpr int64_t most_steps = 1'000'000;
  Arithmetic most;
  bool is_known = true;
  const auto finish = [&](const Path& path) {
    is_known = is_known && !path.loops_on_data;
    for (const auto unit :
         {&Arithmetic::float32, &Arithmetic::float64, &Arithmetic::int32, &Arithmetic::int64})
      most.*unit = greater(most.*unit, path.done.*unit);
  };
  const int64_t steps =
      walk(launch, block, thread, most_steps, [](const Access&) { return true; }, finish);
  return is_known && steps < most_steps ? std::optional(most) : std::nullopt;
}

}  // namespace breakeven::tuning::ptx
