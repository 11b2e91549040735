#include "core/cores.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <string>

#include "core/cgroup.hpp"

namespace breakeven {
namespace {

std::vector<std::string> loaded_openmp_runtimes() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* found) {
        const std::string name = std::filesystem::path(library->dlpi_name).filename();
        if (name.starts_with("libgomp") || name.starts_with("libomp") ||
            name.starts_with("libiomp"))
          static_cast<std::vector<std::string>*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

/// Under OMP_PROC_BIND, loading PyTorch or the like leaves the main thread one core. The runtime
/// that did so still knows the others.
void add_openmp_places(const std::string& path, cpu_set_t& cores) {
  void* runtime = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (runtime == nullptr) return;
  const auto places = reinterpret_cast<int (*)()>(dlsym(runtime, "omp_get_num_places"));
  const auto count = reinterpret_cast<int (*)(int)>(dlsym(runtime, "omp_get_place_num_procs"));
  const auto list = reinterpret_cast<void (*)(int, int*)>(dlsym(runtime, "omp_get_place_proc_ids"));
  for (int place = 0; places != nullptr && count != nullptr && list != nullptr && place < places();
       ++place) {
    std::vector<int> numbers(count(place));
    list(place, numbers.data());
    for (const int core : numbers) CPU_SET(core, &cores);
  }
  dlclose(runtime);
}

cpu_set_t find_allowed_cores() {
  cpu_set_t cores{};
  const auto online = sysconf(_SC_NPROCESSORS_ONLN);
  if (sched_getaffinity(getpid(), sizeof cores, &cores) != 0) {
    for (int core = 0; core < online; ++core) CPU_SET(core, &cores);
  }
  if (CPU_COUNT(&cores) >= online) return cores;
  for (const char* binder : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}) {
    if (std::getenv(binder) == nullptr) continue;
    for (const std::string& path : loaded_openmp_runtimes()) add_openmp_places(path, cores);
    break;
  }
  return cores;
}

}  // namespace

const cpu_set_t& allowed_cores() {
  static const cpu_set_t cores = find_allowed_cores();
  return cores;
}

int usable_cores() {
  static const auto cores = static_cast<int>(
      lesser<int64_t>(CPU_COUNT(&allowed_cores()), Cgroups::own().cores().value_or(CPU_SETSIZE)));
  return cores;
}

}  // namespace breakeven
