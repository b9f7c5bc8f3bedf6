//! Which of the device's structs a scope defines.

use std::collections::{BTreeSet, HashMap, HashSet};

use amdgpu_object::internal::spelling::Speller;
use amdgpu_object::internal::{Definition, Reach, closest};
use amdgpu_object::signature::Signature;
use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::{Error, Result, Visibility};

use super::bundle::Bundle;
use super::catalog::{Catalog, single_bundle};
use super::scope::{Function, Scope, Struct};
use crate::syntax::Head;
use crate::text::{identifier, listed};

/// The structs that one scope has so far. Bundles that agree on a struct share it.
#[derive(Default)]
pub(super) struct Defined {
    /// Those that have their own names.
    plain: HashSet<(String, u64)>,
    /// The names, by ID, of those that are only pointed to. They leave their own names to other
    /// blocks, and to the user's types.
    targets: HashMap<u64, String>,
}

fn key(bundle: &Bundle, layout: Definition<'_>) -> (String, u64) {
    (bundle.structs().name(layout), layout.id())
}

impl Defined {
    pub(super) fn has(&self, bundle: &Bundle, layout: Definition<'_>) -> bool {
        self.plain.contains(&key(bundle, layout))
    }

    /// Adds the structs of `struct Name;` items to `scope`, and then the structs inside those.
    pub(super) fn declare<'a>(
        &mut self,
        catalog: &'a Catalog,
        heads: Vec<Head>,
        scope: &mut Scope<'a, Function<'a>>,
    ) {
        let mut declared = Vec::new();
        for head in heads {
            if catalog.stand_in {
                scope.structs.push(Struct {
                    head,
                    repr: "C".to_owned(),
                    fields: String::new(),
                    identity: None,
                });
                continue;
            }
            match find(catalog, &head) {
                Ok((bundle, layout)) => {
                    self.plain.insert(key(bundle, layout));
                    declared.push((head, bundle, layout));
                }
                Err(error) => scope.errors.push((head, error)),
            }
        }
        // All plain names are settled first, because any definition may use them.
        let mut inner = Vec::new();
        for (_, bundle, layout) in &declared {
            inner.push(self.claim(bundle, layout.inner(Reach::Held)));
        }
        for ((head, bundle, layout), mut inner) in declared.into_iter().zip(inner) {
            inner.extend(self.claim_targets(bundle, layout.inner(Reach::All), &head));
            let structs = self.define_all(bundle, inner, &head.vis, head.name.span());
            scope.structs.extend(structs);
            scope.structs.push(self.define(head, bundle, layout));
            scope.depend_on(bundle);
        }
    }

    /// The definitions of those of `layouts` that the scope lacks.
    pub(super) fn add<'s>(
        &mut self,
        bundle: &Bundle,
        layouts: impl IntoIterator<Item = Definition<'s>>,
        vis: &Visibility,
        span: Span,
    ) -> Vec<Struct> {
        let added = self.claim(bundle, layouts);
        self.define_all(bundle, added, vis, span)
    }

    /// The definitions that the scope lacks for the parameters of the function `head`.
    pub(super) fn add_for(
        &mut self,
        bundle: &Bundle,
        signature: &Signature,
        head: &Head,
    ) -> Vec<Struct> {
        let mut added = self.claim(bundle, Definition::used_by(signature, Reach::Held));
        added.extend(self.claim_targets(bundle, Definition::used_by(signature, Reach::All), head));
        self.define_all(bundle, added, &head.vis, head.name.span())
    }

    /// Spells types as code in this scope names them.
    pub(super) fn speller<'s>(&'s self, bundle: &'s Bundle) -> Speller<'s> {
        Speller::for_code(bundle.structs(), None).renaming(&self.targets)
    }

    /// Gives each of `layouts` its plain name. Returns those that lacked it.
    fn claim<'s>(
        &mut self,
        bundle: &Bundle,
        layouts: impl IntoIterator<Item = Definition<'s>>,
    ) -> Vec<(String, Definition<'s>)> {
        let mut added = Vec::new();
        for layout in layouts {
            let (name, id) = key(bundle, layout);
            if self.plain.insert((name.clone(), id)) {
                self.targets.remove(&id);
                added.push((name, layout));
            }
        }
        added
    }

    /// Names those of `layouts` that have no name yet after `owner`, and returns them.
    fn claim_targets<'s>(
        &mut self,
        bundle: &Bundle,
        layouts: Vec<Definition<'s>>,
        owner: &Head,
    ) -> Vec<(String, Definition<'s>)> {
        let mut added = Vec::new();
        for layout in layouts {
            let key = key(bundle, layout);
            if !self.plain.contains(&key) && !self.targets.contains_key(&key.1) {
                let name = format!("{}_{}", owner.name.unraw(), key.0);
                self.targets.insert(key.1, name.clone());
                added.push((name, layout));
            }
        }
        added
    }

    fn define_all(
        &self,
        bundle: &Bundle,
        named: Vec<(String, Definition<'_>)>,
        vis: &Visibility,
        span: Span,
    ) -> Vec<Struct> {
        let mut structs = Vec::new();
        for (name, layout) in named {
            let head = Head::new(vis.clone(), identifier(&name, span));
            structs.push(self.define(head, bundle, layout));
        }
        structs
    }

    fn define(&self, head: Head, bundle: &Bundle, layout: Definition<'_>) -> Struct {
        let (repr, fields) = self.speller(bundle).definition(layout);
        Struct {
            head,
            repr,
            fields,
            identity: Some((layout.id(), bundle.structs().align(layout))),
        }
    }
}

fn find<'a>(catalog: &'a Catalog, head: &Head) -> Result<(&'a Bundle, Definition<'a>)> {
    if let Some(symbol) = &head.symbol {
        let message = "a struct keeps its name; for another, write `type New = Old;`";
        return Err(Error::new(symbol.span(), message));
    }
    let name = head.name.unraw().to_string();
    let span = head.name.span();
    let bundles = catalog.candidates(head)?;
    let mut found = Vec::new();
    for &bundle in &bundles {
        let structs = bundle.structs();
        match structs.called(&name)[..] {
            [] => {}
            [layout] if structs.name(layout) == name => found.push((bundle, layout)),
            ref namesakes => {
                let names = listed(namesakes.iter().map(|layout| structs.name(*layout)));
                let message = format!(
                    "`{name}` is ambiguous in the bundle `{}`; choose among {names}",
                    bundle.name
                );
                return Err(Error::new(span, message));
            }
        }
    }
    let Some(&first) = found.first() else {
        return Err(Error::new(span, unknown_struct(&bundles, &name)));
    };
    // Bundles often share a header, and then any of them will do.
    if found.iter().any(|(_, layout)| layout.id() != first.1.id()) {
        let homes = found.iter().map(|(bundle, _)| *bundle);
        single_bundle(homes, &format!("struct `{name}`"), span)?;
    }
    Ok(first)
}

fn unknown_struct(bundles: &[&Bundle], name: &str) -> String {
    let mut names = BTreeSet::new();
    for bundle in bundles {
        let structs = bundle.structs();
        names.extend(structs.all().map(|layout| structs.name(layout)));
    }
    let hint = match closest(name, names.iter().map(String::as_str)) {
        Some(guess) => format!("did you mean `{guess}`?"),
        None => format!("those that kernels take are {}", listed(&names)),
    };
    format!("no kernel takes a struct `{name}`; {hint}")
}
