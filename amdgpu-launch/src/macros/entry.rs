//! The macros that users call.

/// Declares kernels that `build.rs` compiled, as functions that launch them.
///
/// Each signature is checked against the kernel's on every target, and the bundle is embedded in
/// the program once.
///
/// ```text
/// kernel!(saxpy(a: f32, x: &[f32], y: &mut [f32]));
///
/// kernel! {
///     /// A C++ kernel under a Rust name.
///     #[symbol = "math::scale<float>"]
///     pub scale(factor: f32, data: &mut [f32]);
///
///     /// A safe function: `n` is derived, and the conditions are checked at each launch.
///     // SAFETY: work-item i writes data[i] only if i < n.
///     #[unsafe(safe)]
///     pub clear(n: u32 = data.len(), data: &mut [u32]) where grid.len() >= data.len();
///
///     /// One generic function for `axpy<float>` and `axpy<double>`, or `axpy_f32` and `axpy_f64`.
///     pub axpy<T: Float>(a: T, x: &[T], y: &mut [T]);
///     pub trait Float in [f32, f64];
///
///     /// `block` is an argument, which picks the instance at run time.
///     pub sum<T: Float, let block: u32 in [64, 256]>(x: &[T], total: &mut T);
///
///     pub reduce;           // the signature is inferred
///     pub struct Particle;  // the device's struct, in Rust
///     pub mod kernels;      // every kernel and struct of the bundle `kernels`
/// }
/// ```
///
/// | The kernel has | Declare | Pass |
/// |---|---|---|
/// | `float`, `uint`, `half`, `float4` | `f32`, `u32`, [`Half`](crate::Half), [`Float4`](crate::vector::Float4) | the value |
/// | `__bf16`, `__hip_fp8_e4m3` | [`BFloat16`](crate::BFloat16), [`Fp8E4M3`](crate::Fp8E4M3) | the value |
/// | a struct or an enum | a type with [`#[derive(DeviceData)]`](crate::DeviceData) | the value |
/// | a pointer that it only reads | `&[T]` or `&T` | a buffer, a range of one, or host data |
/// | a pointer that it writes | `&mut [T]` or `&mut T` | the same, borrowed mutably |
/// | a pointer that may be null | `Option` of one of those | `None`, or `Some` of the same |
/// | `void*` | `&[_]` or `&mut [_]`, or any `T` | the same |
/// | `local T*` | [`Local<T>`](crate::Local) | `Local::new(len)` |
/// | any global pointer | [`DevicePtr<T>`](crate::DevicePtr), `*const T` or `*mut T` | a device address |
///
/// | Attribute | Meaning |
/// |---|---|
/// | `#[symbol = "…"]` | the kernel's name, where the function's differs; `"cast_{S}_{D}"` for generic ones |
/// | `#[bundle = "…"]` | the bundle, where several have that name |
/// | `#[optional]` | if no target has the kernel, fail at launch and not at compile time |
/// | `#[unsafe(safe)]` | your promise that the `where` conditions make every launch sound |
///
/// A safe function refuses a grid whose offset, work-group, dynamic LDS or stack is not the default,
/// unless a condition reads that setting, as with `grid.workgroup_size()`.
///
/// # Safety
///
/// The generated functions are `unsafe` unless marked. A matching signature does not prove that
/// the kernel stays inside its arguments on the grid that you give it: the caller must know that.
#[macro_export]
macro_rules! kernel {
    ($($declarations:tt)*) => {
        $crate::__private::expand_kernels! { [$crate] $($declarations)* }
    };
}

/// The embedded bundle that `build.rs` compiled under this name, for `Device::module`.
///
/// It shares its bytes with the `kernel!` declarations that use it.
///
/// ```text
/// let module = gpu.module(bundle!("kernels"))?;
/// println!("running the code for {}", module.target());
/// ```
#[macro_export]
macro_rules! bundle {
    ($name:literal) => {
        $crate::__private::expand_bundle!([$crate] $name)
    };
}
