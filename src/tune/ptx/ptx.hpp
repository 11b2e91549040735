// A compiled kernel's PTX, as far as its addresses and branches depend on it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace breakeven::tuning::ptx {

enum class Opcode : std::uint8_t {
  other,  ///< its results are unknown
  mov,
  add,
  sub,
  mul,
  mad,
  div,
  rem,
  neg,
  abs,
  min,
  max,
  rcp,
  bit_and,
  bit_or,
  bit_xor,
  bit_not,
  shl,
  shr,
  bfe,
  bfi,
  setp,
  selp,
  cvt,
  branch,
  exit,
  parameter,
  load,
  store,
  atomic,
  escape,  ///< hands a value to a function that is not inlined
};

struct Type {
  char kind = 'b';  ///< b, u, s or f
  int bits = 64;
};

/// Registers are numbered slots. These come first; constants get slots too.
enum Slot : std::uint8_t {
  thread_x = 0,
  block_size_x = 3,
  block_x = 6,
  grid_size_x = 9,
  unknown = 12,
  first_free
};

/// The address given to dynamic shared memory. Static arrays lie below it.
constexpr std::uint64_t dynamic_shared = 1 << 28;

struct Instruction {
  Opcode opcode = Opcode::other;
  Type type;
  Type source_type;       ///< of cvt
  std::string_view mode;  ///< a comparison, a rounding, "wide" or "hi"
  int guard = -1;
  bool is_guard_negated = false;
  std::vector<int> results;
  std::array<int, 4> sources{unknown, unknown, unknown, unknown};  ///< an address is the first
  std::int64_t offset = 0;  ///< of an address; or a branch's target; or a parameter's number
  int bytes = 0;            ///< that an access moves
  bool is_shared = false;
  std::uint64_t parameters = 0;  ///< a bit for each that an access's address comes from
};

/// What becomes of a parameter, on any path.
struct Use {
  bool is_read = false;
  bool is_written = false;
  bool is_accumulated = false;  ///< by atomics
  bool steers = false;          ///< it reaches an address or a comparison
  bool holds_indices = false;   ///< what is loaded through it reaches an address
};

/// A __constant__ variable that the code uses, and only a program would fill.
struct Constant {
  std::string symbol;
  std::int64_t bytes = 0;
};

struct Kernel {
  static constexpr int max_parameters = 64;

  std::string entry;
  std::vector<Instruction> code;
  std::vector<std::pair<int, std::uint64_t>> constants;  ///< slots and their values
  int slots = first_free;
  std::array<bool, unknown> reads{};  ///< which of the special registers
  std::array<Use, max_parameters> uses{};
  int widest_access = 1;
  bool has_dynamic_shared = false;
  bool needs_whole_warps = false;  ///< for the tensor cores
  std::vector<Constant> unset_constants;

  bool uses_axis(int axis) const { return reads[thread_x + axis] || reads[block_x + axis]; }
};

/// By its mangled name. Throws ValueError where there is none.
Kernel parse_kernel(std::string_view module, std::string_view entry);

/// The symbol to which a module's variable points.
std::string_view read_address(std::string_view module, std::string_view name);

/// The values of a module's array of doubles.
std::vector<double> read_doubles(std::string_view module, std::string_view name);

}  // namespace breakeven::tuning::ptx
