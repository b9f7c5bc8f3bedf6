//! An index of a module in LLVM's text form, as LLVM itself prints it.
//!
//! Build scripts are compiled without optimisation and a module can have millions of lines, so this
//! only finds where things are. Each line is parsed when it is needed.

use std::borrow::Cow;
use std::collections::HashMap;

/// How other files see a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Linkage {
    /// Used here and defined elsewhere.
    Declared,
    /// Defined here, and other files may define it too.
    Weak,
    Strong,
}

pub(crate) struct Function<'a> {
    /// The `define` or `declare` line.
    pub line: &'a str,
    /// That line up to the name.
    pub prefix: &'a str,
    pub name: &'a str,
    pub params: Vec<&'a str>,
    /// The rest of that line.
    pub suffix: &'a str,
    pub body: Option<&'a str>,
}

impl<'a> Function<'a> {
    pub fn is_kernel(&self) -> bool {
        self.body.is_some() && self.prefix.contains(" amdgpu_kernel ")
    }

    /// Whether another file's definition, which may do something else, can take this one's place.
    pub fn is_replaceable(&self) -> bool {
        matches!(self.linkage(), "weak" | "linkonce" | "available_externally")
    }

    fn linkage(&self) -> &'a str {
        match self.body {
            Some(_) => self.prefix.split(' ').nth(1).unwrap_or_default(),
            None => "external",
        }
    }

    /// The name in the source, if the function is in no namespace: `sin` for `_Z3sinf`.
    pub fn identifier(&self) -> &'a str {
        let unmangled = || {
            let rest = self.name.strip_prefix("_Z")?;
            let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
            rest.get(..length.parse().ok()?)
        };
        unmangled().unwrap_or(self.name)
    }
}

#[derive(Default)]
pub(crate) struct Module<'a> {
    pub functions: Vec<Function<'a>>,
    pub by_name: HashMap<&'a str, usize>,
    /// Each variable's or alias's name, and what follows its `=`.
    pub globals: Vec<(&'a str, &'a str)>,
    /// The fields of each named struct, as in `{ i32, ptr }`.
    pub types: HashMap<&'a str, &'a str>,
    /// Attribute groups by `#n`.
    pub attributes: HashMap<&'a str, &'a str>,
    /// Metadata lines by number.
    nodes: Vec<&'a str>,
    /// The line that lists the module flags.
    pub(super) flags: &'a str,
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut module = Self::default();
        let mut rest = text;
        while !rest.is_empty() {
            let line;
            (line, rest) = split_line(rest);
            match line.as_bytes() {
                [b'!', b'0'..=b'9', ..] => module.nodes.push(line),
                [b'!', ..] if line.starts_with("!llvm.module.flags") => module.flags = line,
                [b'@', ..] => {
                    let (name, after) = split_name(&line[1..]);
                    module
                        .globals
                        .push((name, after.trim_start_matches([' ', '='])));
                }
                [b'%', ..] => module.types.extend(line[1..].split_once(" = type ")),
                [b'a', ..] => module.attributes.extend(
                    line.strip_prefix("attributes ")
                        .and_then(|group| group.split_once(" = ")),
                ),
                [b'd', b'e', ..] => {
                    let body = line.starts_with("define").then(|| take_body(&mut rest));
                    module.functions.extend(parse_function(line, body));
                }
                _ => {}
            }
        }
        module.by_name = module
            .functions
            .iter()
            .enumerate()
            .map(|(index, function)| (function.name, index))
            .collect();
        module
    }

    /// The group of attributes that a function refers to.
    pub fn attributes_of(&self, function: &Function<'_>) -> &'a str {
        function
            .suffix
            .split(' ')
            .find_map(|word| self.attributes.get(word).copied())
            .unwrap_or_default()
    }

    /// The text of the metadata node that `reference`, such as `!12`, names.
    pub fn node(&self, reference: &str) -> Option<&'a str> {
        let line = self
            .nodes
            .get(reference.strip_prefix('!')?.parse::<usize>().ok()?)?;
        Some(
            line.strip_prefix(reference)?
                .strip_prefix(" = ")?
                .trim_start_matches("distinct "),
        )
    }

    /// The metadata nodes of a kind, such as `!DILocalVariable(`.
    pub fn nodes_with(&self, start: &'static str) -> impl Iterator<Item = &'a str> {
        self.nodes.iter().filter_map(move |line| {
            line.split_once('=')?
                .1
                .get(1..)
                .filter(|node| node.starts_with(start))
        })
    }

    /// The value of the integer module flag whose name ends in `name`.
    pub fn flag(&self, name: &str) -> Option<u32> {
        for reference in elements(self.flags.split_once(" = ")?.1) {
            if let [_, key, value] = elements(self.node(reference).unwrap_or_default())[..]
                && key.trim_end_matches('"').ends_with(name)
            {
                return value.strip_prefix("i32 ")?.parse().ok();
            }
        }
        None
    }

    /// Whether any function can call itself.
    pub fn is_recursive(&self) -> bool {
        let mut callers = vec![Vec::new(); self.functions.len()];
        let mut calls = vec![0; self.functions.len()];
        for (caller, function) in self.functions.iter().enumerate() {
            for mention in function.body.unwrap_or_default().split('@').skip(1) {
                let (name, rest) = split_name(mention);
                if rest.starts_with('(')
                    && let Some(&callee) = self.by_name.get(name)
                {
                    callers[callee].push(caller);
                    calls[caller] += 1;
                }
            }
        }
        // Functions that call nothing are taken away, until none or only cycles are left.
        let mut leaves: Vec<_> = (0..calls.len())
            .filter(|function| calls[*function] == 0)
            .collect();
        while let Some(leaf) = leaves.pop() {
            for &caller in &callers[leaf] {
                calls[caller] -= 1;
                if calls[caller] == 0 {
                    leaves.push(caller);
                }
            }
        }
        calls.iter().any(|left| *left > 0)
    }

    /// The symbols that are not private to the module.
    pub fn symbols(&self) -> impl Iterator<Item = (Cow<'a, str>, Linkage)> {
        let functions = self
            .functions
            .iter()
            .filter(|function| !function.name.starts_with("llvm."))
            .map(|function| (function.name, function.linkage()));
        let globals = self
            .globals
            .iter()
            .map(|(name, rest)| (*name, rest.split(' ').next().unwrap_or_default()));
        functions.chain(globals).filter_map(|(name, linkage)| {
            let linkage = match linkage {
                "internal" | "private" => return None,
                "external" | "extern_weak" | "available_externally" => Linkage::Declared,
                "weak" | "weak_odr" | "linkonce" | "linkonce_odr" | "common" | "appending" => {
                    Linkage::Weak
                }
                _ => Linkage::Strong,
            };
            Some((unescape(name), linkage))
        })
    }
}

