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
    throw DeviceError(
        fmt::format("CUDA failed while mapping pages, with code {}", static_cast<int>(status)));
}

CUmemAllocationProp memory_of(int index) {
  return {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, index}};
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
  const CUmemAllocationProp kind = memory_of(index);
  size_t page = 0;
  check_driver(
      BE_DRIVER(cuMemGetAllocationGranularity)(&page, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  const size_t mapped = round_up(bytes, static_cast<int64_t>(page));
  CUdeviceptr first = 0;
  check_driver(BE_DRIVER(cuMemAddressReserve)(&first, mapped + 2 * guard_bytes, page, 0, 0));
  Buffer range(nullptr, [=, release = BE_DRIVER(cuMemAddressFree)](void*) {
    release(first, mapped + 2 * guard_bytes);
  });
  Buffer pages = map_pages(index, first + guard_bytes, mapped);
  return {static_cast<char*>(pages.get()) + mapped - round_up(bytes, alignment),
          [range, pages](void*) mutable {
            pages = nullptr;
            range = nullptr;
          }};
}

Buffer map_pages(int index, uint64_t address, size_t bytes) {
  const CUmemAllocationProp kind = memory_of(index);
  CUmemGenericAllocationHandle pages = 0;
  check_driver(BE_DRIVER(cuMemCreate)(&pages, bytes, &kind, 0));
  const CUresult status = BE_DRIVER(cuMemMap)(address, bytes, 0, pages, 0);
  BE_DRIVER(cuMemRelease)(pages);  // the mapping keeps them
  check_driver(status);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are integers
  Buffer memory(reinterpret_cast<void*>(address), [=, unmap = BE_DRIVER(cuMemUnmap)](void*) {
    cudaDeviceSynchronize();
    unmap(address, bytes);
  });
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check_driver(BE_DRIVER(cuMemSetAccess)(address, bytes, &access, 1));
  return memory;
}

}  // namespace breakeven::cuda
