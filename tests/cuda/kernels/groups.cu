#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

namespace cg = cooperative_groups;

template <class Group> __device__ void describe(const Group &group, int x, unsigned *out) {
  out[0] = group.size();
  out[1] = group.thread_rank();
  out[2] = group.ballot(x & 1);
  out[3] = group.shfl(x, group.size() - 1);
  out[4] = group.shfl_down(x, 1);
  out[5] = cg::reduce(group, x, cg::greater<int>());
  out[6] = cg::inclusive_scan(group, x);
  out[7] = cg::exclusive_scan(group, x);
}

__device__ unsigned rank_in_any(cg::thread_group group) {
  group.sync();
  return group.size() * 1000 + group.thread_rank();
}

extern "C" __global__ void groups_of_threads(const int *in, unsigned (*out)[5][8]) {
  cg::thread_block block = cg::this_thread_block();
  unsigned i = cg::this_grid().thread_rank();
  int x = in[i];
  cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
  auto eight = cg::tiled_partition<8>(warp);
  describe(warp, x, out[i][0]);
  describe(eight, x, out[i][1]);
  if (x % 3) describe(cg::coalesced_threads(), x, out[i][2]);
  describe(cg::labeled_partition(warp, x % 4), x, out[i][3]);
  unsigned *ranks = out[i][4];
  ranks[0] = rank_in_any(block);
  ranks[1] = rank_in_any(cg::tiled_partition(block, 4));
  ranks[2] = warp.meta_group_rank();
  ranks[3] = warp.meta_group_size();
  ranks[4] = eight.meta_group_rank();
  ranks[5] = block.group_index().x;
  ranks[6] = block.thread_index().y;
  ranks[7] = cg::this_grid().size();
}

extern "C" __global__ void places_of_parts(unsigned (*out)[4][2]) {
  auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  unsigned i = threadIdx.x, (*next)[2] = out[i];
  for (auto part : {cg::binary_partition(tile, i % 2 == 0), cg::binary_partition(tile, true),
                    cg::labeled_partition(tile, 7 - i % 16 / 3), cg::tiled_partition(cg::coalesced_threads(), 4)}) {
    (*next)[0] = part.meta_group_rank();
    (*next++)[1] = part.meta_group_size();
  }
}
