// Groups within a block. HIP's own would make tiles and masks of whole waves.
#pragma once

#include <cuda_runtime.h>

extern "C" __device__ void __ockl_grid_sync();

namespace cooperative_groups {

// Some threads of one warp, or a whole block.
class thread_group {
public:
  // No lanes stand for the block.
  __AMDGPU_INLINE explicit thread_group(unsigned lanes) : lanes(lanes) {}

  __AMDGPU_INLINE void sync() const { lanes ? __syncwarp() : __syncthreads(); }
  __AMDGPU_INLINE unsigned num_threads() const { return lanes ? __popc(lanes) : block_size(); }
  __AMDGPU_INLINE unsigned size() const { return num_threads(); }
  __AMDGPU_INLINE unsigned thread_rank() const {
    return lanes ? __popc(lanes & ((1u << __amdgpu::lane()) - 1)) : block_rank();
  }

protected:
  static __AMDGPU_INLINE unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
  static __AMDGPU_INLINE unsigned block_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  static __AMDGPU_INLINE unsigned tile_lanes(unsigned size) {
    return 0xffffffff >> (32 - size) << (__amdgpu::lane() & -size);
  }

  unsigned lanes;

  friend __device__ thread_group tiled_partition(const thread_group &, unsigned);
};

struct thread_block : thread_group {
  __AMDGPU_INLINE thread_block() : thread_group(0) {}

  static __AMDGPU_INLINE void sync() { __syncthreads(); }
  static __AMDGPU_INLINE unsigned num_threads() { return block_size(); }
  static __AMDGPU_INLINE unsigned size() { return block_size(); }
  static __AMDGPU_INLINE unsigned thread_rank() { return block_rank(); }
  static __AMDGPU_INLINE dim3 group_index() { return blockIdx; }
  static __AMDGPU_INLINE dim3 thread_index() { return threadIdx; }
  static __AMDGPU_INLINE dim3 dim_threads() { return blockDim; }
  static __AMDGPU_INLINE dim3 group_dim() { return blockDim; }
};

// A launch refuses a kernel that calls `sync` on this, and says so.
struct grid_group {
  static __AMDGPU_INLINE void sync() { __ockl_grid_sync(); }
  static __AMDGPU_INLINE bool is_valid() { return false; }
  static __AMDGPU_INLINE dim3 dim_blocks() { return gridDim; }
  static __AMDGPU_INLINE dim3 group_dim() { return gridDim; }
  static __AMDGPU_INLINE dim3 block_index() { return blockIdx; }
  static __AMDGPU_INLINE unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static __AMDGPU_INLINE unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static __AMDGPU_INLINE unsigned long long size() { return num_threads(); }
  static __AMDGPU_INLINE unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static __AMDGPU_INLINE unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
};

// Any threads of one warp. Its masks have a bit for each rank.
class coalesced_group : public thread_group {
  unsigned part, parts;

public:
  __AMDGPU_INLINE explicit coalesced_group(unsigned lanes, unsigned part = 0, unsigned parts = 1)
      : thread_group(lanes), part(part), parts(parts) {}

  __AMDGPU_INLINE unsigned meta_group_size() const { return parts; }
  __AMDGPU_INLINE unsigned meta_group_rank() const { return part; }
  __AMDGPU_INLINE int any(int vote) const { return __any_sync(lanes, vote); }
  __AMDGPU_INLINE int all(int vote) const { return __all_sync(lanes, vote); }
  __AMDGPU_INLINE unsigned ballot(int vote) const { return ranks_of(__ballot(vote)); }
  template <class T> __AMDGPU_INLINE unsigned match_any(T value) const {
    return ranks_of(__match_any_sync(lanes, value));
  }
  template <class T> __AMDGPU_INLINE unsigned match_all(T value, int &all) const {
    return ranks_of(__match_all_sync(lanes, value, &all));
  }
  template <class T> __AMDGPU_INLINE T shfl(T value, unsigned rank) const {
    unsigned rest = lanes;
    for (rank %= size(); rank; rank--) rest &= rest - 1;
    return __shfl(value, __builtin_ctz(rest));
  }
  template <class T> __AMDGPU_INLINE T shfl_up(T value, unsigned by) const {
    return shfl(value, thread_rank() - (by <= thread_rank() ? by : 0));
  }
  template <class T> __AMDGPU_INLINE T shfl_down(T value, unsigned by) const {
    return shfl(value, thread_rank() + (by < size() - thread_rank() ? by : 0));
  }

private:
  __AMDGPU_INLINE unsigned ranks_of(unsigned mask) const {
    unsigned ranks = 0, rank = 0;
    for (unsigned rest = lanes; rest; rest &= rest - 1) ranks |= unsigned((mask & rest & -rest) != 0) << rank++;
    return ranks;
  }

