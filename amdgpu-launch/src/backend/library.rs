//! Finding a runtime's shared library, and what both runtimes need to be called.

use std::ffi::{CStr, CString, c_void};
use std::path::PathBuf;

use libloading::Library;

use super::exit;
use crate::env;
use crate::error::{Result, bail, error};

/// Declares constants under their names in the C headers.
macro_rules! constants {
    ($($name:ident: $ty:ty = $value:expr;)*) => { $(pub const $name: $ty = $value;)* };
}

/// Declares `Functions`, a table of C functions that must all be found.
macro_rules! functions {
    ($(fn $name:ident($($param:ident: $ty:ty),* $(,)?) -> $result:ty;)*) => {
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($param: $ty),*) -> $result,)*
        }

        impl Functions {
            /// # Safety
            /// `find` gives addresses of the runtime's functions, which stay loaded.
            pub unsafe fn find(
                find: impl Fn(&str) -> crate::error::Result<*const c_void>,
            ) -> crate::error::Result<Self> {
                Ok(Self {$(
                    // SAFETY: the declaration is that of the runtime's header.
                    $name: unsafe { super::super::library::function(find(stringify!($name))?) },
                )*})
            }
        }
    };
}

/// # Safety
/// `address` is that of a function of the pointer type `F`.
pub(super) unsafe fn function<F: Copy>(address: *const c_void) -> F {
    const { assert!(size_of::<F>() == size_of::<*const c_void>()) };
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&address) }
}

/// A runtime's library. It is never unloaded, because its threads never end.
pub(super) struct RuntimeLibrary {
    library: &'static Library,
    pub name: String,
}

impl RuntimeLibrary {
    fn keep(library: Library, name: String) -> Self {
        exit::watch();
        Self {
            library: Box::leak(Box::new(library)),
            name,
        }
    }

    /// The first of `names` that the process has loaded already.
    pub fn in_process(names: &[&str]) -> Option<Self> {
        let loaded = |&name: &&str| Some(Self::keep(already_loaded(name)?, name.to_owned()));
        names.iter().find_map(loaded)
    }

    /// Opens the first of `names` that loads, unless the process already has one.
    pub fn open(names: &[&str]) -> Result<Self> {
        // A second version beside the one that rocBLAS is linked to could share nothing with it.
        if let Some(library) = Self::in_process(names) {
            return Ok(library);
        }
        let chosen = env::os("ROCM_PATH")
            .map(|root| PathBuf::from(root).join(if cfg!(windows) { "bin" } else { "lib" }));
        let usual = cfg!(unix).then(|| PathBuf::from("/opt/rocm/lib"));
        let mut tried = String::new();
        for folder in chosen.into_iter().chain([PathBuf::new()]).chain(usual) {
            for path in names.iter().map(|name| folder.join(name)) {
                // SAFETY: ROCm's libraries have ordinary initialisers.
                match unsafe { Library::new(path.as_os_str()) } {
                    Ok(library) => return Ok(Self::keep(library, path.display().to_string())),
                    Err(failure) => {
                        let source = std::error::Error::source(&failure);
                        let cause = source.unwrap_or(&failure).to_string();
                        let path = path.display().to_string();
                        let cause = cause.trim_start_matches(&path).trim_start_matches(": ");
                        tried += &format!("\n    {path}: {cause}");
                    }
                }
            }
        }
        bail!(NoDevice, "no library could be loaded{tried}")
    }

    pub fn find(&self, symbol: &str) -> Result<*const c_void> {
        address_of(self.library, symbol).ok_or_else(|| {
            error!(
                NoDevice,
                "{} has no function {symbol}; install ROCm 5.2 or later", self.name
            )
        })
    }
}

fn address_of(library: &Library, symbol: &str) -> Option<*const c_void> {
    // SAFETY: the symbol is only read as an address.
    unsafe { library.get::<*const c_void>(symbol) }
        .ok()
        .map(|address| *address)
}

#[cfg(target_os = "linux")]
fn already_loaded(name: &str) -> Option<Library> {
    use libloading::os::unix;
    const RTLD_NOLOAD: std::ffi::c_int = 4;
    // SAFETY: no initialiser runs.
    unsafe { unix::Library::open(Some(name), unix::RTLD_LAZY | RTLD_NOLOAD) }
        .ok()
        .map(Library::from)
}

#[cfg(windows)]
fn already_loaded(name: &str) -> Option<Library> {
    libloading::os::windows::Library::open_already_loaded(name)
        .ok()
        .map(Library::from)
}

#[cfg(not(any(target_os = "linux", windows)))]
fn already_loaded(_name: &str) -> Option<Library> {
    None
}

/// An ELF file at an address that the runtimes' parsers accept. They keep pointers into it.
pub(super) struct AlignedElf(Vec<u64>);

impl AlignedElf {
    pub fn new(bytes: &[u8]) -> Self {
        let mut words = vec![0u64; bytes.len().div_ceil(8)];
        // SAFETY: the words cover at least that many bytes.
        unsafe {
            bytes
                .as_ptr()
                .copy_to_nonoverlapping(words.as_mut_ptr().cast(), bytes.len())
        };
        Self(words)
    }

    pub fn as_ptr(&self) -> *const c_void {
        self.0.as_ptr().cast()
    }
}

pub(super) fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| error!(InvalidObject, "the name {name:?} has a NUL byte in it"))
}

/// The text before the first NUL.
pub(super) fn text_of(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes);
    String::from_utf8_lossy(text).trim().to_owned()
}
