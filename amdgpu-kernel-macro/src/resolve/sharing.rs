//! One Rust type for a struct that several modules of a block need.
//!
//! A module inside a function cannot name its siblings. So where any struct is shared, the block's
//! modules and its own structs move into one hidden module, and the block imports them from there.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use proc_macro2::Ident;
use quote::format_ident;
use syn::ext::IdentExt;

use super::scope::{Function, Import, Module, Scope, Struct, public};
use crate::syntax::Head;

/// Leaves each struct defined by the first scope that has it, and imported by the others.
pub(super) fn share<'a>(block: &mut Scope<'a, Function<'a>>) {
    // The module and the name of each definition, by ID and alignment.
    let mut homes: HashMap<_, (Option<Ident>, Ident)> = HashMap::new();
    for item in &block.structs {
        if is_always_built(&item.head) {
            homes.insert(item.identity, (None, item.head.name.clone()));
        }
    }
    let mut is_shared = false;
    for Module { head, scope, .. } in &mut block.modules {
        for item in std::mem::take(&mut scope.structs) {
            match homes.entry(item.identity) {
                Entry::Occupied(home) => {
                    let (module, name) = home.get().clone();
                    let path = [Ident::new("super", name.span())].into_iter();
                    scope.imports.push(Import {
                        head: item.head,
                        path: path.chain(module).chain([name]).collect(),
                    });
                    is_shared = true;
                }
                Entry::Vacant(place) => {
                    if is_always_built(head) {
                        place.insert((Some(head.name.clone()), item.head.name.clone()));
                    }
                    scope.structs.push(item);
                }
            }
        }
    }
    if is_shared {
        nest(block);
    }
}

fn is_always_built(head: &Head) -> bool {
    head.cfgs().next().is_none()
}

fn nest<'a>(block: &mut Scope<'a, Function<'a>>) {
    let name = format_ident!("__amdgpu_{}", block.modules[0].head.name.unraw());
    let mut scope = Scope::new();
    scope.structs = std::mem::take(&mut block.structs);
    scope.modules = std::mem::take(&mut block.modules);
    scope.sees_parent = true;
    let structs = scope.structs.iter_mut().map(|Struct { head, .. }| head);
    for head in structs.chain(scope.modules.iter_mut().map(|module| &mut module.head)) {
        let vis = std::mem::replace(&mut head.vis, public());
        let mut import = Head::new(vis, head.name.clone());
        import.attrs.extend(head.cfgs().cloned());
        block.imports.push(Import {
            head: import,
            path: vec![name.clone(), head.name.clone()],
        });
    }
    block.modules.push(Module {
        head: Head::new(syn::Visibility::Inherited, name),
        about: "The items that share structs.".to_owned(),
        scope,
    });
}
