//! A function's body, which is indexed only when a correction must follow a value.

use std::cell::OnceCell;

use crate::ir::body::Body;
use crate::ir::has;
use crate::ir::module::Function;

pub(super) struct LazyBody<'a> {
    text: &'a str,
    body: OnceCell<Body<'a>>,
    /// Whether it calls for a `v_perm_b32`.
    pub permutes: bool,
    /// Whether it makes an integer of a truth value.
    pub widens_bits: bool,
    /// Whether LLVM may know more of a parameter or a load than its type tells.
    pub has_hints: bool,
    pub has_required_size: bool,
}

impl<'a> LazyBody<'a> {
    pub fn new(function: &Function<'a>) -> Self {
        let text = function.body.unwrap_or_default();
        Self {
            text,
            body: OnceCell::new(),
            permutes: has(text, "@llvm.amdgcn.perm("),
            widens_bits: has(text, "ext i1 ") || has(text, " x i1> "),
            has_required_size: function.suffix.contains("!reqd_work_group_size"),
            has_hints: has(text, "@llvm.assume(") || function.line.contains("range("),
        }
    }

    pub fn get(&self) -> &Body<'a> {
        self.body.get_or_init(|| Body::parse(self.text))
    }
}
