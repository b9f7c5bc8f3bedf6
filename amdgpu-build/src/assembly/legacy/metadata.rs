//! The three metadata blocks of code object v2.
//!
//! They are nominally YAML, but real files mix flow and block style and leave out commas in ways
//! that only LLVM's old reader forgave. So this reads them as a stream of keys and list items.

use std::collections::BTreeMap;

/// Opening directives. Each block closes with the same name after `.end_`.
const BLOCKS: [&str; 3] = [
    ".amd_amdgpu_hsa_metadata",
    ".amdgpu_code_object_metadata",
    ".amdgpu_runtime_metadata",
];

/// Argument kinds, in the order of the numbers that `.amdgpu_runtime_metadata` gives them.
const KINDS: [&str; 16] = [
    "by_value",
    "global_buffer",
    "dynamic_shared_pointer",
    "sampler",
    "image",
    "pipe",
    "queue",
    "hidden_global_offset_x",
    "hidden_global_offset_y",
    "hidden_global_offset_z",
    "hidden_none",
    "hidden_printf_buffer",
    "hidden_default_queue",
    "hidden_completion_action",
    "hidden_multigrid_sync_arg",
    "hidden_hostcall_buffer",
];
const ADDRESS_SPACES: [&str; 6] = [
    "private", "global", "constant", "local", "generic", "region",
];

/// The section that a first pass records the blocks in, each ended by a zero byte.
pub const SECTION: &str = ".amdgpu_build.metadata";

/// Whether `directive` opens a block.
pub fn opens(directive: &str) -> bool {
    BLOCKS.contains(&directive)
}

/// Whether `directive` closes a block.
pub fn closes(directive: &str) -> bool {
    (directive.strip_prefix(".end_")).is_some_and(|end| BLOCKS.iter().any(|name| name[1..] == *end))
}

/// What a block says of one kernel. The header is the authority on everything else.
#[derive(Debug, PartialEq)]
pub struct Kernel {
    pub name: String,
    pub kernarg_size: Option<u32>,
    pub max_workgroup_size: Option<u32>,
    pub required_workgroup_size: Option<[u32; 3]>,
    pub args: Vec<Arg>,
}

#[derive(Debug, PartialEq)]
pub struct Arg {
    pub name: Option<String>,
    pub type_name: Option<String>,
    /// Version 2 has no offsets: each argument follows the last, at its own alignment.
    pub offset: u32,
    pub size: u32,
    pub kind: &'static str,
    pub address_space: Option<&'static str>,
    pub pointee_align: Option<u32>,
    pub is_const: bool,
}

/// All the blocks of a source.
#[derive(Debug, Default)]
pub struct Document {
    pub kernels: Vec<Kernel>,
    pub printf: Vec<String>,
}

impl Document {
    /// Adds what one block says.
    pub fn read(&mut self, block: &str) -> Result<(), String> {
        for (keys, args) in group_keys(block, &mut self.printf) {
            self.kernels.push(kernel(&keys, &args)?);
        }
        Ok(())
    }
}

/// The keys of each kernel and of each of its arguments.
fn group_keys(block: &str, printf: &mut Vec<String>) -> Vec<(Keys, Vec<Keys>)> {
    let mut kernels: Vec<(Keys, Vec<Keys>)> = Vec::new();
    let (mut kernel_level, mut arg_level) = (None, None);
    let (mut last_key, mut in_arg) = (String::new(), false);
    for (level, token) in tokens(block) {
        match token {
            Token::Item if last_key == "Printf" => {}
            Token::Value(format) if last_key == "Printf" => printf.push(format.to_owned()),
            Token::Item if last_key == "Kernels" || Some(level) == kernel_level => {
                kernels.push(Default::default());
                (kernel_level, arg_level, in_arg) = (Some(level), None, false);
                last_key.clear();
            }
            Token::Item if last_key == "Args" || Some(level) == arg_level => {
                if let Some((_, args)) = kernels.last_mut() {
                    args.push(Keys::default());
                }
                (arg_level, in_arg) = (Some(level), true);
                last_key.clear();
            }
            Token::Item => {}
            Token::Key(key) => {
                in_arg &= Some(level) > arg_level;
                last_key = plain_key(key).to_owned();
            }
            Token::Value(value) => {
                if let Some((kernel, args)) = kernels.last_mut() {
                    let keys = args.last_mut().filter(|_| in_arg).unwrap_or(kernel);
                    keys.0
                        .entry(last_key.clone())
                        .or_default()
                        .push(value.to_owned());
                }
            }
        }
    }
    kernels
}

