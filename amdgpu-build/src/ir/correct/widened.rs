//! `tgamma` of a `float`, which in ROCm's library overflows on its way to a tiny result.
//!
//! Every language and vector width takes it from one function. Linking prefers the module's own
//! definition of that, which works in `double`.

use crate::ir::edits::Edits;
use crate::ir::module::Module;

const NAME: &str = "__ocml_tgamma_f32";
const WIDE: &str = "__ocml_tgamma_f64";

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    let mut declared = module.functions.iter().filter(|each| each.body.is_none());
    let caller = declared.find(|function| {
        function.name == NAME || (function.identifier() == "tgamma" && function.name.ends_with('f'))
    });
    let Some(caller) = caller else {
        return;
    };
    let place = match module.by_name.get(NAME).map(|at| &module.functions[*at]) {
        Some(own) if own.body.is_some() => return,
        Some(declaration) => declaration.line,
        None => &caller.line[..0],
    };
    // In OpenCL nothing calls it until the library is linked, and only a `weak` function lasts so long.
    let mut definition = format!(
        "define weak_odr hidden float @{NAME}(float %x) alwaysinline norecurse nounwind {{
  %wide = fpext float %x to double
  %gamma = call double @{WIDE}(double %wide)
  %narrow = fptrunc double %gamma to float
  ret float %narrow
}}
"
    );
    if !module.by_name.contains_key(WIDE) {
        definition += &format!("declare double @{WIDE}(double)\n");
    }
    edits.replace(place, definition);
}
