//! Mistakes in piglit's own tests. Each is repaired, and the run says so.

use std::path::Path;

use crate::launch::{Argument, Launch};
use crate::values::{Expected, Number, leaves, stride};

/// Kernels that leave the buffers that their tests declare, by the start of the file's name.
/// A GPU lets them, because its allocations are whole pages.
const OVERRUNS: [(&str, &str); 9] = [
    ("bswap.cl", "v_bswap_v2u16"),
    ("clz-optimizations.cl", "v_clz_u16"),
    ("clz-optimizations.cl", "v_firstbit_u16"),
    ("constant-load.cl", "constant_load_global_store_1"),
    ("pyrit-wpa-psk.cl", "opencl_pmk_kernel"),
    ("vload-", "vload3_local_offset"),
    ("vload-", "vload3_private_offset"),
    ("vload_half-", "vload_half3_local_offset"),
    ("vload_half-", "vload_half3_private_offset"),
];

/// A change to the text of some files.
struct Edit {
    files: &'static [&'static str],
    reason: &'static str,
    replacements: &'static [(&'static str, &'static str)],
}

const EDITS: [Edit; 3] = [
    Edit {
        files: &[
            "builtin-float-fract-1.0.generated.cl",
            "builtin-float-frexp-1.0.generated.cl",
            "builtin-float-modf-1.0.generated.cl",
            "builtin-float-remquo-1.0.generated.cl",
            "builtin-float-sincos-1.0.generated.cl",
        ],
        reason: "all work-items write one local variable, so each gets a group of its own here",
        replacements: &[("_local_float\n", "_local_float\nlocal_size: 1 0 0\n")],
    },
    Edit {
        files: &["fdiv-modifiers-f32.cl", "fdiv-modifiers-f64.cl"],
        reason: "it expects NaN for 4 / 0, which piglit lets any value match; infinity is required here",
        replacements: &[("-2.0  nan  0.0", "-2.0  inf  0.0")],
    },
    Edit {
        files: &["call-clobbers-amdgcn.cl"],
        reason: "it expects a call to preserve v32 and s40, which LLVM gave up; v40 and s48 are used instead",
        replacements: &[
            ("s40", "s48"),
            ("v32", "v40"),
            (
                r#""v31","#,
                r#""v31","v32","v33","v34","v35","v36","v37","v38","v39","#,
            ),
        ],
    },
];

/// The repaired text of the file at `path` and the reason, if it has a known mistake.
pub fn edit(path: &Path, text: &str) -> Option<(String, &'static str)> {
    let edit = EDITS.iter().find(|edit| {
        edit.files.iter().any(|file| path.ends_with(file))
            && edit.replacements.iter().all(|(old, _)| text.contains(old))
    })?;
    let replacements = edit.replacements.iter();
    let repaired = replacements.fold(text.to_owned(), |text, (old, new)| text.replace(old, new));
    Some((repaired, edit.reason))
}

/// `launch` with buffers of a whole page, if its kernel is known to need them.
pub fn padded(path: &Path, launch: &Launch) -> Option<Launch> {
    let (name, mut known) = (path.file_name()?.to_str()?, OVERRUNS.iter());
    known.find(|(file, kernel)| name.starts_with(file) && launch.kernel == *kernel)?;
    let mut launch = launch.clone();
    for argument in &mut launch.arguments {
        if let Argument::Buffer(bytes) = argument {
            bytes.resize(bytes.len().next_multiple_of(4096), 0);
        }
    }
    Some(launch)
}

/// `expected` as piglit reads it: where a NaN or an infinity is wanted, any number passes. Several
/// of its tests want them wrongly, as for `fmod(3, inf)`.
pub fn lenient(expected: &Expected, buffers: &[Vec<u8>]) -> Expected {
    let mut lenient = expected.clone();
    let (leaves, stride) = (leaves(&expected.element), stride(&expected.element));
    let found = buffers[expected.argument].chunks_exact(stride);
    for (wanted, found) in lenient.bytes.chunks_exact_mut(stride).zip(found) {
        for leaf in &leaves {
            let wanted = &mut wanted[leaf.offset..];
            let found = Number::read(leaf.scalar, &found[leaf.offset..]);
            if matches!(Number::read(leaf.scalar, wanted), Number::Float(x) if !x.is_finite())
                && matches!(found, Number::Float(x) if !x.is_nan())
            {
                found.write(leaf.scalar, wanted);
            }
        }
    }
    lenient
}
