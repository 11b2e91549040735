#include "tune/worker/user_job.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <breakeven/operations.hpp>
#include <cmath>
#include <cstring>
#include <random>

#include "core/files.hpp"
#include "core/host_copy.hpp"
#include "core/shape.hpp"
#include "measure/random_data.hpp"
#include "measure/reference.hpp"
#include "numeric/range.hpp"
#include "tune/ptx/footprint.hpp"
#include "tune/source/compiler.hpp"

namespace breakeven::tuning {
namespace {

using measure::Arrays;
using measure::Variant;

Array read_raw(const std::string& path, DType dtype) {
  const std::string bytes = read_file(path);
  Array values({std::ssize(bytes) / size_of(dtype)}, dtype);
  std::ranges::copy(bytes, static_cast<char*>(values.view().data));
  return values;
}

void fill_with(uint64_t bits, const View& out) {
  host_copy({&bits, out.dtype, out.shape, {0}}, out);
}

/// Sorted ones start and end with the range, as the offsets of a sparse matrix do.
void fill_in_range(const View& out, std::pair<double, double> ends, bool is_sorted, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<double> values(out.shape[0]);
  std::uniform_real_distribution any(ends.first, ends.second + (is_float(out.dtype) ? 0 : 1));
  for (double& value : values)
    value = is_float(out.dtype) ? any(random) : lesser(ends.second, std::floor(any(random)));
  if (is_sorted && !values.empty()) {
    std::ranges::sort(values);
    values.back() = ends.second;
    values.front() = ends.first;
  }
  visit(out.dtype, [&](auto tag) {
    std::ranges::transform(values, static_cast<BE_TYPE(tag)*>(out.data),
                           cast_element<BE_TYPE(tag), double>);
  });
}

/// The parameters' values, with a place for each pointer, and the addresses of them all.
class Frame {
 public:
  void add_value(std::vector<uint8_t> bytes) { values_.push_back(std::move(bytes)); }
  void add_pointer(size_t buffer) {
    pointers_.emplace_back(values_.size(), buffer);
    values_.emplace_back(sizeof(void*));
  }

  void** addresses(Arrays buffers) {
    for (const auto& [place, buffer] : pointers_)
      std::memcpy(values_[place].data(), static_cast<const void*>(&buffers[buffer].data),
                  sizeof(void*));
    addresses_.clear();
    for (std::vector<uint8_t>& value : values_) addresses_.push_back(value.data());
    return addresses_.data();
  }

