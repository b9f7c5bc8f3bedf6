// HIP's groups, with the faults of the coalesced ones corrected: tiles that lose a wave's upper 32
// lanes, a size of 0 as a `thread_group`, and parts that do not know their place in the whole.
#pragma once
#pragma clang system_header

#include_next <hip/amd_detail/amd_hip_cooperative_groups.h>

#include <amdgpu/preferred.h>
#include <hip/hip_version.h>

#if HIP_VERSION_MAJOR < 7
namespace __amdgpu {

// Deriving is the way to the protected members.
struct lanes : cooperative_groups::coalesced_group {
  __AMDGPU_INLINE explicit lanes(lane_mask mask, unsigned part = 0, unsigned parts = 1) : coalesced_group(mask) {
    _size = size();
    place(&coalesced_info.tiled_info, part, parts);
  }

  static __AMDGPU_INLINE lane_mask of(const thread_group &group) { return (group.*&lanes::coalesced_info).member_mask; }

  static __AMDGPU_INLINE lanes split(lane_mask whole, bool side) {
    lane_mask set = __ballot(side) & whole, own = side ? set : whole ^ set;
    return own == whole ? lanes(own) : lanes(own, side, 2);
  }

  // The oldest releases do not number the parts.
  static __AMDGPU_INLINE void place(void *, unsigned, unsigned) {}
  template <class Info, class = decltype(Info::meta_group_rank)>
  static __AMDGPU_INLINE void place(Info *info, unsigned part, unsigned parts) {
    info->meta_group_rank = part, info->meta_group_size = parts;
  }
};

} // namespace __amdgpu

namespace cooperative_groups {

__AMDGPU_PREFERRED coalesced_group coalesced_threads() { return __amdgpu::lanes(__ballot(true)); }
__AMDGPU_PREFERRED thread_group this_thread() { return __amdgpu::lanes(lane_mask(1) << __lane_id()); }

__AMDGPU_PREFERRED coalesced_group tiled_partition(const coalesced_group &parent, unsigned size) {
  if (__popc(size) != 1) return __amdgpu::lanes(0);
  unsigned part = parent.thread_rank() / size, rank = 0;
  lane_mask tile = 0;
  for (lane_mask rest = __amdgpu::lanes::of(parent); rest; rest &= rest - 1) {
    if (rank++ / size == part) tile |= rest & -rest;
  }
  return __amdgpu::lanes(tile, part, (rank + size - 1) / size);
}

__AMDGPU_PREFERRED thread_group tiled_partition(const thread_group &parent, unsigned size) {
  switch (parent.cg_type()) {
  case internal::cg_coalesced_group: return tiled_partition(static_cast<const coalesced_group &>(parent), size);
  case internal::cg_tiled_group: return tiled_partition(static_cast<const tiled_group &>(parent), size);
  default: return tiled_partition(static_cast<const thread_block &>(parent), size);
  }
}

__AMDGPU_PREFERRED coalesced_group binary_partition(const coalesced_group &parent, bool side) {
  return __amdgpu::lanes::split(__amdgpu::lanes::of(parent), side);
}

template <unsigned Size, class Parent>
__AMDGPU_PREFERRED coalesced_group binary_partition(const thread_block_tile<Size, Parent> &, bool side) {
  return __amdgpu::lanes::split(~0ull >> (64 - Size) << (__lane_id() & -Size), side);
}

} // namespace cooperative_groups
#endif
