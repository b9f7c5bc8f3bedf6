//! The C library functions through which ROCm, and programs that look for a GPU, reach the driver.
//!
//! `open` and `ioctl` are variadic, which stable Rust cannot define. On the 64-bit Linux ABIs
//! their third argument arrives in the same register either way.

use std::env;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use test_support::rocm::variable;

use crate::config::GPUS;
use crate::kfd::{self, KFD};
use crate::{abi, fatal, topology};

/// The place of a system's file in the folder that a test has given for them, if it has.
fn under_root(path: &Path) -> Option<PathBuf> {
    let is_moved = |start: &&str| path.starts_with(start);
    ["/opt", "/dev/dxg", "/usr/lib/wsl"]
        .into_iter()
        .find(is_moved)?;
    Some(Path::new(&env::var_os(variable::ROOT)?).join(path.strip_prefix("/").ok()?))
}

/// Where a program that asks after a file looks. A machine with no GPU shows no driver, and nor does
/// one whose root has WSL2's device, though its runtime reaches the GPU.
fn redirect_status(path: &Path) -> Option<PathBuf> {
    let is_wsl = || under_root("/dev/dxg".as_ref()).is_some_and(|device| device.exists());
    if path == Path::new("/dev/kfd") && (GPUS.is_empty() || is_wsl()) {
        return Some("/dev/null/kfd".into());
    }
    redirect_file(path).or_else(|| redirect_library(path))
}

/// The device file that stands in for `path`, or the topology file.
fn redirect_file(path: &Path) -> Option<PathBuf> {
    let is_render_node = |name: &str| {
        let mut names = GPUS.iter().map(|gpu| gpu.render_minor().to_string());
        names.any(|minor| minor == name)
    };
    if let Some(moved) = under_root(path) {
        return Some(moved);
    }
    let text = path.to_str()?;
    let render_minor = text.strip_prefix("/dev/dri/renderD");
    if text == "/dev/kfd" || render_minor.is_some_and(is_render_node) {
        return Some(KFD.memory.device_path());
    }
    let inside = ["/sys/devices/virtual/kfd/kfd", "/sys/class/kfd/kfd"]
        .into_iter()
        .find_map(|root| path.strip_prefix(root).ok())?;
    Some(topology::ROOT.join(inside))
}

/// Picks the release of ROCm. `LD_LIBRARY_PATH` would also force conda's LLVM, curl and OpenSSL
/// on every compiler that the command starts.
fn redirect_library(name: &Path) -> Option<PathBuf> {
    let file = name.file_name()?;
    let (stem, _) = file.to_str()?.split_once(".so")?;
    // The chosen release takes the place of the machine's own.
    let is_chosen = name == file || name.starts_with("/opt") || name.starts_with("/usr");
    let is_runtime = ["libamdhip64", "libhsa-runtime64", "libhiprtc"].contains(&stem);
    let chosen = || Some(Path::new(&env::var_os(variable::LIBRARIES)?).join(file));
    under_root(name).or_else(|| chosen().filter(|_| is_chosen && is_runtime))
}

/// # Safety
/// `path` is null or a C string.
unsafe fn redirected(path: *const c_char, rule: fn(&Path) -> Option<PathBuf>) -> Option<CString> {
    if path.is_null() {
        return None;
    }
    // SAFETY: the caller's promise.
    let path = OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes());
    CString::new(rule(path.as_ref())?.into_os_string().into_vec()).ok()
}

/// Calls the C library's own function of this name. Use it inside `unsafe`.
macro_rules! call_next {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty) => {{
        static NEXT: OnceLock<unsafe extern "C" fn($($type),*) -> $result> = OnceLock::new();
        let next = NEXT.get_or_init(|| {
            let name = concat!(stringify!($name), "\0");
            let symbol = libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast());
            std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($type),*) -> $result>>(symbol)
                .unwrap_or_else(|| fatal(concat!("the C library lacks ", stringify!($name))))
        });
        next($($argument),*)
    }};
}

/// Defines functions that differ from the C library's only in where their path leads.
macro_rules! redirect {
    ($($rule:ident($path:ident) in $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the caller keeps the contract of the function that this one replaces.
            unsafe {
                let replacement = redirected($path, $rule);
                let $path = replacement.as_deref().map_or($path, CStr::as_ptr);
                call_next!($name($($argument: $type),*) -> $result)
            }
        }
    )*};
}

redirect! {
    redirect_file(path) in open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int;
    redirect_file(path) in open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int;
    redirect_file(path) in fopen(path: *const c_char, mode: *const c_char) -> *mut c_void;
    redirect_file(path) in opendir(path: *const c_char) -> *mut c_void;
    redirect_status(path) in readlink(path: *const c_char, out: *mut c_char, len: usize) -> isize;
    redirect_status(path) in statx(
        folder: c_int, path: *const c_char, flags: c_int, mask: c_uint, out: *mut c_void
    ) -> c_int;
    redirect_library(name) in dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let [number, kind, ..] = request.to_le_bytes();
    // SAFETY: the caller keeps the contract of `ioctl`: `argument` is what `request` takes.
    unsafe {
        if kind != abi::IOCTL_TYPE || !KFD.memory.is_device(fd) {
            return call_next!(ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int);
        }
        match kfd::ioctl(number, argument) {
            Ok(()) => 0,
            Err(errno) => {
                *libc::__errno_location() = errno;
                -1
            }
        }
    }
}
