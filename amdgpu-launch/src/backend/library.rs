//! Loading a runtime's shared library, and what both runtimes need to be called.

use std::ffi::{CStr, CString, c_void};
use std::path::Path;
use std::sync::OnceLock;

use libloading::Library;

use super::exit;
use super::search::{self, Candidate};
use crate::error::{Result, error, list};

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

struct Missing {
    report: String,
    /// Whether some file is there, and does not load.
    is_broken: bool,
}

/// What this machine has of HIP and ROCr.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Installation {
    /// A library of either loads.
    Loads,
    /// Some are there, and none loads.
    Broken,
    /// There is none.
    Absent,
}

impl Installation {
    /// Loads a library to find out, and starts no runtime. ROCr is tried first, as it is far smaller.
    pub fn find() -> Self {
        static FOUND: OnceLock<Installation> = OnceLock::new();
        *FOUND.get_or_init(|| {
            let mut found = Self::Absent;
            for names in [search::HSA, search::HIP] {
                match RuntimeLibrary::search(names) {
                    Ok(_) => return Self::Loads,
                    Err(missing) if missing.is_broken => found = Self::Broken,
                    Err(_) => {}
                }
            }
            found
        })
    }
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

    /// Opens the best of `names` that loads, unless the process already has one.
    pub fn open(names: &[&str]) -> Result<Self> {
        Self::search(names).map_err(|missing| error!(NoDevice, "{}", missing.report))
    }

    fn search(names: &[&str]) -> Result<Self, Missing> {
        // A second version beside the one that rocBLAS is linked to could share nothing with it.
        if let Some(library) = Self::in_process(names) {
            return Ok(library);
        }
        let mut broken = String::new();
        let mut places = Vec::new();
        for Candidate { path, is_installed } in search::candidates(names) {
            let failure = match load(&path) {
                Ok(library) => return Ok(Self::keep(library, path.display().to_string())),
                Err(failure) => failure,
            };
            let source = std::error::Error::source(&failure);
            let cause = source.unwrap_or(&failure).to_string();
            let shown = path.display().to_string();
            let cause = cause.trim_start_matches(&shown).trim_start_matches(": ");
            if is_installed {
                broken += &format!("\n    {shown} does not load: {cause}");
            }
            let folder = path
                .parent()
                .filter(|folder| !folder.as_os_str().is_empty());
            let place = folder.map_or("the loader's path".into(), |folder| {
                folder.display().to_string()
            });
            if !places.contains(&place) {
                places.push(place);
            }
        }
        Err(Missing {
            report: format!(
                "no usable {} in {}{broken}",
                names.join(" or "),
                list(places)
            ),
            is_broken: !broken.is_empty(),
        })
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

fn load(path: &Path) -> Result<Library, libloading::Error> {
    // HIP 7 imports a library that is beside it, where Windows looks only if it is told to.
    #[cfg(windows)]
    if path.is_absolute() {
        // That flag is undefined for a path with forward slashes.
        let path = path.to_string_lossy().replace('/', "\\");
        use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library as Dll};
        // SAFETY: ROCm's libraries have ordinary initialisers.
        return unsafe { Dll::load_with_flags(&*path, LOAD_WITH_ALTERED_SEARCH_PATH) }
            .map(Library::from);
    }
    // SAFETY: ROCm's libraries have ordinary initialisers.
    unsafe { Library::new(path.as_os_str()) }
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
