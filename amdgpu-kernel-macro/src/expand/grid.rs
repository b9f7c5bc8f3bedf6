//! The grid, as a function's conditions and derived arguments see it.

use std::collections::HashSet;

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;

use crate::syntax::Declaration;

/// The methods of `Grid` that give the same answer for every kernel.
const SIZES: [&str; 3] = ["size", "len", "is_empty"];

/// The name by which conditions see the grid: `grid`, with `launch_` before it as often as it takes
/// to differ from every parameter.
pub(super) fn name(declaration: &Declaration) -> Ident {
    let params = declaration.param_list();
    let mut name = "grid".to_owned();
    let names = || {
        let generics = declaration.generics.iter().map(|generic| &generic.name);
        generics.chain(params.iter().map(|param| &param.name))
    };
    while names().any(|taken| taken.unraw() == name) {
        name.insert_str(0, "launch_");
    }
    Ident::new(&name, declaration.head.name.span())
}

/// The statements that come before the conditions. A safe function refuses the settings that it does
/// not read, and a function that may read one gets `kernel`'s defaults filled in.
pub(super) fn prepare(
    private: &TokenStream,
    declaration: &Declaration,
    kernel: &Ident,
    grid: &Ident,
) -> TokenStream {
    let derived = declaration
        .param_list()
        .iter()
        .filter_map(|param| param.derived.as_ref());
    let mut uses = HashSet::new();
    for expression in derived.chain(&declaration.conditions) {
        collect_uses(expression.to_token_stream(), grid, &mut uses);
    }

    let mut statements = TokenStream::new();
    if declaration.head.safe.is_some() {
        let label = declaration.head.name.unraw().to_string();
        let [offset, workgroup, dynamic_lds, stack] = [
            "global_offset",
            "workgroup_size",
            "dynamic_lds_bytes",
            "stack_bytes",
        ]
        .map(|getter| uses.contains(getter));
        statements.extend(quote! {
            let #grid = #kernel.refuse_unseen(#grid, #label, #private::Seen {
                offset: #offset,
                workgroup: #workgroup,
                dynamic_lds: #dynamic_lds,
                stack: #stack,
            })?;
        });
    }
    if uses.iter().any(|method| !SIZES.contains(&method.as_str())) {
        statements.extend(quote!(let #grid = #kernel.with_defaults(#grid)?;));
    }
    statements
}

/// Adds the name of each method that is called on `grid`, and an empty one for any other use of it.
fn collect_uses(tokens: TokenStream, grid: &Ident, uses: &mut HashSet<String>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_dot =
        |token: &TokenTree| matches!(token, TokenTree::Punct(mark) if mark.as_char() == '.');
    for (index, token) in tokens.iter().enumerate() {
        let is_field = match &tokens[..index] {
            [.., before, last] => is_dot(last) && !is_dot(before),
            _ => false,
        };
        match (token, &tokens[index + 1..]) {
            (TokenTree::Group(group), _) => collect_uses(group.stream(), grid, uses),
            (TokenTree::Ident(word), after) if word.unraw() == *grid && !is_field => {
                uses.insert(match after {
                    [dot, TokenTree::Ident(method), ..] if is_dot(dot) => method.to_string(),
                    _ => String::new(),
                });
            }
            _ => {}
        }
    }
}
