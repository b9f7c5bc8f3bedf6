//! Whether the device libraries' code depends on which of two processors it is for.
//!
//! They read the processor's number from one constant, and compare it with others.

use std::collections::HashMap;

use super::module::Module;

pub(crate) const VARIABLE: &str = "__oclc_ISA_version";

/// The value that a module gives the constant.
pub(crate) fn defined_in(module: &Module<'_>) -> Option<i32> {
    let (_, definition) = module.globals.iter().find(|(name, _)| *name == VARIABLE)?;
    let (_, value) = definition.split_once(" constant i32 ")?;
    value.split(',').next()?.parse().ok()
}

/// The bodies of a module's functions that read the constant. `None` if anything else refers to it.
pub(crate) fn readers(module: &Module<'_>) -> Option<Vec<String>> {
    let mut definitions = module.globals.iter().map(|(_, definition)| definition);
    if definitions.any(|definition| definition.contains(VARIABLE)) {
        return None;
    }
    let bodies = module.functions.iter().filter_map(|each| each.body);
    let readers = bodies.filter(|body| body.contains(VARIABLE));
    Some(readers.map(String::from).collect())
}

/// Whether a function is the same for both `versions`, once its comparisons have been folded.
pub(crate) fn is_alike(body: &str, versions: [i32; 2]) -> bool {
    // The values that differ between the two.
    let mut differing = HashMap::new();
    let mut others = Vec::new();
    let mut lines = body.lines();
    while let Some(line) = lines.next() {
        let words: Vec<_> = words(line).collect();
        let values = match words[..] {
            [_, "=", "load", "i32", .., name] if name.get(1..) == Some(VARIABLE) => Some(versions),
            [_, "=", "freeze", "i32", value] => differing.get(value).copied(),
            [_, "=", .., "i32", value, literal] => differing.get(value).and_then(|values| {
                let [a, b] = values.map(|value| fold(&words[2..], value, literal.parse().ok()?));
                Some([a?, b?])
            }),
            ["switch", "i32", value, "label", default, "["] if differing.contains_key(value) => {
                let cases = lines.by_ref().take_while(|line| !line.starts_with("  ]"));
                let cases: Vec<_> = cases.collect();
                let [a, b] = differing[value].map(|value| {
                    let start = format!("    i32 {value}, label ");
                    let case = cases.iter().find_map(|case| case.strip_prefix(&start));
                    case.unwrap_or(default)
                });
                if a != b {
                    return false;
                }
                continue;
            }
            _ => None,
        };
        match values {
            Some([a, b]) if a != b => drop(differing.insert(words[0], [a, b])),
            Some(_) => {}
            None => others.push(line),
        }
    }
    let uses_one = |line: &str| {
        let mut names = line.split([' ', ',', '(', ')', '[', ']']);
        line.contains(VARIABLE) || names.any(|name| differing.contains_key(name))
    };
    !others.into_iter().any(uses_one)
}

/// An instruction's words, without its alignment and metadata.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split([' ', ',']).filter(|word| !word.is_empty());
    words.take_while(|word| *word != "align" && !word.starts_with('!'))
}

/// The result of the `instruction` on two operands. One with a flag could give poison instead.
fn fold(instruction: &[&str], a: i32, b: i32) -> Option<i32> {
    let is_true = match instruction {
        ["add", "i32", ..] => return Some(a.wrapping_add(b)),
        ["and", "i32", ..] => return Some(a & b),
        ["icmp", "eq", ..] => a == b,
        ["icmp", "ne", ..] => a != b,
        ["icmp", "slt", ..] => a < b,
        ["icmp", "sgt", ..] => a > b,
        ["icmp", "ult", ..] => a.cast_unsigned() < b.cast_unsigned(),
        ["icmp", "ugt", ..] => a.cast_unsigned() > b.cast_unsigned(),
        _ => return None,
    };
    Some(is_true.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOAD: &str = "  %1 = load i32, ptr addrspace(4) @__oclc_ISA_version, align 4, !tbaa !4\n";

    #[test]
    fn only_a_test_that_separates_two_versions_tells_them_apart() {
        let range = "  %2 = add i32 %1, -9400\n  %3 = icmp ult i32 %2, 600\n  ret i1 %3\n";
        let frozen =
            "  %2 = freeze i32 %1\n  %3 = icmp eq i32 %2, 9009\n  br i1 %3, label %4, label %5\n";
        let switch =
            "  switch i32 %1, label %2 [\n    i32 9002, label %3\n    i32 9009, label %3\n  ]\n";
        for (rest, alike, unlike) in [
            (range, [9000, 9399], [9399, 9400]),
            (frozen, [9000, 9002], [9000, 9009]),
            (switch, [9002, 9009], [9000, 9002]),
            (switch, [9000, 9012], [9009, 9012]),
        ] {
            let body = [LOAD, rest].concat();
            assert!(is_alike(&body, alike) && !is_alike(&body, unlike), "{rest}");
        }
    }

    #[test]
    fn any_other_use_tells_them_apart() {
        for body in [
            format!("{LOAD}  ret i32 %1\n"),
            format!("{LOAD}  %2 = icmp ult i32 %1, %0\n"),
            format!("{LOAD}  %2 = udiv i32 %1, 100\n"),
            format!("{LOAD}  call void @f(i32 %1)\n"),
            format!("  %0 = phi i32 [ %1, %2 ], [ 0, %3 ]\n{LOAD}"),
            "  call void @f(ptr addrspace(4) @__oclc_ISA_version)\n".to_owned(),
        ] {
            assert!(!is_alike(&body, [9000, 9002]), "{body}");
        }
    }
}
