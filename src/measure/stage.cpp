#include "measure/stage.hpp"

#include <breakeven/operations.hpp>

#include "core/shape.hpp"
#include "cpu/cache.hpp"
#include "measure/reference.hpp"

namespace breakeven::measure {
namespace {

enum Place : uint8_t { in_ordinary, in_pinned, on_gpu };

Place place_of(Scope scope) {
  if (scope == Scope::pinned) return in_pinned;
  return is_on_gpu(scope) && scope != Scope::ordinary ? on_gpu : in_ordinary;
}

int64_t bytes_where(const Workload& workload, bool Operand::* flag) {
  int64_t bytes = 0;
  for (const Operand& operand : workload.operands)
    bytes += operand.*flag ? byte_count(operand.values) : 0;
  return bytes;
}

}  // namespace

int64_t Workload::bytes_read() const { return bytes_where(*this, &Operand::is_read); }
int64_t Workload::bytes_written() const { return bytes_where(*this, &Operand::is_written); }

Arrays Stage::arrays(Scope scope) {
  const Place place = place_of(scope);
  std::vector<View>& views = views_[place];
  for (size_t i = views.size(); i < workload_.operands.size(); ++i) {
    const auto& [values, is_read, is_written] = workload_.operands[i];
    if (place == in_ordinary && !is_written) {
      views.push_back(values);
      continue;
    }
    const Location location = place == on_gpu ? lab_.gpu().value() : Location::host();
    if (place == on_gpu && allocate_on_gpu_) {
      views.emplace_back(buffers_.emplace_back(allocate_on_gpu_(values)).get(), values.dtype,
                         values.shape, values.strides, location);
    } else {
      views.push_back(owned_.emplace_back(place == in_pinned
                                              ? Array::pinned(values.shape, values.dtype)
                                              : Array(values.shape, values.dtype, location)));
    }
    if (is_read) copy(values, views.back());
  }
  return views;
}

bool Stage::can_pin() {
  try {
    if (pinning_failure_.empty()) arrays(Scope::pinned);
  } catch (const MemoryError& error) {
    pinning_failure_ = error.what();
    // Copies by way of the GPU need a little of it.
    std::erase_if(owned_, [&](const Array& array) {
      return std::ranges::count(views_[in_pinned], array.view().data, &View::data) > 0;
    });
  }
  return pinning_failure_.empty();
}

Record Stage::unpinned(const std::string& variant) const {
  Record record = workload_.blank;
  record.variant = variant;
  record.scope = Scope::pinned;
  record.is_refused = true;
  record.fault = pinning_failure_;
  return record;
}

void Stage::restore(Scope scope) {
  for (size_t i = 0; i < workload_.operands.size(); ++i) {
    const Operand& operand = workload_.operands[i];
    if (operand.is_read && operand.is_written) copy(operand.values, arrays(scope)[i]);
  }
}

void Stage::poison_outputs(Scope scope) {
  for (size_t i = 0; i < workload_.operands.size(); ++i) {
    if (!workload_.operands[i].is_read) poison(arrays(scope)[i]);
  }
}

bool Stage::fits_cache(Scope scope) const {
  const int64_t cache =
      place_of(scope) == on_gpu ? lab_.instruments().cache_bytes() : cpu::cache_bytes();
  return workload_.bytes_read() + workload_.bytes_written() <= 2 * cache;
}

void Stage::empty_caches(Scope scope, bool is_for_guest) {
  if (is_on_gpu(scope)) lab_.instruments().flush_cache();
  if (place_of(scope) == on_gpu || !fits_cache(scope)) return;
  for (const View& array : arrays(scope)) cpu::evict(array.data, byte_count(array), is_for_guest);
}

Arrays Stage::results(Scope scope) {
  if (place_of(scope) != on_gpu) return arrays(scope);
  lab_.instruments().wait(cuda::Wait::automatic);
  move(Scope::ordinary, false, true);
  return arrays(Scope::ordinary);
}

void Stage::move(Scope host, bool is_upload, bool is_staged) {
  for (size_t i = 0; i < workload_.operands.size(); ++i) {
    if (is_upload ? !workload_.operands[i].is_read : !workload_.operands[i].is_written) continue;
    const View& from = arrays(is_upload ? host : Scope::resident)[i];
    const View& to = arrays(is_upload ? Scope::resident : host)[i];
    is_staged ? copy(from, to) : lab_.instruments().copy(from.data, to.data, byte_count(to), 0);
  }
  lab_.instruments().wait(cuda::Wait::automatic);
}

Trial Stage::trial(const std::string& variant, Scope scope, std::function<Sample()> run) {
  Trial trial{.record = workload_.blank,
              .run = std::move(run),
              .has_warm_runs = fits_cache(scope),
              .share = workload_.share};
  trial.record.variant = variant;
  trial.record.scope = scope;
  trial.prepare = [=, this](bool is_cold) {
    if (is_on_gpu(scope)) lab_.instruments().wait(cuda::Wait::automatic);
    restore(scope);
    if (is_cold) empty_caches(scope);
  };
  trial.poison = [=, this] {
    poison_outputs(scope);
    // A trip must not pass on what an earlier run left on the GPU.
    if (is_on_gpu(scope) && place_of(scope) != on_gpu) poison_outputs(Scope::resident);
  };
  trial.check = [=, this] { return workload_.check(results(scope)); };
  return trial;
}

Trial Stage::trial(const Variant& variant, Scope scope) {
  const Arrays given = arrays(scope);
  const auto run = variant.run;
  const bool is_function = variant.kind == Variant::Kind::gpu_function;
  if ((variant.kind != Variant::Kind::kernel && !is_function) || scope == Scope::launch) {
    Trial timed = trial(variant.name, scope, by_stopwatch([=] { run(given); }));
    if (variant.is_reference) timed.check = nullptr;
    if (!variant.is_guest) return timed;
    timed.run = [all = timed.run, calls = variant.calls] { return Sample{all().seconds / calls}; };
    timed.prepare = [=, this](bool is_cold) {
      restore(scope);
      if (is_cold) empty_caches(scope, true);
    };
    return timed;
  }
  const Arrays far = arrays(Scope::resident);
  if (scope == Scope::kernel) {
    return trial(variant.name, scope, [=, this] {
      const cuda::KernelTime time = lab_.instruments().time([&] { run(far); });
      return Sample{time.seconds, time.is_throttled};
    });
  }
  return trial(variant.name, scope, by_stopwatch([=, this] {
                 if (scope != Scope::resident) move(scope, true, false);
                 run(far);
                 if (is_function) lab_.instruments().wait_for_device();
                 scope == Scope::resident ? lab_.instruments().wait(cuda::Wait::automatic)
                                          : move(scope, false, false);
               }));
}

}  // namespace breakeven::measure
