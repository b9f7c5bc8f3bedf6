#![allow(dead_code, unused_imports)]
use amdgpu_launch::{DeviceData, DevicePtr, Local, bundle, kernel, vector::*};
fn main() {}

kernel!(sapxy(a: f32, x: &[f32], y: &mut [f32]));
//~ sapxy | no kernel `sapxy` | did you mean `saxpy`? | kernel void saxpy(float a, global float* x, global float* y)
kernel!(something_else());
//~ something_else | it has `bare`, `first` | more | #[symbol
kernel! { #[symbol = "saxpy"] a(a: f32, y: &mut [f32]) }
//~ ) | takes 3 arguments, and this declares 2: add `x` | declare it as: a(a: f32, x: &[f32], y: &mut [f32])
kernel! { #[symbol = "saxpy"] b(n: u32, a: f32, x: &[f32], y: &mut [f32]) }
//~ n | takes 3 arguments, and this declares 4: remove `n`
kernel! { #[symbol = "saxpy"] c(a: f64, x: &[i32], y: &[f32]) }
//~ f64 | the device has `float` (`f32`), Rust has `f64` | the kernel is: kernel void saxpy(float a
//~ i32 | wrong type for parameter `x`
//~ &[f32] | parameter `y` of kernel `saxpy` is written to, so it must be `&mut [f32]` | declare it as: c(
kernel! { #[symbol = "saxpy"] d(a: &[f32], x: f32, y: *const f32) }
//~ &[f32] | is a `float`, passed by value; write `f32`
//~ f32 | points to global memory of `float`; write `&[f32]`
//~ *const f32 | must be `*mut f32`
kernel! { #[symbol = "saxpy"] e(a: f32, y: &mut [f32], x: &mut [f32]) }
//~ y | `y` is in the wrong place: kernel `saxpy` has `x` here
//~ x | `x` is in the wrong place
kernel! { #[symbol = "saxpy"] own_names(scale: f32, y: &[f32], out: &mut [f32]) }
type Real = f64;
kernel! { #[symbol = "saxpy"] f(a: Real, x: &[_], y: &mut [u8]) }
//~ Real | the device has `float` (`f32`), Rust has `f64` | declare it as: f(a: f32
//~ _ | `_` is for `void*`
//~ u8 | wrong type for parameter `y`

kernel!(casts_const_away(p: &i32));
//~ &i32 | must be `&mut i32`
kernel!(counts(total: &[i32]));
//~ &[i32] | is written to
kernel!(reduce(data: &mut [Float3], tmp: &mut [f32]));
//~ Float3 | the device has `float4`, Rust has the vector `float3`
//~ &mut [f32] | points to local memory of `float`; write `Local<f32>`
kernel!(blur);
//~ blur | takes an image as its parameter `source`, which is not supported
kernel!(samples(how: u64));
//~ samples | takes a sampler
kernel!(varies(value: i32));
//~ varies | different signatures on `gfx90c` and `gfx1100` | on `gfx1100`: kernel void varies(float value)
kernel!(twice(n: i32));
//~ twice | is in the bundles `kernels` and `other`; choose one with `#[bundle = "kernels"]`
kernel! { #[bundle = "kernel"] g() }
//~ "kernel" | build.rs compiles no bundle `kernel`; it compiles `bare`, `exact`, `kernels`
fn whole() { bundle!("nothing"); }
//~ "nothing" | build.rs compiles no bundle

kernel! { #[symbol = "math::scale<float>"] by_full_name(by: f32, data: &mut f32) }
kernel! { #[symbol = "scale"] by_types(by: i32, data: &mut i32) }
kernel!(scale);
//~ scale | names several kernels | #[symbol = "math::scale<float>"] for kernel void math::scale<float>(float by
kernel!(shift(data: &mut i32));
//~ shift | names several kernels | #[symbol = "::shift"] for | #[symbol = "math::shift"] for
kernel! { #[symbol = "::shift"] in_no_namespace(data: &mut i32) }

kernel! { #[symbol = "bare"] unchecked(n: u32, data: &mut [f32]) where test!(n * n => 4) }
//~ test!(n * n => 4) | cannot be checked for overflow | compute it first

kernel! { #[symbol = "bare"] fits(n: u32, data: &mut [f32]) }
kernel! { #[symbol = "bare"] short(n: u32, m: u32) }
//~ ) | takes 16 bytes of arguments, and these take 8
kernel!(bare);
//~ bare | does not describe its arguments

kernel!(mixed(n: i32, either: [u64; 2]));
kernel! { #[symbol = "mixed"] misplaced(n: i32, either: [u8; 16]) }
//~ ) | argument 2 belongs at offset 8, but the kernel's assembly would get it at 4

macro_rules! data { ($($item:item)*) => { $(#[derive(Clone, Copy, DeviceData)] #[repr(C)] $item)* } }
data! {
    struct Point { x: f32, y: f32 }
    struct Turned { y: f32, x: f32 }
    struct Nested { tag: i8, at: Turned, ids: [i32; 2] }
    struct Long { tag: i8, at: Point, ids: [i32; 3] }
    struct Lacking { tag: i8, at: Point }
    struct More { tag: i8, at: Point, ids: [i32; 2], mass: f32 }
    struct Loose { tag: i8, value: i32 }
    struct Narrow { value: i32 }
    struct Filled { value: i32, _unused: [u8; 12] }
    enum Switch { Off, On }
    enum Dial { Off, On, Half }
}
kernel! { #[symbol = "step"] h(bodies: &mut [Nested]) }
//~ Nested | in `Nested.at`, in `Turned.y`, the device has `x` in this place | declare it as: h(bodies: &mut [Body])
kernel! { #[symbol = "step"] i(bodies: &mut [Long]) }
//~ Long | in `Long.ids`, the device has an array of 2 `int` (`i32`), Rust has an array of 3 `i32`
kernel! { #[symbol = "step"] j(bodies: &mut [Lacking]) }
//~ Lacking | lacks the device's field `ids`
kernel! { #[symbol = "step"] k(bodies: &mut [More]) }
//~ More | in `More.mass`, the device's struct has no such field
kernel!(tight(value: Loose));
//~ Loose | the device has it at offset 1, Rust at 4
kernel!(wide(value: Narrow));
//~ Narrow | takes 16 bytes on the device, and 4 in Rust
kernel! { #[symbol = "wide"] padded_by_hand(value: Filled) }
kernel!(toggle(to: Dial, from: &mut u32));
//~ Dial | has a variant of value 2, and the device's enum has none
#[derive(Clone, Copy, amdgpu_launch::DeviceData)]
#[repr(u32)]
enum Exchanged { On, Off }
kernel! { #[symbol = "toggle"] exchanged(to: Exchanged, from: &mut u32) }
//~ Exchanged | `On` has the value of the device's `OFF`
#[derive(Clone, Copy, amdgpu_launch::DeviceData)]
#[repr(u32)]
enum Shortened { On }
kernel! { #[symbol = "toggle"] shortened(to: Shortened, from: &mut u32) }
//~ Shortened | `On` has the value of the device's `OFF`
kernel! { #[symbol = "toggle"] no_width(to: u32, from: &mut u32) where to != !0, to & !7 == 0 }
//~ !0 | write the literal's type
kernel! { #[symbol = "toggle"] by_path(to: u32, from: &mut u32) where <u32>::pow(to, 2) < 9 }
//~ <u32>::pow | could wrap unchecked
#[derive(Clone, Copy, DeviceData)] #[repr(C)] struct Transposed { cols: u32, rows: u32, flag: u32 }
kernel!(sized(value: Transposed));
//~ Transposed | the device has `cols` at offset 4
#[allow(non_snake_case)]
#[derive(Clone, Copy, DeviceData)] #[repr(C)] struct Recased { N: u32, n: u32 }
kernel! { #[symbol = "cased"] recased(a: u32, b: u32, value: Recased) }
//~ Recased | the device has `n` in this place
kernel!(cased where N < 9);
//~ N | the kernel's `N` is `n` in an inferred signature
mod realigned {
    amdgpu_launch::kernel! { #[repr(align(16))] struct Cased; cased; }
    //~ cased | takes 8 bytes on the device, and 16 in Rust
}
#[allow(non_camel_case_types)]
mod aliased {
    type u32 = u8;
    amdgpu_launch::kernel!(toggle(to: i32, from: &mut u32));
    //~ u32 | mismatched types
}
kernel! { #[symbol = "toggle"] l(to: Switch, from: &mut Switch) }
fn back(gpu: &amdgpu_launch::Device) { _ = unsafe { l(gpu.grid(1), Switch::On, &mut Switch::Off) }; }
//~ Switch::Off | cannot be passed as `&mut Switch`
#[derive(Clone, Copy)]
struct Plain(i32);
kernel! { #[symbol = "wide"] m(value: Plain) }
//~ Plain | `Plain` cannot be sent to a GPU | derive
//~ Plain | `Plain` cannot be sent to a GPU

data! {
    struct View { data: DevicePtr<f64> }
    struct List { head: DevicePtr<Item>, owner: u64 }
    struct Item { value: f32, next: DevicePtr<Item>, list: DevicePtr<List> }
    struct Number { tag: i32, value: f64 }
    struct Flagged { weight: f32, bits: u32 }
    struct Whole { weight: u32, bits: u32 }
}
kernel!(square(value: &mut amdgpu_launch::Half));
//~ amdgpu_launch::Half | the device has `__bf16` (`BFloat16`), Rust has `Half` | square(value: &mut [BFloat16])
kernel!(gather(rows: &mut [DevicePtr<f64>], out: &mut f32));
//~ DevicePtr<f64> | behind a pointer, the device has `float` (`f32`), Rust has `f64` | [DevicePtr<f32>]
kernel! { #[symbol = "gather"] addresses(rows: &mut [u64], out: &mut f32) }
//~ u64 | the device has a pointer (`DevicePtr`) to `float`
kernel!(first(view: &mut [u8], out: &mut f32));
//~ &mut [u8] | is a `struct View`, passed by value; write `View`
kernel! { #[symbol = "first"] wrong_view(view: View, out: &mut f32) }
//~ View | in `View.data`, behind a pointer, the device has `float`
kernel!(sum(list: List, out: &mut i32));
//~ List | in `Item.value`, the device has `int` (`i32`), Rust has `f32`
kernel!(number(tagged: Number, out: &mut f32));
//~ Number | in `Number.value`, Rust has `f64` at offset 0, and no member
kernel!(weigh(flagged: Flagged));
kernel! { #[symbol = "weigh"] weigh_whole(flagged: Whole) }
//~ Whole | the device has `float` (`f32`), Rust has `u32`
kernel!(struct Range);
//~ Range | `Range` is ambiguous in the bundle `overloads`; choose among `Range_

mod generated {
    amdgpu_launch::kernel! { struct Bodies; struct Point; #[symbol = "Tight"] struct Renamed; struct Tigth }
    //~ Bodies | no kernel takes a struct `Bodies`; those that kernels take are `Body`
    //~ Point | struct `Point` is in the bundles `kernels` and `other`
    //~ "Tight" | a struct keeps its name
    //~ Tigth | did you mean `Tight`?
    amdgpu_launch::kernel! { struct Wide; both }
    fn shared(gpu: &amdgpu_launch::Device) { _ = unsafe { both(gpu.grid(1), Wide::default(), Tight::default(), 0) }; }
    amdgpu_launch::kernel!(mod kernels);
    fn image() { let _ = &kernels::blur; }
    //~ blur | takes an image
}

kernel! { #[symbol = "saxpy"] n(a: Option<f32>, x: &[f32] = &[], y: &mut [f32]) }
//~ Option<f32> | `Option` stands for a null pointer
//~ &[f32] | only a value or a `Local` can be derived
kernel! { #[symbol = "saxpy"] #[unsafe(safe)] o(a: f32, x: DevicePtr<f32>, y: &mut [f32]) }
//~ DevicePtr<f32> | a safe function cannot take a raw device pointer
kernel! { #[symbol = "saxpy"] p(a: _, x: &[f32], y: &mut [f32]) }
//~ _ | write this parameter's type
kernel! { #[symbol = "saxpy"] q(a: f32, x: &[f32], y: &mut [f32]) where "x" == 1 }
//~ "x" | a launch condition cannot compute with `&str`
//~ "x" | a launch condition cannot compute
kernel! { #[symbol = "saxpy"] v(a: f32, x: &Vec<f32>, y: &mut amdgpu_launch::Buffer<f32>) }
//~ &Vec<f32> | declare this as a slice
//~ &mut amdgpu_launch::Buffer<f32> | declare this as a slice
kernel! { #[safe] r() }
//~ safe | write `#[unsafe(safe)]`
kernel! { #[symbol(saxpy)] s() }
//~ #[symbol(saxpy)] | expected `#[symbol = "name"]`
kernel! { #[optional] mod t }
//~ optional | this attribute is for a single kernel
kernel!(u() -> f32);
//~ - | a kernel returns nothing
#[forbid(unsafe_code)]
mod no_unsafe {
    amdgpu_launch::kernel! { #[unsafe(safe)] counts(total: &mut i32) }
    //~ unsafe | usage of an `unsafe` block
    fn embedded() { amdgpu_launch::bundle!("overloads"); }
}
fn forge() { let mut bundle = bundle!("kernels"); bundle.bytes = &&&[0u8][..]; }
//~ bytes | is private
fn mint() { amdgpu_launch::EmbeddedBundle::from_build("k", "p", 0, const { &&[].as_slice() }); }
//~ amdgpu_launch::EmbeddedBundle::from_build("k", "p", 0, const { &&[].as_slice() }) | call to unsafe function
fn call(gpu: &amdgpu_launch::Device) { _ = own_names(gpu.grid(1), 1.0, &[1.0], &mut [1.0]); }
//~ own_names(gpu.grid(1), 1.0, &[1.0], &mut [1.0]) | call to unsafe function

#[derive(Clone, Copy, DeviceData)] struct NoRepr(u8, u32);
//~ NoRepr | add `#[repr(C)]`
#[derive(Clone, Copy, DeviceData)] enum NoSize { A }
//~ NoSize | add `#[repr(u32)]`
#[derive(Clone, Copy, DeviceData)] #[repr(u8)] enum Tagged { A(u8) }
//~ (u8) | a C enum has no fields
#[derive(Clone, Copy, DeviceData)] #[repr(C)] union Either { a: u8, b: u32 }
//~ union | a union may hold uninitialised bytes
#[derive(Clone, Copy, DeviceData)] #[repr(C)] struct Flag { on: bool }
fn read(flags: amdgpu_launch::Buffer<Flag>) { _ = flags.to_vec(); }
//~ to_vec | `bool` cannot be read back from a GPU
