//! Edits to the text of a module, each at a slice of that text.

use std::ops::Range;

pub(super) struct Patch<'a> {
    text: &'a str,
    edits: Vec<(Range<usize>, String)>,
    names: usize,
}

impl<'a> Patch<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            edits: Vec::new(),
            names: 0,
        }
    }

    /// A name for a new value. The text's length sets it apart from those of an earlier correction.
    pub fn new_name(&mut self) -> String {
        self.names += 1;
        format!("%fix{}.{}", self.text.len(), self.names)
    }

    /// Adds an instruction before `line`, after those added there so far, and gives its result.
    pub fn insert(&mut self, line: &'a str, instruction: &str) -> String {
        let name = self.new_name();
        self.replace(&line[..0], format!("  {name} = {instruction}\n"));
        name
    }

    pub fn replace(&mut self, part: &'a str, with: String) {
        // The empty text that stands for a missing operand is no slice of the module.
        let start = part.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        if start <= self.text.len() {
            self.edits.push((start..start + part.len(), with));
        }
    }

    pub fn finish(mut self) -> Option<String> {
        if self.edits.is_empty() {
            return None;
        }
        self.edits
            .sort_by_key(|(range, _)| (range.start, range.end));
        let mut patched = String::with_capacity(self.text.len());
        let mut copied = 0;
        for (range, with) in &self.edits {
            // Edits overlap only in text that is no IR, which clang will refuse.
            patched += self.text.get(copied..range.start).unwrap_or_default();
            patched += with;
            copied = range.end;
        }
        Some(patched + self.text.get(copied..).unwrap_or_default())
    }
}
