//! Turns the module that a scan read into one that can be compiled.

use super::edits::Edits;
use super::module::{Function, Module, elements};

/// The module flags that come with debug information.
const DEBUG_FLAGS: [&str; 3] = [
    "!\"Debug Info Version\"",
    "!\"Dwarf Version\"",
    "!\"debug-info-assignment-tracking\"",
];

/// `text` with the same order whether or not its headers were precompiled, and with no debug
/// information once LLVM has read it. LLVM drops all of that from a module that states no version.
pub(crate) fn for_compiling(text: &str, module: &Module<'_>) -> Option<String> {
    let mut edits = Edits::new(text);
    let (start, list) = module.flags.split_once(" = ")?;
    let mut flags = elements(list);
    flags.retain(|flag| {
        let node = module.node(flag).unwrap_or_default();
        !DEBUG_FLAGS.iter().any(|name| node.contains(name))
    });
    edits.replace(module.flags, format!("{start} = !{{{}}}", flags.join(", ")));
    order_weak_functions(module, &mut edits);
    edits.finish()
}

/// `text` with an attribute taken from every function.
pub(crate) fn without_attribute(
    text: &str,
    module: &Module<'_>,
    attribute: &str,
) -> Option<String> {
    let mut edits = Edits::new(text);
    for group in module.attributes.values() {
        edits.replace(group, group.replace(attribute, ""));
    }
    edits.finish()
}

/// The headers define a few weak functions in every file, and those of a precompiled header come in
/// the order of its tables. Their line numbers give the order that they have without one.
fn order_weak_functions<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    let defined = module.functions.iter().filter(|each| each.body.is_some());
    let leading = defined.take_while(|each| each.prefix.starts_with("define weak "));
    let places: Vec<_> = leading.collect();
    let mut ordered = places.clone();
    ordered.sort_by_key(|function| (line_number(module, function), function.name));
    for (place, function) in places.into_iter().zip(ordered) {
        edits.replace(place.line, function.line.to_owned());
        if let (Some(old), Some(new)) = (place.body, function.body) {
            edits.replace(old, new.to_owned());
        }
    }
}

fn line_number(module: &Module<'_>, function: &Function<'_>) -> Option<u32> {
    let (_, rest) = function.suffix.split_once(" !dbg ")?;
    let (_, line) = module
        .node(rest.split(' ').next()?)?
        .split_once(", line: ")?;
    line.split([',', ')']).next()?.parse().ok()
}