/// The later blocks' name for a key of `.amdgpu_runtime_metadata`.
fn plain_key(key: &str) -> &str {
    match key.strip_prefix("amd.").unwrap_or(key) {
        "KernelName" => "Name",
        "PrintfInfo" => "Printf",
        "ArgKind" => "ValueKind",
        "ArgAddrQual" => "AddrSpaceQual",
        "Args" => "Args",
        key => key.strip_prefix("Arg").unwrap_or(key),
    }
}

fn kernel(keys: &Keys, arg_keys: &[Keys]) -> Result<Kernel, String> {
    let name = keys.text("Name").ok_or("a kernel has no `Name`")?;
    let mut end = 0;
    let mut args = Vec::new();
    for (index, keys) in arg_keys.iter().enumerate() {
        let arg = arg(keys, end).map_err(|why| format!("argument {index} of `{name}`: {why}"))?;
        end = (arg.offset.checked_add(arg.size)).ok_or("the arguments take over 4 GiB")?;
        args.push(arg);
    }
    let required_workgroup_size = match keys.numbers("ReqdWorkGroupSize")?[..] {
        [] => None,
        [x, y, z] => Some([x, y, z]),
        _ => {
            return Err(format!(
                "`ReqdWorkGroupSize` of `{name}` needs three numbers"
            ));
        }
    };
    Ok(Kernel {
        name: name.to_owned(),
        kernarg_size: keys.number("KernargSegmentSize")?,
        max_workgroup_size: keys
            .number("MaxFlatWorkGroupSize")?
            .filter(|&size| size > 0),
        required_workgroup_size,
        args,
    })
}

fn arg(keys: &Keys, previous_end: u32) -> Result<Arg, String> {
    let align = keys.number("Align")?.ok_or("`Align` is missing")?;
    let kind = keys
        .choice("ValueKind", &KINDS)?
        .ok_or("`ValueKind` is missing")?;
    let is_pointer = matches!(kind, "global_buffer" | "dynamic_shared_pointer");
    Ok(Arg {
        name: keys.text("Name").map(String::from),
        type_name: keys.text("TypeName").map(String::from),
        offset: (previous_end.checked_next_multiple_of(align)).ok_or("`Align` is out of range")?,
        size: keys.number("Size")?.ok_or("`Size` is missing")?,
        kind,
        address_space: keys
            .choice("AddrSpaceQual", &ADDRESS_SPACES)?
            .filter(|_| is_pointer),
        pointee_align: keys.number("PointeeAlign")?,
        is_const: is_pointer && matches!(keys.text("IsConst"), Some("true" | "1")),
    })
}

/// The values under each key of a kernel or argument, whatever map they were nested in.
#[derive(Default)]
struct Keys(BTreeMap<String, Vec<String>>);

impl Keys {
    fn text(&self, key: &str) -> Option<&str> {
        Some(self.0.get(key)?.first()?)
    }

    fn numbers(&self, key: &str) -> Result<Vec<u32>, String> {
        let number = |text: &String| {
            let (digits, radix) = text
                .strip_prefix("0x")
                .map_or((&**text, 10), |hex| (hex, 16));
            u32::from_str_radix(digits, radix)
                .map_err(|_| format!("`{key}` must be a number, found `{text}`"))
        };
        self.0.get(key).into_iter().flatten().map(number).collect()
    }

    fn number(&self, key: &str) -> Result<Option<u32>, String> {
        Ok(self.numbers(key)?.first().copied())
    }

