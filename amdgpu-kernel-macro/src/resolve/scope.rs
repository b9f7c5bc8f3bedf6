//! What resolving gives to the later passes.

use proc_macro2::Ident;
use syn::{Error, Visibility};

use super::bundle::Bundle;
use super::kernel::Kernel;
use crate::syntax::{Declaration, Head, TypeSet};

pub(crate) const UNCOMPILED: &str = "The kernels were not compiled for this documentation.";

/// The items of a `kernel!`, or of a module that it generates. `F` is a [`Function`] at first, and
/// what checking makes of one afterwards.
pub(crate) struct Scope<'a, F> {
    pub(crate) structs: Vec<Struct>,
    pub(crate) sets: Vec<TypeSet>,
    pub(crate) functions: Vec<F>,
    pub(crate) modules: Vec<Module<'a, F>>,
    /// Names in a whole-bundle module that launch nothing, each with the reason.
    pub(crate) unusable: Vec<(Ident, String)>,
    pub(crate) imports: Vec<Import>,
    /// Whether the user's attributes on its items need the names of the scope around it.
    pub(crate) sees_parent: bool,
    /// Errors that leave no item, each with the head whose `#[cfg]`s it is under.
    pub(crate) errors: Vec<(Head, Error)>,
    /// The bundles whose contents the items depend on.
    pub(crate) bundles: Vec<&'a Bundle>,
}

pub(crate) struct Module<'a, F> {
    pub(crate) head: Head,
    pub(crate) about: String,
    pub(crate) scope: Scope<'a, F>,
}

/// A `use` of the item at `path`, under the name in `head`.
pub(crate) struct Import {
    pub(crate) head: Head,
    pub(crate) path: Vec<Ident>,
}

/// A struct to generate. Its parts are text from a `Speller`.
pub(crate) struct Struct {
    pub(crate) head: Head,
    pub(crate) repr: String,
    pub(crate) fields: String,
    /// The ID and the alignment of the device's struct, which a documentation build lacks.
    pub(crate) identity: Option<(u64, u64)>,
}

pub(crate) struct Function<'a> {
    pub(crate) declaration: Declaration,
    pub(crate) target: Target<'a>,
}

/// One kernel of a generic declaration, as if it had been declared alone.
pub(crate) struct Instance<'a> {
    /// The index of each generic parameter's member.
    pub(crate) choice: Vec<usize>,
    pub(crate) function: Function<'a>,
}

/// What a declaration's name stands for.
pub(crate) enum Target<'a> {
    /// The kernels that its parameters are to be checked against: several only for C++ overloads.
    Candidates(Vec<Kernel<'a>>),
    /// The kernel that its parameters were inferred from.
    Inferred(Kernel<'a>),
    /// The kernels of a generic declaration.
    Instances(Vec<Instance<'a>>),
    /// Nothing, and the declaration is `#[optional]`.
    Absent,
    /// Unknown, since this is a documentation build with no bundles.
    Uncompiled,
    Failed(Error),
}

impl<'a, F> Scope<'a, F> {
    pub(super) fn new() -> Self {
        Self {
            structs: Vec::new(),
            sets: Vec::new(),
            functions: Vec::new(),
            modules: Vec::new(),
            unusable: Vec::new(),
            imports: Vec::new(),
            sees_parent: false,
            errors: Vec::new(),
            bundles: Vec::new(),
        }
    }

    pub(super) fn depend_on(&mut self, bundle: &'a Bundle) {
        if !self.bundles.iter().any(|known| known.name == bundle.name) {
            self.bundles.push(bundle);
        }
    }

    /// The same scope with each function, at any depth, replaced by what `pass` makes of it.
    pub(crate) fn map<G>(self, pass: fn(F) -> G) -> Scope<'a, G> {
        let modules = self.modules.into_iter().map(|module| Module {
            head: module.head,
            about: module.about,
            scope: module.scope.map(pass),
        });
        Scope {
            structs: self.structs,
            sets: self.sets,
            functions: self.functions.into_iter().map(pass).collect(),
            modules: modules.collect(),
            unusable: self.unusable,
            imports: self.imports,
            sees_parent: self.sees_parent,
            errors: self.errors,
            bundles: self.bundles,
        }
    }
}

pub(super) fn public() -> Visibility {
    Visibility::Public(Default::default())
}
