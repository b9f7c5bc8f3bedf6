//! The files that inline assembly reads, which clang lists nowhere.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::module::unescape;

/// The files that some assembly names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Named {
    /// Those of `.include`, which may name more.
    pub included: BTreeSet<String>,
    /// Those of `.incbin`.
    pub embedded: BTreeSet<String>,
    /// Whether a macro or an operand may name another.
    pub is_open: bool,
    /// Whether the assembly has a dot, as each directive does, and each symbol that tells of the
    /// processor.
    pub has_dots: bool,
}

impl Named {
    /// What the inline assembly of a module names.
    pub fn in_module(text: &str) -> Self {
        let mut named = Self::default();
        let mut before = "";
        for piece in text.split('"') {
            let keyword = before.trim_end_matches(' ').rsplit(' ').next();
            if let Some("asm" | "sideeffect" | "alignstack" | "inteldialect" | "unwind") = keyword {
                named.add(&unescape(piece));
            }
            before = piece;
        }
        named
    }

    /// Adds what `assembly` names. Whatever else looks like such a directive leaves the list open.
    pub fn add(&mut self, assembly: &str) {
        self.is_open |= assembly.contains(".\\");
        self.has_dots |= assembly.contains('.');
        for (at, _) in assembly.to_ascii_lowercase().match_indices(".inc") {
            let mut pieces = assembly[at..].splitn(3, '"');
            let directive = pieces.next().unwrap_or_default().trim_end();
            let name = pieces.next().filter(|name| !name.contains(['\\', '$']));
            match name {
                Some(name) if directive.eq_ignore_ascii_case(".include") => {
                    self.included.insert(name.to_owned());
                }
                Some(name) if directive.eq_ignore_ascii_case(".incbin") => {
                    self.embedded.insert(name.to_owned());
                }
                // This is the extension in a name such as "macros.inc".
                _ if directive.len() == ".inc".len() => {}
                _ => self.is_open = true,
            }
        }
    }
}
