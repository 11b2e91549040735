#include "cuda/stager.hpp"

#include <algorithm>
#include <utility>

#include "core/host_copy.hpp"
#include "core/loop.hpp"
#include "core/threads.hpp"

namespace breakeven::cuda {
namespace {

constexpr int64_t buffer_bytes = 2 * mebibyte;
constexpr int64_t smallest_chunk = 128 * kibibyte;
constexpr int max_lanes = 16;

}  // namespace

/// One transfer, numbered in the order of the GPU's side.
struct Stager::Route {
  bool is_upload;
  void* host;
  void* gpu;
  DType dtype;
  int64_t count;
  Loop<2> loop;

  explicit Route(const Transfer& transfer)
      : is_upload(transfer.to.location.is_gpu()),
        host(is_upload ? const_cast<void*>(transfer.from.data) : transfer.to.data),
        gpu(is_upload ? transfer.to.data : const_cast<void*>(transfer.from.data)),
        dtype(transfer.to.dtype),
        count(element_count(transfer.to.shape)),
        loop(transfer.to.shape, {is_upload ? &transfer.to.strides : &transfer.from.strides,
                                 is_upload ? &transfer.from.strides : &transfer.to.strides}) {}

  bool is_one_run() const { return loop.shape.size() == 1 && loop.step(1) == 1; }

  /// Queues `elements` from `first` over the link, to or from `pinned`.
  void send(void* pinned, int64_t first, int64_t elements, cudaStream_t stream) const {
    void* device = advance(gpu, dtype, first);
    check(cudaMemcpyAsync(is_upload ? device : pinned, is_upload ? pinned : device,
                          elements * size_of(dtype),
                          is_upload ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost, stream),
          "copying between host and GPU");
  }

  /// Copies between the user's memory and a buffer, in this route's direction.
  void exchange(void* buffer, int64_t first, int64_t elements) const {
    loop.for_each_run(first, first + elements, [&](const auto& offsets, int64_t length) {
      void* packed = advance(buffer, dtype, offsets[0] - first);
      void* user = advance(host, dtype, offsets[1]);
      if (loop.step(1) == 1) {
        // The link is slow to fetch what still lies in a core's own cache.
        const bool bypasses_cache = is_upload && elements * size_of(dtype) < mebibyte;
        copy_cold(is_upload ? user : packed, is_upload ? packed : user, length * size_of(dtype),
                  bypasses_cache);
      } else if (is_upload) {
        copy_run(user, dtype, loop.step(1), packed, dtype, 1, length);
      } else {
        copy_run(packed, dtype, 1, user, dtype, loop.step(1), length);
      }
    });
  }
};

class Stager::Lane {
 public:
  explicit Lane(LaneResources& resources) : resources_(resources) {}

  // After a failure, nothing may still be on its way to memory that is about to be freed.
  ~Lane() { cudaStreamSynchronize(resources_.stream.get()); }
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  void start(const Route& route, int64_t first, int64_t elements) {
    complete(turn_);
    if (route.is_upload) route.exchange(buffer(turn_), first, elements);
    route.send(buffer(turn_), first, elements, resources_.stream.get());
    check(cudaEventRecord(resources_.done[turn_].get(), resources_.stream.get()), "copying");
    in_flight_[turn_] = {&route, first, elements};
    turn_ ^= 1;
  }

  void drain() {
    complete(turn_);
    complete(turn_ ^ 1);
  }

 private:
  struct Chunk {
    const Route* route = nullptr;
    int64_t first = 0;
    int64_t elements = 0;
  };

  void* buffer(int slot) const {
    return static_cast<char*>(resources_.buffers.get()) + slot * buffer_bytes;
  }

  void complete(int slot) {
    const Chunk chunk = std::exchange(in_flight_[slot], {});
    if (chunk.route == nullptr) return;
    check(cudaEventSynchronize(resources_.done[slot].get()), "copying between host and GPU");
    if (!chunk.route->is_upload) chunk.route->exchange(buffer(slot), chunk.first, chunk.elements);
  }

  LaneResources& resources_;
  std::array<Chunk, 2> in_flight_;
  int turn_ = 0;
};

Stager::Stager(int gpu)
    : gpu_(gpu), upload_stream_(make_stream()), download_stream_(make_stream()) {}

int Stager::open_lanes(int wanted) {
  try {
    while (std::ssize(lanes_) < wanted) {
      lanes_.push_back(
          {make_stream(), make_pinned(2 * buffer_bytes), {make_event(), make_event()}});
    }
  } catch (const MemoryError&) {
    // A job that has begun can finish with the lanes that it has.
    if (lanes_.empty()) throw;
  }
  return lesser(wanted, static_cast<int>(lanes_.size()));
}

void Stager::transfer(std::span<const Transfer> transfers) {
  std::vector<Route> staged;
  std::array<Handle<cudaStream_t, cudaStreamSynchronize>, 2> busy;  // waited for on every way out
  for (const Transfer& transfer : transfers) {
    const Route route(transfer);
    if (route.count == 0) continue;
    if (route.is_one_run() && is_pinned(route.is_upload ? transfer.from : ConstView(transfer.to))) {
      cudaStream_t stream = (route.is_upload ? upload_stream_ : download_stream_).get();
      if (auto& slot = busy[route.is_upload ? 0 : 1]; !slot) slot.reset(stream);
      route.send(route.host, 0, route.count, stream);
    } else {
      staged.push_back(route);
    }
  }
  if (!staged.empty()) stage(staged);
  for (auto& stream : busy) {
    if (stream) check(cudaStreamSynchronize(stream.release()), "copying between host and GPU");
  }
}

void Stager::stage(const std::vector<Route>& routes) {
  int64_t bytes = 0;
  for (const Route& route : routes) bytes += route.count * size_of(route.dtype);
  const int threads =
      open_lanes(lesser(max_lanes, threads_for(static_cast<double>(bytes), 2 * smallest_chunk)));
  const int64_t chunk_bytes =
      std::clamp(round_up(bytes / (int64_t{2} * threads), 4096), smallest_chunk, buffer_bytes);

  // Each thread has its own stretch of every route, so that no two fault on the same new page.
  // Taking the routes in turn keeps both directions of the link busy.
  parallel_team(threads, [&](int member) {
    // A pool thread has no GPU of its own to restore, and restoring gpu:0 would start it.
    check(cudaSetDevice(gpu_), "starting the GPU");
    Lane lane(lanes_[member]);
    const int64_t rounds = ceil_div(bytes, threads * chunk_bytes);
    for (int64_t round = 0; round < rounds; ++round) {
      for (const Route& route : routes) {
        const int64_t chunk = chunk_bytes / size_of(route.dtype);
        const int64_t chunks = ceil_div(route.count, chunk);
        const int64_t begin = chunks * member / threads;
        const int64_t share = chunks * (member + 1) / threads - begin;
        for (int64_t i = share * round / rounds; i < share * (round + 1) / rounds; ++i) {
          const int64_t first = (begin + i) * chunk;
          lane.start(route, first, lesser(chunk, route.count - first));
        }
      }
    }
    lane.drain();
  });
}

}  // namespace breakeven::cuda
