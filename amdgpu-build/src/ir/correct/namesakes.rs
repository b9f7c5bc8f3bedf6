//! A program's own functions that have the name of one of OpenCL's, such as `mad`.
//!
//! The optimiser goes by the name alone, in any language, and puts the built-in's meaning in the
//! function's place. It leaves one alone that is `nobuiltin`.

use super::calls;
use super::powers::{HEEDS_ATTRIBUTE, hide_arguments};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

pub(super) fn correct<'a>(
    module: &Module<'a>,
    version: u32,
    in_library: &dyn Fn(&str) -> bool,
    edits: &mut Edits<'a>,
) {
    let select = |function: &Function<'_>| is_namesake(function, in_library).then_some(());
    if version < HEEDS_ATTRIBUTE {
        return calls::correct_each(module, edits, select, hide_arguments);
    }
    for function in module
        .functions
        .iter()
        .filter(|each| select(each).is_some())
    {
        if let Some(group) = function.suffix.find(" #") {
            edits.replace(&function.suffix[group..group], " nobuiltin".to_owned());
        }
    }
}

fn is_namesake(function: &Function<'_>, in_library: &dyn Fn(&str) -> bool) -> bool {
    let name = function.identifier();
    let gives = |ty| function.prefix.contains(ty);
    function.body.is_some()
        && name != function.name
        && (gives("float") || gives("double") || gives("half"))
        && in_library(&format!("_Z{}{name}", name.len()))
}