    /// The one of `choices` that the value names, in CamelCase or by its position.
    fn choice(&self, key: &str, choices: &[&'static str]) -> Result<Option<&'static str>, String> {
        let Some(text) = self.text(key) else {
            return Ok(None);
        };
        let by_position = text
            .parse()
            .ok()
            .and_then(|index: usize| choices.get(index));
        let named = |choice: &&&str| choice.replace('_', "").eq_ignore_ascii_case(text);
        match by_position.or_else(|| choices.iter().find(named)) {
            Some(choice) => Ok(Some(choice)),
            None => Err(format!("`{text}` is not a known `{key}`")),
        }
    }
}

enum Token<'a> {
    /// The start of a list item.
    Item,
    Key(&'a str),
    Value(&'a str),
}

/// How deep a token is: the brackets around it and, outside all brackets, its column.
type Level = (usize, usize);

fn tokens(block: &str) -> Vec<(Level, Token<'_>)> {
    let mut tokens = Vec::new();
    let mut brackets = Vec::new();
    for line in block.lines() {
        let mut rest = line.trim_start();
        while let Some(first) = rest.chars().next() {
            let column = if brackets.is_empty() {
                line.len() - rest.len()
            } else {
                0
            };
            let level = (brackets.len(), column);
            let mut length = first.len_utf8();
            match first {
                '#' => break,
                '{' | '[' => {
                    if brackets.last() == Some(&'[') {
                        tokens.push((level, Token::Item));
                    }
                    brackets.push(first);
                }
                '}' | ']' => drop(brackets.pop()),
                ',' | ':' => {}
                '-' if rest[1..].chars().next().is_none_or(char::is_whitespace) => {
                    tokens.push((level, Token::Item));
                }
                _ => {
                    let text;
                    (text, length) = scalar(rest, first);
                    if rest[length..].trim_start().starts_with(':') {
                        tokens.push((level, Token::Key(text)));
                    } else if !matches!(text, "---" | "...") {
                        tokens.push((level, Token::Value(text)));
                    }
                }
            }
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

/// The scalar that `text` starts with, and how many bytes it takes.
fn scalar(text: &str, first: char) -> (&str, usize) {
    if matches!(first, '\'' | '"')
        && let Some((quoted, _)) = text[1..].split_once(first)
    {
        return (quoted, quoted.len() + 2);
    }
    let length = text
        .find([',', ':', '{', '}', '[', ']', '#'])
        .unwrap_or(text.len());
    (text[..length].trim_end(), length)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(block: &str) -> Result<Vec<Kernel>, String> {
        let mut document = Document::default();
        document.read(block).map(|()| document.kernels)
    }

    fn layout(kernel: &Kernel) -> Vec<(u32, u32, &str)> {
        kernel
            .args
            .iter()
            .map(|arg| (arg.offset, arg.size, arg.kind))
            .collect()
    }

    #[test]
    fn block_style_with_keys_after_the_arguments() {
        let kernels = parse(
            "---\nVersion: [ 1, 0 ]\nKernels:\n  - Args:\n      - Size: 1\n        Name: \
             n\n        \
             Align: 1\n        ValueKind: ByValue\n      - Size: 8\n        Align: 8\n        \
             ValueKind: HiddenMultiGridSyncArg\n    Name: first\n    Attrs:\n      \
             ReqdWorkGroupSize:\n        - 8\n        - 4\n        - 1\n  - Name: second\n...\n",
        )
        .unwrap();
        assert_eq!([&kernels[0].name, &kernels[1].name], ["first", "second"]);
        assert_eq!(
            layout(&kernels[0]),
            [(0, 1, "by_value"), (8, 8, "hidden_multigrid_sync_arg")]
        );
        assert_eq!(kernels[0].required_workgroup_size, Some([8, 4, 1]));
        assert_eq!(kernels[1].args, []);
    }

    #[test]
    fn runtime_metadata_numbers_its_kinds() {
        let kernels = parse(
            "{ amd.MDVersion: [ 2, 1 ], amd.Kernels: [ { amd.KernelName: k, amd.Args: [\n\
             { amd.ArgSize: 4, amd.ArgAlign: 4, amd.ArgKind: 0 },\n\
             { amd.ArgSize: 8, amd.ArgAlign: 8, amd.ArgKind: 1, amd.ArgAddrQual: 2 } ] } ] }",
        )
        .unwrap();
        assert_eq!(
            layout(&kernels[0]),
            [(0, 4, "by_value"), (8, 8, "global_buffer")]
        );
        assert_eq!(kernels[0].args[1].address_space, Some("constant"));
    }

    #[test]
    fn a_bad_value_is_named() {
        let error =
            parse("Kernels:\n- Name: k\n  Args:\n  - { Size: big, Align: 4, ValueKind: 0 }");
        assert_eq!(
            error.unwrap_err(),
            "argument 0 of `k`: `Size` must be a number, found `big`"
        );
    }
}
