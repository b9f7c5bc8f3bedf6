//! This crate's own headers, in `include/`: the corrections to HIP's, and CUDA's in terms of HIP's.

use std::collections::BTreeSet;
use std::path::Path;

use crate::cache::{Key, Store, hex};
use crate::config::Language;
use crate::error::Result;
use crate::sys::files::{self, utf8};
use crate::toolchain::Toolchain;

/// Each file of `include/`, with its text. The crate's build script lists them.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// CUDA's headers that have nothing beyond another.
const ALIASES: [(&str, &str); 3] = [
    (
        "cuda_runtime.h",
        "cuda.h cuda_profiler_api.h cuda_runtime_api.h builtin_types.h device_atomic_functions.h device_functions.h \
         device_launch_parameters.h device_types.h driver_types.h host_defines.h math_functions.h \
         sm_61_intrinsics.h vector_functions.h vector_types.h",
    ),
    ("cuda_fp16.h", "cuda_fp16.hpp"),
    ("cooperative_groups/reduce.h", "cooperative_groups/scan.h"),
];

/// The parts of `cuda::std` that the C++ library's own can stand for.
const STANDARD: &str =
    "array cassert cfloat climits cmath cstddef cstdint tuple type_traits utility";

/// The starts of the vector types' names.
const LANES: &str = "char uchar short ushort int uint long ulong longlong ulonglong float double";

/// A header of macros that give HIP's names their CUDA spellings.
struct Renaming {
    header: &'static str,
    /// HIP's headers that have the names.
    from: &'static str,
    /// The start of a name in HIP, and in CUDA.
    prefixes: &'static [(&'static str, &'static str)],
}

const RENAMINGS: [Renaming; 3] = [
    Renaming {
        header: "renamed_runtime.h",
        from: "hip_runtime_api.h driver_types.h library_types.h surface_types.h texture_types.h",
        prefixes: &[
            ("hip", "cuda"),
            ("hipDeviceAttribute", "cudaDevAttr"),
            ("HIP_R_", "CUDA_R_"),
        ],
    },
    Renaming {
        header: "renamed_fp8.h",
        from: "amd_detail/amd_hip_fp8.h",
        prefixes: &[("__hip_", "__nv_"), ("__HIP_", "__NV_")],
    },
    Renaming {
        header: "renamed_constants.h",
        from: "amd_detail/amd_hip_math_constants.h",
        prefixes: &[("HIP_", "CUDART_")],
    },
];

/// The folder to which the headers were written.
#[derive(Default)]
pub(crate) struct Headers(String);

impl Headers {
    /// Writes the headers that `languages` need under `parent`, unless they are there.
    pub fn write(
        toolchain: &Toolchain,
        languages: &[Language],
        parent: &Path,
        store: &Store,
    ) -> Result<Self> {
        if !languages.iter().any(|language| language.is_hip()) {
            return Ok(Self::default());
        }
        let hip = match languages.contains(&Language::Cuda) {
            true => Some(toolchain.hip_headers()?.dir().join("hip")),
            false => None,
        };
        let mut key = Key::new("headers");
        if let Ok(headers) = toolchain.hip_headers() {
            key = key.with(files::stamp(&headers.dir().join("hip/hip_runtime_api.h")));
        }
        let folder = parent.join(&hex(key.finish())[..16]);
        let write = |name: &str, text: &dyn Fn() -> String| match folder.join(name) {
            path if path.is_file() => Ok(()),
            path => files::write(path, text()),
        };
        for &(name, text) in FILES {
            write(name, &|| text.to_owned())?;
        }
        if let Some(hip) = hip {
            for (header, aliases) in ALIASES {
                for alias in aliases.split(' ') {
                    write(&format!("cuda/{alias}"), &|| {
                        format!("#include <{header}>\n")
                    })?;
                }
            }
            for name in STANDARD.split(' ') {
                let text = || {
                    format!("#include <{name}>\nnamespace cuda::std {{ using namespace ::std; }}\n")
                };
                write(&format!("cuda/cuda/std/{name}"), &text)?;
            }
            write("cuda/amdgpu/hide_names.h", &|| {
                for_each_hidden(|name| format!("#define {name} __hip_{name}\n"))
            })?;
            write("cuda/amdgpu/unhide_names.h", &|| {
                for_each_hidden(|name| format!("#undef {name}\n"))
            })?;
            for renaming in &RENAMINGS {
                write(&format!("cuda/amdgpu/{}", renaming.header), &|| {
                    renaming.cached_text(&hip, store)
                })?;
            }
        }
        Ok(Self(utf8(&folder)?.to_owned()))
    }

    pub fn folder(&self) -> &str {
        &self.0
    }

    /// The header that comes before every source.
    pub fn prelude(&self) -> String {
        format!("{}/hip/amdgpu/prelude.h", self.0)
    }

    /// The arguments that find every header of HIP or CUDA. They go before the user's, so that
    /// the corrections come before any folder that has HIP's headers.
    pub fn flags(&self, toolchain: &Toolchain, language: Language) -> Vec<String> {
        let mut flags = vec![format!("-I{}/hip", self.0)];
        if language == Language::Cuda {
            flags.extend(["-isystem".to_owned(), format!("{}/cuda", self.0)]);
        }
        flags.extend_from_slice(toolchain.hip_header_flags());
        flags
    }
}

/// A line for each of HIP's names of which CUDA has its own version: the vector types, the
/// functions that make them, and the atomics.
fn for_each_hidden(line: impl Fn(&str) -> String) -> String {
    let mut text = String::new();
    for lane in LANES.split(' ') {
        for count in 1..=4 {
            text += &line(&format!("{lane}{count}"));
            text += &line(&format!("make_{lane}{count}"));
        }
    }
    for operation in "Add Sub Exch Min Max CAS And Or Xor".split(' ') {
        text += &line(&format!("atomic{operation}"));
        text += &line(&format!("atomic{operation}_system"));
    }
    text
}

impl Renaming {
    fn cached_text(&self, hip: &Path, store: &Store) -> String {
        // An older release lacks some of the files, and so has none of their names.
        let read = |file| files::read(hip.join(file)).unwrap_or_default();
        let sources: Vec<_> = self.from.split(' ').map(read).collect();
        let key = Key::new("renaming").with(self.header);
        let key = sources.iter().fold(key, Key::with).finish();
        if let Some(Ok(text)) = store.get(&key).map(String::from_utf8) {
            return text;
        }
        let text = self.text(&sources);
        store.put(&key, text.as_bytes());
        text
    }

    fn text(&self, sources: &[Vec<u8>]) -> String {
        let mut lines = BTreeSet::new();
        for bytes in sources {
            let text = String::from_utf8_lossy(bytes);
            for name in text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
                for (prefix, renamed) in self.prefixes {
                    if let Some(rest) = name.strip_prefix(prefix)
                        && (prefix.ends_with('_') || rest.starts_with(char::is_uppercase))
                    {
                        lines.insert(format!("#define {renamed}{rest} {name}\n"));
                    }
                }
            }
        }
        lines.into_iter().collect()
    }
}
