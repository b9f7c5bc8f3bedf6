//! Edits to the text of a module, each at a slice of that text.

use std::ops::Range;

pub(super) struct Edits<'a> {
    text: &'a str,
    list: Vec<(Range<usize>, String)>,
    names: usize,
}

impl<'a> Edits<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            list: Vec::new(),
            names: 0,
        }
    }

    /// A number that sets these edits apart from those of an earlier correction.
    pub fn stage(&self) -> usize {
        self.text.len()
    }

    /// A name for a new value.
    pub fn new_name(&mut self) -> String {
        self.names += 1;
        format!("%fix{}.{}", self.stage(), self.names)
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
            self.list.push((start..start + part.len(), with));
        }
    }

    pub fn finish(mut self) -> Option<String> {
        if self.list.is_empty() {
            return None;
        }
        self.list.sort_by_key(|(range, _)| (range.start, range.end));
        // Two corrections may hide one operand, and either does it.
        self.list
            .dedup_by(|(a, _), (b, _)| a == b && a.start < a.end);
        let mut edited = String::with_capacity(self.text.len());
        let mut copied = 0;
        for (range, with) in &self.list {
            // Edits overlap only in text that is no IR, which clang will refuse.
            edited += self.text.get(copied..range.start).unwrap_or_default();
            edited += with;
            copied = range.end;
        }
        Some(edited + self.text.get(copied..).unwrap_or_default())
    }
}
