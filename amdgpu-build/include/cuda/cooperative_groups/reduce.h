// Reductions and scans over a tile or a coalesced group.
#pragma once

#include <cooperative_groups.h>

namespace cooperative_groups {

#define __AMDGPU_FUNCTOR(name, result) \
  template <class T> struct name { __AMDGPU_INLINE T operator()(T a, T b) const { return result; } };

__AMDGPU_FUNCTOR(plus, a + b)
__AMDGPU_FUNCTOR(less, b < a ? b : a)
__AMDGPU_FUNCTOR(greater, a < b ? b : a)
__AMDGPU_FUNCTOR(bit_and, a & b)
__AMDGPU_FUNCTOR(bit_or, a | b)
__AMDGPU_FUNCTOR(bit_xor, a ^ b)

template <class Group, class T, class Op = plus<T>>
__AMDGPU_INLINE auto inclusive_scan(const Group &group, T value, Op op = {}) {
  decltype(op(value, value)) total = value;
  for (unsigned by = 1; by < group.size(); by *= 2) {
    auto earlier = group.shfl_up(total, by);
    if (by <= group.thread_rank()) total = op(earlier, total);
  }
  return total;
}

template <class Group, class T, class Op = plus<T>>
__AMDGPU_INLINE auto exclusive_scan(const Group &group, T value, Op op = {}) {
  auto earlier = group.shfl_up(inclusive_scan(group, value, op), 1);
  return group.thread_rank() ? earlier : decltype(earlier){};
}

template <class Group, class T, class Op> __AMDGPU_INLINE auto reduce(const Group &group, T value, Op op) {
  return group.shfl(inclusive_scan(group, value, op), group.size() - 1);
}

} // namespace cooperative_groups
