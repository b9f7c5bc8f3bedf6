//! The strings that OpenCL's `printf` would store with no NUL.
//!
//! LLVM copies a `%s` argument to the buffer in whole words, and ends it only if the last has room.
//! AMD's OpenCL runtime looks for the NUL, and so reads the next argument as text. Its later
//! releases also take an empty string for a null pointer, of two words. So a string whose length is
//! a multiple of 4 gets one more character, and a precision that leaves it out.

use std::collections::HashMap;

use super::body::{Call, is_pointer};
use super::edits::Edits;
use super::module::{Module, split_list, split_name, unescape_bytes};

const WORD: usize = 4;
const CONVERSIONS: &[u8] = b"cdieEfFgGaAosuxXp";

/// Whether a call may print a string.
pub(crate) fn any(module: &Module<'_>) -> bool {
    let has_pointer = |call: Call<'_>| call.args.iter().skip(1).any(|arg| is_pointer(arg));
    module.by_name.contains_key("printf") && calls(module).any(has_pointer)
}

/// The module with a NUL stored for each string, given the module that LLVM is about to lower.
pub(crate) fn terminate(text: &str) -> Option<String> {
    let module = Module::parse(text);
    let globals = HashMap::from_iter(module.globals.iter().copied());
    let mut edits = Edits::new(text);
    let mut added = String::new();
    let mut replace = |operand, bytes: &[u8]| {
        let name = format!("@__amdgpu_printed.{}", added.len());
        let escaped = String::from_iter(bytes.iter().map(|byte| format!("\\{byte:02X}")));
        added += &format!(
            "{name} = private unnamed_addr addrspace(4) constant [{} x i8] c\"{escaped}\\00\"\n",
            bytes.len() + 1
        );
        edits.replace(operand, format!("ptr addrspace(4) {name}"));
    };
    for call in calls(&module) {
        let [first, args @ ..] = &call.args[..] else {
            continue;
        };
        let Some(format) = string_at(first, &globals) else {
            continue;
        };
        let mut rest = &format[..];
        let mut changed = Vec::new();
        for arg in args {
            let Some((text, conversion)) = take_conversion(&mut rest) else {
                break;
            };
            changed.extend(text);
            if let Some(string) = string_at(arg, &globals)
                && string.len().is_multiple_of(WORD)
                && let Some(limited) = limited(conversion, string.len())
            {
                changed.extend(limited.bytes());
                replace(arg, &[&string[..], b" "].concat());
            } else {
                changed.extend(conversion);
            }
        }
        changed.extend(rest);
        if changed != format {
            replace(first, &changed);
        }
    }
    Some(edits.finish()? + &added)
}

fn calls<'a>(module: &Module<'a>) -> impl Iterator<Item = Call<'a>> {
    let functions = module.functions.iter();
    let instructions = functions.flat_map(|function| function.instructions());
    let calls = instructions.filter_map(|instruction| instruction.call());
    calls.filter(|call| call.callee == "printf")
}

/// The text at a constant address in a constant array of characters, without its NUL.
fn string_at(operand: &str, globals: &HashMap<&str, &str>) -> Option<Vec<u8>> {
    let operand = operand.strip_prefix("ptr addrspace(4) ")?;
    let (before, name) = operand.split_once('@')?;
    let mut offset = 0;
    if let Some(at) = before
        .find('(')
        .filter(|_| before.contains("getelementptr"))
    {
        let index = match split_list(&operand[at + 1..]).0[..] {
            ["i8", base, index] if !base.contains("getelementptr") => index,
            [array, base, "i64 0", index]
                if array.ends_with(" x i8]") && !base.contains("getelementptr") =>
            {
                index
            }
            _ => return None,
        };
        offset = index.split_once(' ')?.1.parse().ok()?;
    } else if !matches!(before, "" | "noundef ") {
        return None;
    }
    let (_, definition) = globals.get(split_name(name).0)?.split_once(" constant [")?;
    let (_, text) = definition
        .split_once(" x i8]")
        .filter(|(len, _)| !len.contains(' '))?;
    if text.starts_with(" zeroinitializer") {
        return Some(Vec::new());
    }
    let bytes = unescape_bytes(text.strip_prefix(" c\"")?.split_once('"')?.0);
    Some(bytes.get(offset..)?.split(|&byte| byte == 0).next()?.into())
}

/// Takes the text before the next conversion, and that conversion.
fn take_conversion<'a>(rest: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let mut start = 0;
    loop {
        match rest.get(start..)? {
            [b'%', b'%', ..] => start += 2,
            [b'%', ..] => break,
            _ => start += 1,
        }
    }
    let is_last = |byte| CONVERSIONS.contains(byte);
    let end = start + rest[start..].iter().position(is_last)?;
    Some(rest.split_off(..=end)?.split_at(start))
}

/// A `%s` conversion that prints no more than `len` characters. `None` for any other.
fn limited(conversion: &[u8], len: usize) -> Option<String> {
    let field = str::from_utf8(conversion).ok()?.strip_suffix('s')?;
    let (start, precision) = match field.split_once('.') {
        Some((start, "")) => (start, 0),
        Some((start, precision)) => (start, precision.parse().ok()?),
        None => (field, len),
    };
    let is_plain = |byte: u8| byte.is_ascii_digit() || b"-+ #".contains(&byte);
    let is_known = start.bytes().skip(1).all(is_plain);
    is_known.then(|| format!("{start}.{}s", precision.min(len)))
}
