#include "cuda/guarded_memory.hpp"

#include <fmt/format.h>

#include <breakeven/errors.hpp>

#include "cuda/driver.hpp"
#include "cuda/gpu.hpp"

namespace breakeven::cuda {
namespace {

/// Farther than an int's index reaches in a float array.
constexpr size_t guard_bytes = size_t{16} << 30;

void check_driver(CUresult status) {
  if (status == CUDA_ERROR_OUT_OF_MEMORY)
    throw MemoryError("the GPU has no memory left for the kernel's buffers");
  if (status != CUDA_SUCCESS)
    throw DeviceError(fmt::format("CUDA failed while mapping guard pages, with code {}",
                                  static_cast<int>(status)));
}

}  // namespace

bool can_guard_memory(int index) {
  int can = 0;
  BE_DRIVER(cuDeviceGetAttribute)(&can, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                                  index);
  return can != 0;
}

Buffer allocate_guarded(int index, int64_t bytes, int alignment) {
  if (!can_guard_memory(index)) {
    // Slack after the end keeps a short overrun away from the other buffers.
    return make_device_memory(bytes + mebibyte);
  }
  const CUmemLocation location{CU_MEM_LOCATION_TYPE_DEVICE, index};
  const CUmemAllocationProp kind{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
  size_t page = 0;
  check_driver(
      BE_DRIVER(cuMemGetAllocationGranularity)(&page, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  const size_t mapped = round_up(bytes, static_cast<int64_t>(page));
  CUdeviceptr range = 0;
  check_driver(BE_DRIVER(cuMemAddressReserve)(&range, mapped + 2 * guard_bytes, page, 0, 0));
  const CUdeviceptr start = range + guard_bytes;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are integers
  Buffer memory(reinterpret_cast<void*>(start + mapped - round_up(bytes, alignment)),
                [=, unmap = BE_DRIVER(cuMemUnmap), release = BE_DRIVER(cuMemAddressFree)](void*) {
                  cudaDeviceSynchronize();
                  unmap(start, mapped);
                  release(range, mapped + 2 * guard_bytes);
                });
  CUmemGenericAllocationHandle pages = 0;
  check_driver(BE_DRIVER(cuMemCreate)(&pages, mapped, &kind, 0));
  const CUresult status = BE_DRIVER(cuMemMap)(start, mapped, 0, pages, 0);
  BE_DRIVER(cuMemRelease)(pages);  // the mapping keeps them
  check_driver(status);
  const CUmemAccessDesc access{location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check_driver(BE_DRIVER(cuMemSetAccess)(start, mapped, &access, 1));
  return memory;
}

}  // namespace breakeven::cuda
