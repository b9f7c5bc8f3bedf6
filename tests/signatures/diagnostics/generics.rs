#![allow(dead_code, unused_imports)]
use amdgpu_launch::{BFloat16, Device, DeviceData, Half, kernel};
fn main() {}

kernel! {
    trait Float in [f32, Half, BFloat16];
    scale<T: Float>(by: T, from: &[T], to: &mut [T], bias: &[f32]);
}
fn outsider(gpu: &Device) { _ = unsafe { scale(gpu.grid(1), 1.0f64, &[1.0], &mut [1.0], &[]) }; }
//~ 1.0f64 | no kernel is declared for `f64` | the members of `Float` are `f32`, `Half` and `BFloat16`
fn mixed(gpu: &Device) { _ = unsafe { scale(gpu.grid(1), Half(0), &[BFloat16(0)], &mut [Half(0)], &[]) }; }
//~ [BFloat16(0)] | cannot be passed as `&[Half]`

kernel! { #[symbol = "scale"] a<T in [f32, f64]> }
//~ "scale" | no kernel for `T = f64` | lacks `scale<double>` and `scale_f64` | `scale_bf16`, `scale_f16` and `scale_f32`
kernel! { cast<S in [f32], D in [Half, BFloat16]> }
//~ cast | no kernel for `S = f32` and `D = BFloat16` | #[optional]
kernel! { add_up<T in [f32], const N: u32 in [2, 3]> }
//~ add_up | no kernel for `T = f32` and `N = 3` | `math::add_up<float, 2U>`
kernel! { #[symbol = "scale"] b<T in [f32, Half]>(by: f32, from: &[T], to: &mut [T], bias: &[f32]) }
//~ f32 | parameter `by` of kernel `scale_f16` | the device has `half` (`Half`), Rust has `f32`
kernel! { #[symbol = "scale"] c<T in [f32, Half]>(by: T, from: &[T], to: &mut [T], bias: &[T]) }
//~ T | parameter `bias` of kernel `scale_f16` | Rust has `Half` | the kernel is: kernel void scale_f16(half by
kernel! { #[symbol = "scale"] d<T in [f32, Half]>(by: T, from: &[T], to: &[T], bias: &[f32]) }
//~ &[T] | is written to, so it must be `&mut [T]`
kernel! { #[symbol = "swap"] e<T in [BFloat16 => "f16"]>(pair: &mut [T; 2]) }
//~ [T; 2] | the device has `half2`, Rust has an array of 2 `BFloat16`
kernel! { swap<T in [f32, Half]> }
//~ swap | parameter `pair` differs among these kernels | write the parameters out
kernel! { twice<T in [i64]> }
//~ twice | `twice<long>` and `twice<long long>` all fit `T = i64` | `i64 => "word"`
kernel! { #[symbol = "twice"] chosen<T in [i64 => "long long"]> }
kernel! { #[optional] #[unsafe(safe)] unbuilt<T in [f32], let n: u32 in [1]>(x: &[T]) }
macro_rules! declare { ($($t:ty),*) => { kernel!(#[symbol = "add_up"] by_macro<T in [$($t),*], const N: u8 in [2]>); } }
declare!(f32, amdgpu_launch::Half);
trait Summed { type Total: DeviceData; }
impl Summed for Half { type Total = f32; }
kernel! { #[symbol = "add_up"] summed<T: Summed in [Half], const N: u8 in [2]>(x: &[T], total: &mut <T as Summed>::Total) }
mod typo { amdgpu_launch::kernel! { scale<let kind: u8 in [FLOAT => "f32"]> } }
//~ FLOAT | cannot find value `FLOAT`

type Real = f32;
kernel! { #[symbol = "scale"] f<T in [f32, Real => "f32"]>(by: T, from: &[T], to: &mut [T], bias: &[f32]) }
//~ T | two members of `T` are one type on the device
kernel! { #[symbol = "scale"] g<T: Float> }
//~ T | `T` has no members
kernel! { #[symbol = "scale_{U}"] h<T in [f32]> }
//~ "scale_{U}" | `{U}` is no parameter; there are `{T}`
kernel! { #[symbol = "cast_{S}_f32"] i<S in [f32], D in [f32]> }
//~ "cast_{S}_f32" | put `{D}` where theirs differ
kernel! { j<const N: u32>() }
//~ > | list the members here
kernel! { k<let n: u32 in [1, 1]>() }
//~ 1 | `1` is listed twice
kernel! { l<let n: u32 in [1 + 1]>() }
//~ 1 + 1 | a member is a literal
kernel! { m<T in []>() }
//~ [] | list at least one member

kernel! { #[unsafe(safe)] #[symbol = "scale_f32"] promised }
fn unpromised(gpu: &Device, mut x: amdgpu_launch::Buffer<f32>, y: amdgpu_launch::Buffer<u8>) {
    _ = promised(gpu.grid(1), 1.0, &[1.0], &mut [1.0], amdgpu_launch::Null);
    //~ amdgpu_launch::Null | only an unsafe launch takes `Null`
    let both = x.in_place();
    _ = promised(gpu.grid(1), 1.0, both, &mut [1.0], &[1.0]);
    //~ both | cannot be passed as `&[f32]`
    _ = gpu.fill::<f32>(both, 1.0);
    //~ both | cannot be passed as `&mut [f32]`
    fn send(_: impl Send) {}
    send(both);
    //~ both | cannot be shared between threads
    _ = y.cast::<bool>();
    //~ bool | `bool` cannot be read back
    _ = gpu.upload(&[true]).unwrap().cast_mut::<u8>();
    //~ cast_mut | `bool` cannot be read back
}
