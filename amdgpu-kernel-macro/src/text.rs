//! Text that every pass uses: identifiers, tokens from text, and parts of messages.

use amdgpu_object::internal::names::spelled;
use amdgpu_object::internal::spelling::CRATE;
use amdgpu_object::signature::Param;
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};

/// An identifier for any text.
pub(crate) fn identifier(name: &str, span: Span) -> Ident {
    let name = spelled(name);
    match name.strip_prefix("r#") {
        Some(raw) => Ident::new_raw(raw, span),
        None => Ident::new(&name, span),
    }
}

/// Tokens for text from a `Speller`, resolving names as `span` does.
pub(crate) fn tokens(text: &str, krate: &TokenStream, span: Span) -> syn::Result<TokenStream> {
    fn place(stream: TokenStream, krate: &TokenStream, span: Span) -> TokenStream {
        let mut out = TokenStream::new();
        for mut token in stream {
            match &token {
                TokenTree::Punct(mark) if mark.as_char() == CRATE => {
                    out.extend(krate.clone());
                    continue;
                }
                TokenTree::Group(group) => {
                    token =
                        Group::new(group.delimiter(), place(group.stream(), krate, span)).into();
                }
                _ => {}
            }
            token.set_span(span);
            out.extend([token]);
        }
        out
    }
    Ok(place(text.parse()?, krate, span))
}

/// What messages call the kernel's parameter at `index`: its name, or else its number.
pub(crate) fn param_label(param: &Param, index: usize) -> String {
    match &param.name {
        Some(name) => format!("`{name}`"),
        None => format!("#{}", index + 1),
    }
}

/// `a`, `a and b`, `a, b and c`; long lists are cut.
pub(crate) fn listed(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    const MOST: usize = 12;
    let mut items: Vec<_> = items.into_iter().map(|item| format!("`{item}`")).collect();
    if items.len() > MOST {
        let more = items.split_off(MOST - 1).len();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        None => "none".to_owned(),
        Some((only, [])) => only.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
    }
}
