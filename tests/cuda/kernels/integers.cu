#define BOTH(name) __v##name##2(a, b), __v##name##4(a, b)
#define BOTH_OF_ONE(name) __v##name##2(a), __v##name##4(a)

extern "C" __global__ void packed(const unsigned (*in)[3], unsigned (*out)[32]) {
  auto [a, b, c] = in[threadIdx.x];
  unsigned results[] = {
      BOTH(add),    BOTH(sub),    BOTH(addss),    BOTH(subss),    BOTH(addus), BOTH(subus),
      BOTH(cmpne),  BOTH(cmplts), BOTH(setgeu),   BOTH(maxs),     BOTH(minu),  BOTH(absdiffs),
      BOTH(avgu),   BOTH(sadu),   BOTH_OF_ONE(absss), BOTH_OF_ONE(neg)};
  memcpy(out[threadIdx.x], results, sizeof results);
}

extern "C" __global__ void words(const unsigned (*in)[3], long long (*out)[11]) {
  auto [a, b, c] = in[threadIdx.x];
  int x = a, y = b, z = c;
  long long *o = out[threadIdx.x];
  o[0] = __dp4a(x, y, z);
  o[1] = __dp4a(a, b, c);
  o[2] = __dp2a_lo(x, y, z);
  o[3] = __dp2a_hi(a, b, c);
  o[4] = __dp4a(make_char4(a, a >> 8, a >> 16, a >> 24), make_char4(1, 1, 1, -1), 0);
  o[5] = __byte_perm(a, b, c);
  o[6] = __popc(a) - __popc(b);
  o[7] = __umul24(a, b);
  o[8] = min(x, b);
  o[9] = max((long long)x << 8, 5ull) >> 4;
  o[10] = __ldcg(&in[threadIdx.x][0]);
}