 private:
  std::vector<std::vector<uint8_t>> values_;
  std::vector<std::pair<size_t, size_t>> pointers_;
  std::vector<void*> addresses_;
};

Array as_stored(const Argument& argument, const Array& values) {
  if (argument.narrowing == Narrowing::none) return values;
  Array stored(values.shape(), DType::uint16);
  for (int64_t i = 0; i < values.shape()[0]; ++i)
    stored.data<uint16_t>()[i] = narrowed(values.data<float>()[i], argument.narrowing);
  return stored;
}

size_t buffer_number(const Plan& plan, size_t parameter) {
  return std::count_if(plan.arguments.begin(),
                       plan.arguments.begin() + static_cast<int64_t>(parameter),
                       std::mem_fn(&Argument::is_buffer));
}

}  // namespace

UserJob::UserJob(Plan plan, measure::Lab& lab, std::function<void(double)> watch)
    : plan_(std::move(plan)), lab_(lab), watch_(std::move(watch)) {
  for (const auto& [name, size] : plan_.sizes)
    terms_ = plan_.loops && size < 1 << 16 ? greater(terms_, size) : terms_;
}

Array UserJob::input(const Argument& argument, int64_t count) const {
  if (!argument.data_file.empty()) return read_raw(argument.data_file, argument.dtype);
  Array values({count}, argument.dtype);
  const uint64_t seed = std::hash<std::string>()(argument.name);
  if (const auto ends = range_of_fill(argument, variables_of(plan_.sizes, {}))) {
    fill_in_range(values, *ends, argument.is_sorted, seed);
  } else if (argument.fill == "random" || argument.fill == "normal") {
    const double most =
        is_float(argument.dtype) ? 0 : static_cast<double>(range_of(argument.dtype).high);
    const double largest = std::clamp(std::sqrt(most / static_cast<double>(terms_)), 2.0, 100.0);
    measure::fill_randomly(values, seed,
                           {static_cast<uint64_t>(largest), argument.fill == "random"});
  } else if (argument.fill == "index") {
    visit(argument.dtype, [&](auto tag) {
      for (int64_t i = 0; i < count; ++i)
        static_cast<BE_TYPE(tag)*>(values.view().data)[i] = cast_element<BE_TYPE(tag)>(i);
    });
  } else {
    fill_with(bits_of(argument.name, argument.fill, argument.dtype, {}), values);
  }
  return values;
}

Variant UserJob::kernel_variant(const Setting& setting) {
  Variant variant{.name = plan_.kernel, .kind = Variant::Kind::kernel, .is_contender = true};
  if (!lab_.gpu()) return variant;
  const Binding binding(plan_.sizes, setting);
  Frame frame;
  for (size_t i = 0; i < plan_.arguments.size(); ++i) {
    const Argument& each = plan_.arguments[i];
    each.is_buffer ? frame.add_pointer(buffer_number(plan_, i))
                   : frame.add_value(bytes_of(each, binding.variables));
  }
  cuda::Instruments& gpu = lab_.instruments();
  const cuda::Kernel kernel = gpu.load_kernel(setting.cubin, setting.entry);
  for (const auto& [symbol, bytes] : setting.constants) {
    const auto given = std::ranges::find(plan_.constants, symbol, &Argument::value);
    if (given == plan_.constants.end())
      throw ValueError(fmt::format("it uses the constant {}, which has no value", symbol));
    const Array values = input(*given, bytes / size_of(given->dtype));
    gpu.copy(values.view().data, gpu.variable(setting.cubin, symbol),
             lesser(bytes, byte_count(values)), 0);
    gpu.wait(cuda::Wait::automatic);
  }
  variant.run = [&gpu, frame, kernel, geometry = binding.geometry](Arrays buffers) mutable {
    gpu.launch(kernel, geometry, frame.addresses(buffers), 0);
  };
  return variant;
}

std::function<void(Arrays)> UserJob::cpu_call(const Binding& binding) const {
  const CpuCall& cpu = plan_.cpu;
  void* library = dlopen(cpu.library.c_str(), RTLD_NOW);
  if (library == nullptr) {
    const std::string_view cause = dlerror();
    throw FileError(fmt::format("{} cannot be loaded{}", cpu.name,
                                cause.substr(lesser(cause.find(':'), cause.size()))));
  }
  Frame frame;
  for (const CpuArgument& each : cpu.arguments) {
    const bool is_buffer = each.argument >= 0 && plan_.arguments[each.argument].is_buffer;
    is_buffer ? frame.add_pointer(buffer_number(plan_, each.argument))
              : frame.add_value(bytes_of(
                    {.name = each.value,
                     .dtype = each.dtype,
                     .value = each.value,
                     .narrowing = each.argument >= 0 ? plan_.arguments[each.argument].narrowing
                                                     : Narrowing::none},
                    binding.variables));
  }
  const auto function = reinterpret_cast<void (*)(void**, void*)>(dlsym(library, cpu_entry));
  const int result =
      cpu.result.argument < 0 ? -1 : static_cast<int>(buffer_number(plan_, cpu.result.argument));
  return [frame, function, result, dtype = cpu.result.dtype](Arrays buffers) mutable {
    uint64_t bits = 0;
    function(frame.addresses(buffers), &bits);
    if (result >= 0) copy_run(&bits, dtype, 1, buffers[result].data, buffers[result].dtype, 1, 1);
  };
}

measure::Workload UserJob::workload(const Setting& setting) {
  const Binding binding(plan_.sizes, setting);
  measure::Workload work{.blank = {.op = plan_.kernel}};
  for (const auto& [name, size] : plan_.sizes) work.blank.shape.push_back(size);
  int64_t most_read = 1;
  int64_t least_written = std::numeric_limits<int64_t>::max();
  for (const Argument& each : plan_.arguments) {
    if (each.is_buffer && each.is_read) most_read = greater(most_read, binding.count_of(each));
    if (each.is_written)
      least_written = lesser(least_written, each.reduce.empty() ? binding.count_of(each) : 1);
  }
  terms_ = greater(terms_, most_read / least_written);
  for (size_t i = 0; i < plan_.arguments.size(); ++i) {
    const Argument& each = plan_.arguments[i];
    if (!each.is_buffer) continue;
    const int64_t count = binding.count_of(each);
    if (each.is_read && !inputs_.contains({i, count}))
      inputs_[{i, count}] = as_stored(each, input(each, count));
    work.operands.push_back({each.is_read ? inputs_[{i, count}].view()
                                          : View{nullptr, each.stored_dtype(), {count}, {1}},
                             each.is_read, each.is_written});
    if (each.is_written) work.blank.dtype = each.dtype;
  }
  work.blank.bytes = static_cast<double>(work.bytes_read() + work.bytes_written());
  work.check = [=, this](Arrays buffers) {
    return plan_.has_reference() || reference_
               ? differences(outputs_of(plan_, buffers), reference(setting))
               : "";
  };

  if (!plan_.cpu.name.empty()) {
    work.variants.push_back(
        {.name = plan_.cpu.name,
         .kind = plan_.cpu.is_parallel ? Variant::Kind::all_cores : Variant::Kind::one_core,
         .run = cpu_call(binding),
         .is_contender = true,
         .is_reference = true});
  }
  Variant& kernel = work.variants.emplace_back(kernel_variant(setting));
  kernel.is_best_case = true;
  // One that loops over memory is limited by the caches, of which a profile says nothing.
  if (plan_.loops || !lab_.predicted_gpu()) return work;
  const auto done =
      arithmetic_of(ptx::parse_kernel(read_file(setting.ptx), setting.entry), plan_, binding);
  if (!done) return work;
  kernel.predict = [bytes = work.blank.bytes, done = *done](const Rates& rates) {
    // Tensor cores double a card's float64 in products, and do nothing for other code.
    const double float64 = lesser(rates.float64, 0.65 * rates.float32);
    return rates.pass(bytes, std::max({done.float32 / rates.float32, done.float64 / float64,
                                       done.int32 / rates.direct32 + done.int64 / rates.direct64}));
  };
  return work;
}

Outputs UserJob::run_cpu(const Setting& setting) {
  const measure::Workload work = workload(setting);
  const auto run_on = [&](bool is_poisoned) {
    std::vector<Array> owned;
    std::vector<View> buffers;
    for (const auto& [values, is_read, is_written] : work.operands) {
      // Copies even of the inputs, which nothing stops the function from changing.
      buffers.push_back(owned.emplace_back(values.shape, values.dtype));
      is_read ? copy(values, buffers.back())
              : (is_poisoned ? measure::poison(buffers.back()) : fill_with(0, buffers.back()));
    }
    watch_(plan_.cpu_timeout);
    work.variants[0].run(buffers);
    watch_(0);
    for (size_t i = 0; i < plan_.arguments.size(); ++i) {
      // One extreme is all that a CPU finds.
      const std::string& reduce = plan_.arguments[i].reduce;
      if (reduce == "min" || reduce == "max") buffers[buffer_number(plan_, i)].shape = {1};
    }
    return outputs_of(plan_, buffers);
  };
  // The function may add to its outputs, so they start as zeros. A second run shows which of the
  // zeros that remain were never written.
  Outputs outputs = run_on(false);
  Outputs poisoned;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Argument& each = plan_.arguments[i];
    for (int64_t at = 0;
         each.is_written && !each.is_read && each.reduce.empty() && at < outputs[i].shape()[0];
         ++at) {
      if (load_as<double>(outputs[i].view().data, each.dtype, at) != 0) continue;
      if (poisoned.empty()) poisoned = run_on(true);
      if (measure::is_poison(poisoned[i], at))
        store_bits(outputs[i].view().data, each.dtype, at, measure::poison_bits);
    }
  }
  return outputs;
}

const Outputs& UserJob::reference(const Setting& setting) {
  if (reference_) return *reference_;
  Outputs known(plan_.arguments.size());
  const auto path_of = [&](size_t i) { return fmt::format("{}/reference-{}", plan_.folder, i); };
  Outputs computed;
  for (size_t i = 0; i < known.size(); ++i) {
    const Argument& each = plan_.arguments[i];
    if (!each.expected_file.empty()) {
      known[i] = read_raw(each.expected_file, each.dtype);
      if (!each.reduce.empty()) known[i] = reduced(each, known[i]);
    } else if (each.is_written && !plan_.cpu.name.empty()) {
      const bool is_kept = !plan_.folder.empty() && each.reduce.empty();
      if (is_kept && std::filesystem::exists(path_of(i))) {
        known[i] = read_raw(path_of(i), each.dtype);
        continue;
      }
      if (computed.empty()) computed = run_cpu(setting);
      known[i] = computed[i];
      if (is_kept)
        write_file(path_of(i), {static_cast<const char*>(known[i].view().data),
                                static_cast<size_t>(byte_count(known[i]))});
    }
  }
  return reference_.emplace(std::move(known));
}

}  // namespace breakeven::tuning