fn split_line(text: &str) -> (&str, &str) {
    let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
    (line.strip_suffix('\r').unwrap_or(line), rest)
}

/// Takes the lines before the `}` that starts a line.
fn take_body<'a>(rest: &mut &'a str) -> &'a str {
    let text = *rest;
    let starts_line = |at: &usize| *at == 0 || text.as_bytes()[at - 1] == b'\n';
    let mut closers = text.match_indices('}').map(|(at, _)| at);
    let end = closers.find(starts_line).unwrap_or(text.len());
    *rest = &text[end..];
    &text[..end]
}

fn parse_function<'a>(line: &'a str, body: Option<&'a str>) -> Option<Function<'a>> {
    let (prefix, rest) = line.split_once('@')?;
    let (name, rest) = split_name(rest);
    let (params, suffix) = split_list(rest.strip_prefix('(')?);
    Some(Function {
        line,
        prefix,
        name,
        params,
        suffix,
        body,
    })
}

/// Splits off the name, quoted or not, that `text` starts with.
pub(super) fn split_name(text: &str) -> (&str, &str) {
    let bytes = text.as_bytes();
    let mut end = 0;
    if bytes.first() == Some(&b'"') {
        end = text[1..].find('"').map_or(text.len(), |at| at + 2);
    }
    while end < bytes.len()
        && matches!(bytes[end], b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' | b'$' | b'-')
    {
        end += 1;
    }
    text.split_at(end)
}

/// Splits at the commas outside brackets and quotes, up to the first bracket that closes one
/// opened before `text`. Also gives what follows that.
pub(super) fn split_list(text: &str) -> (Vec<&str>, &str) {
    let bytes = text.as_bytes();
    let mut items = Vec::new();
    let mut start = 0;
    let mut at = 0;
    let mut depth = 0;
    let mut quoted = false;
    while at < bytes.len() {
        match bytes[at] {
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' if depth == 0 => break,
            b')' | b']' | b'}' | b'>' => depth -= 1,
            b',' if depth == 0 => {
                items.push(text[start..at].trim_ascii());
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
    let last = text[start..at].trim_ascii();
    if !last.is_empty() {
        items.push(last);
    }
    (items, text.get(at + 1..).unwrap_or_default())
}

/// The elements of a node such as `!{!1, null}`.
pub(super) fn elements(node: &str) -> Vec<&str> {
    node.strip_prefix("!{")
        .map_or_else(Vec::new, |list| split_list(list).0)
}

/// The text of a name or a string, which may be in quotes with `\XX` escapes.
pub(crate) fn unescape(text: &str) -> Cow<'_, str> {
    let text = text.trim_matches('"');
    if !text.contains('\\') {
        return text.into();
    }
    String::from_utf8_lossy(&unescape_bytes(text))
        .into_owned()
        .into()
}

/// The bytes of the text between a string's quotes.
pub(super) fn unescape_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        // A backslash is written twice, and any other byte as two digits.
        let (byte, length) = match escape.get(..2).map(|hex| u8::from_str_radix(hex, 16)) {
            Some(Ok(byte)) => (byte, 2),
            _ => (b'\\', 1),
        };
        bytes.push(byte);
        rest = escape.get(length..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    bytes
}
