//! Functions of ROCm's library that are right only for a wider type.
//!
//! Every language and vector width takes each from one function. Linking prefers the module's own
//! definition of that, which works in the wider type.

use std::collections::BTreeSet;

use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

/// A type in IR, and at the end of the library's names.
type Float = [&'static str; 2];

const HALF: Float = ["half", "f16"];
const FLOAT: Float = ["float", "f32"];
const DOUBLE: Float = ["double", "f64"];

/// Each function's name, number of parameters and two types, and the first LLVM whose library is known
/// to be right.
const FAULTY: [(&str, usize, Float, Float, u32); 6] = [
    // These overflow on their way to a tiny result, or lose its sign.
    ("tgamma", 1, FLOAT, DOUBLE, u32::MAX),
    ("tgamma", 1, HALF, DOUBLE, u32::MAX),
    // It gives NaN for every finite number.
    ("sin", 1, HALF, FLOAT, 19),
    // These exceed OpenCL's bound of 2 units in the last place.
    ("tan", 1, HALF, FLOAT, u32::MAX),
    ("atan2", 2, HALF, FLOAT, u32::MAX),
    ("atan2pi", 2, HALF, FLOAT, u32::MAX),
];

/// `library` is the LLVM that built the library, if that is known.
pub(super) fn correct<'a>(module: &Module<'a>, library: Option<u32>, edits: &mut Edits<'a>) {
    let mut declared = BTreeSet::new();
    for (name, count, [narrow, suffix], [wide, wide_suffix], fixed_in) in FAULTY {
        let own = format!("__ocml_{name}_{suffix}");
        let for_pairs = format!("__ocml_{name}_2{suffix}");
        let leads_there = |function: &&Function<'_>| {
            let is_built_in = function.identifier() == name && function.prefix.contains(narrow);
            function.body.is_none()
                && (is_built_in || function.name == own || function.name == for_pairs)
        };
        let is_faulty = library.is_none_or(|version| version < fixed_in);
        let Some(caller) = module
            .functions
            .iter()
            .find(leads_there)
            .filter(|_| is_faulty)
        else {
            continue;
        };
        let place = match module.by_name.get(&*own).map(|at| &module.functions[*at]) {
            Some(own) if own.body.is_some() => continue,
            Some(declaration) => declaration.line,
            None => &caller.line[..0],
        };
        let list = |item: &dyn Fn(usize) -> String| Vec::from_iter((0..count).map(item)).join(", ");
        let params = list(&|index| format!("{narrow} %x{index}"));
        let args = list(&|index| format!("{wide} %wide{index}"));
        let callee = format!("__ocml_{name}_{wide_suffix}");
        // In OpenCL nothing calls it until the library is linked, and only a `weak` function lasts so long.
        let mut definition = format!(
            "define weak_odr hidden {narrow} @{own}({params}) alwaysinline norecurse nounwind {{\n"
        );
        for index in 0..count {
            definition += &format!("  %wide{index} = fpext {narrow} %x{index} to {wide}\n");
        }
        definition += &format!(
            "  %exact = call {wide} @{callee}({args})
  %narrow = fptrunc {wide} %exact to {narrow}
  ret {narrow} %narrow
}}
"
        );
        if !module.by_name.contains_key(&*callee) && declared.insert(callee.clone()) {
            definition += &format!("declare {wide} @{callee}({})\n", list(&|_| wide.to_owned()));
        }
        edits.replace(place, definition);
    }
}