  template <class Label> friend __device__ coalesced_group labeled_partition(const coalesced_group &, Label);
  friend __device__ coalesced_group binary_partition(const coalesced_group &, bool);
};

template <unsigned Size, class Parent = void> class thread_block_tile;

template <unsigned Size> class thread_block_tile<Size, void> : public coalesced_group {
  static_assert(Size <= 32 && Size && !(Size & (Size - 1)), "a tile has 1, 2, 4, 8, 16 or 32 threads");

public:
  __AMDGPU_INLINE thread_block_tile(unsigned rank_in_parent, unsigned parent_size)
      : coalesced_group(tile_lanes(Size), rank_in_parent / Size, (parent_size + Size - 1) / Size) {}

  static __AMDGPU_INLINE void sync() { __syncwarp(); }
  static constexpr __device__ unsigned num_threads() { return Size; }
  static constexpr __device__ unsigned size() { return Size; }
  static __AMDGPU_INLINE unsigned thread_rank() { return __amdgpu::lane() % Size; }
  __AMDGPU_INLINE unsigned ballot(int vote) const { return __ballot_sync(lanes, vote) >> __builtin_ctz(lanes); }
  template <class T> __AMDGPU_INLINE T shfl(T value, unsigned rank) const { return __shfl(value, rank, Size); }
  template <class T> __AMDGPU_INLINE T shfl_up(T value, unsigned by) const { return __shfl_up(value, by, Size); }
  template <class T> __AMDGPU_INLINE T shfl_down(T value, unsigned by) const { return __shfl_down(value, by, Size); }
  template <class T> __AMDGPU_INLINE T shfl_xor(T value, unsigned by) const { return __shfl_xor(value, by, Size); }
};

template <unsigned Size, class Parent> class thread_block_tile : public thread_block_tile<Size> {
  using thread_block_tile<Size>::thread_block_tile;
};

__AMDGPU_INLINE thread_block this_thread_block() { return {}; }
__AMDGPU_INLINE grid_group this_grid() { return {}; }
__AMDGPU_INLINE coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
__AMDGPU_INLINE thread_block_tile<1> this_thread() { return {0, 1}; }

template <unsigned Size, class Parent>
__AMDGPU_INLINE thread_block_tile<Size, Parent> tiled_partition(const Parent &parent) {
  static_assert(!std::is_same_v<Parent, coalesced_group>, "a tile's parent is a block or a tile");
  return {parent.thread_rank(), parent.size()};
}

__AMDGPU_INLINE thread_group tiled_partition(const thread_group &parent, unsigned size) {
  if (!parent.lanes) return thread_group(thread_group::tile_lanes(size));
  return thread_group(__match_any_sync(parent.lanes, parent.thread_rank() / size));
}

// The parts are numbered in the order of their first threads.
template <class Label> __AMDGPU_INLINE coalesced_group labeled_partition(const coalesced_group &parent, Label label) {
  unsigned lanes = __match_any_sync(parent.lanes, label), first = lanes & -lanes;
  unsigned firsts = __ballot_sync(parent.lanes, first == 1u << __amdgpu::lane());
  return coalesced_group(lanes, __popc(firsts & (first - 1)), __popc(firsts));
}

__AMDGPU_INLINE coalesced_group binary_partition(const coalesced_group &parent, bool label) {
  unsigned set = __ballot_sync(parent.lanes, label), unset = __ballot_sync(parent.lanes, !label);
  return set && unset ? coalesced_group(label ? set : unset, label, 2) : coalesced_group(set | unset);
}

__AMDGPU_INLINE coalesced_group tiled_partition(const coalesced_group &parent, unsigned size) {
  return labeled_partition(parent, parent.thread_rank() / size);
}

template <class Group> __AMDGPU_INLINE void sync(const Group &group) { group.sync(); }
template <class Group> __AMDGPU_INLINE auto thread_rank(const Group &group) { return group.thread_rank(); }
template <class Group> __AMDGPU_INLINE auto group_size(const Group &group) { return group.size(); }

} // namespace cooperative_groups
