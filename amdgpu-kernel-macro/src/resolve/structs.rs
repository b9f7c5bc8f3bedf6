//! Which of the device's structs a scope defines.

use std::collections::{BTreeSet, HashSet};

use amdgpu_object::internal::spelling::Speller;
use amdgpu_object::internal::{Definition, closest};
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
pub(super) struct Defined(HashSet<(String, u64)>);

fn key(bundle: &Bundle, layout: Definition<'_>) -> (String, u64) {
    (bundle.structs().name(layout), layout.id())
}

impl Defined {
    pub(super) fn has(&self, bundle: &Bundle, layout: Definition<'_>) -> bool {
        self.0.contains(&key(bundle, layout))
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
                    id: None,
                });
                continue;
            }
            match find(catalog, &head) {
                Ok((bundle, layout)) => {
                    self.0.insert(key(bundle, layout));
                    declared.push((head, bundle, layout));
                }
                Err(error) => scope.errors.push((head, error)),
            }
        }
        for (head, bundle, layout) in declared {
            let inner = layout.inner();
            scope
                .structs
                .extend(self.add(bundle, inner, &head.vis, head.name.span()));
            scope.structs.push(define(head, bundle, layout));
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
        let mut added = Vec::new();
        for layout in layouts {
            if self.0.insert(key(bundle, layout)) {
                let name = identifier(&bundle.structs().name(layout), span);
                added.push(define(Head::new(vis.clone(), name), bundle, layout));
            }
        }
        added
    }
}

fn define(head: Head, bundle: &Bundle, layout: Definition<'_>) -> Struct {
    let (repr, fields) = Speller::for_code(bundle.structs(), None).definition(layout);
    Struct { head, repr, fields, id: Some(layout.id()) }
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
