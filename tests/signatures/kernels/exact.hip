#include <hip/hip_runtime.h>

namespace taken { struct Params { int a; }; }
namespace pointed { struct Params { float a, b; }; }

struct Empty {};
struct alignas(16) Aligned {};

extern "C" {
struct Context { pointed::Params *params; };
__global__ void take_params(taken::Params params, Context context, int *out) { *out = params.a; }

// A bfloat16 is the upper half of a float.
__global__ void square(__bf16 *value) {
    float wide = __builtin_bit_cast(float, (unsigned)*(unsigned short *)value << 16);
    *(unsigned short *)value = __builtin_bit_cast(unsigned, wide * wide) >> 16;
}

__global__ void gather(float **rows, float *out) { *out = rows[0][1] + rows[1][0]; }

struct View { float *data; };
__global__ void first(View view, float *out) { *out = view.data[0]; }

struct Item;
struct List { Item *head; void *owner; };
struct Item { int value; Item *next; List *list; };
__global__ void sum(List list, int *out) {
    for (Item *item = list.head; item; item = item->next) *out += item->value;
}

struct Tagged { int tag; union { float number; float *numbers; Item *item; List *list; } as; };
__global__ void number(Tagged tagged, float *out) { *out = tagged.as.number; }

struct Value { float x; };
struct Holder { Value *value; };
struct Both { Holder *a, *b; };
__global__ void two_holders(Both both) {}

struct Link10 { int value; };
struct Link9 { Link10 *next; };
struct Link8 { Link9 *next; };
struct Link7 { Link8 *next; };
struct Link6 { Link7 *next; };
struct Link5 { Link6 *next; };
struct Link4 { Link5 *next; };
struct Link3 { Link4 *next; };
struct Link2 { Link3 *next; };
struct Link1 { Link2 *next; };
struct Link0 { Link1 *next; };
__global__ void ten_links(Link0 link, int *out) { *out = link.next ? 1 : 2; }

struct Compact { [[no_unique_address]] Empty policy; char a; int b; };
struct Tail { int a; char b; Tail(); };
struct Reused { [[no_unique_address]] Tail tail; char c; };
struct Base : Aligned { int value; };
struct Derived : Base { int value; };
__global__ void shared_bytes(const Compact *compact, const Reused *reused, const Derived *derived,
                             int *out) {
    *out = 10000 * derived->Base::value + 1000 * derived->value;
    *out += 100 * compact[1].a + 10 * compact[1].b + reused[1].c;
}

enum Switch : bool { Off, On };
struct Optional { decltype(nullptr) none; int a; Switch b; long c; };
struct Three { char bytes[3]; };
__global__ void unstated_sizes(const Optional *optional, const _Atomic(Three) *three, int *out) {
    *out = 100 * optional[1].a + 10 * optional[1].b + *(const char *)&three[1];
}

#pragma pack(push, 4)
struct PackedToFour { char a; double b; };
#pragma pack(pop)
struct OnePacked { int a; char b; int c __attribute__((packed)); };
struct __attribute__((packed)) OneAligned { char a; short b; alignas(8) int c; };
struct __attribute__((packed)) WhollyPacked { char a; int b; char c; };
struct __attribute__((aligned(2))) UnderAsked { double a; };
struct WithNull { decltype(nullptr) none; int a; };
struct WithAtomic { _Atomic(Three) three; };
struct WithMember { int Value::*member; };
struct Virtual : virtual Value { int a; };
__global__ void packed_alignments(long *out, const PackedToFour *a, const OnePacked *b, const OneAligned *c,
                                  const WhollyPacked *d, const UnderAsked *e, const WithNull *f,
                                  const WithAtomic *g, const WithMember *h, const _Atomic(Three) *i) {
#define ALIGN(p) *out++ = alignof(__typeof__(*p))
    ALIGN(a), ALIGN(b), ALIGN(c), ALIGN(d), ALIGN(e), ALIGN(f), ALIGN(g), ALIGN(h), ALIGN(i);
}
__global__ void virtual_base(const Virtual *object, int *out) { *out = object->a; }

__global__ void high_half(__int128 wide, long *out) { *out = wide >> 64; }

__global__ void odd_names(int grid, int launch_grid, int __launch, int KERNEL, int kernel, int gen,
                          int self, int Self, int type, int left, int None, int _, int *out) {
    *out = grid + launch_grid + __launch + KERNEL + kernel + gen + self + Self + type + left + None + _;
}
}
