//! An `extern __shared__` array, which follows the other variables with only its element's alignment.
//!
//! Programs declare it as `char` and cast it to any type, since nvcc aligns it to 16 bytes.

use crate::ir::edits::Edits;
use crate::ir::module::Module;

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    for (_, definition) in &module.globals {
        if definition.starts_with("external ")
            && definition.contains(" addrspace(3) global [0 x ")
            && let Some((_, rest)) = definition.split_once(", align ")
            && let Some(align @ ("1" | "2" | "4" | "8")) = rest.split(',').next()
        {
            edits.replace(align, "16".to_owned());
        }
    }
}
