//! The attributes, visibility and name that every item starts with.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Attribute, Error, Ident, LitStr, Meta, Result, Visibility};

use crate::text::identifier;

#[derive(Clone)]
pub(crate) struct Head {
    /// The attributes that pass through to the generated item.
    pub(crate) attrs: Vec<Attribute>,
    pub(crate) vis: Visibility,
    pub(crate) name: Ident,
    pub(crate) symbol: Option<LitStr>,
    pub(crate) bundle: Option<LitStr>,
    pub(crate) optional: Option<Span>,
    /// The `unsafe` of `#[unsafe(safe)]`.
    pub(crate) safe: Option<Span>,
}

impl Head {
    pub(crate) fn new(vis: Visibility, name: Ident) -> Self {
        Self {
            attrs: Vec::new(),
            vis,
            name,
            symbol: None,
            bundle: None,
            optional: None,
            safe: None,
        }
    }

    /// The name on the device, and the token that gave it.
    pub(crate) fn device_name(&self) -> (String, Span) {
        match &self.symbol {
            Some(symbol) => (symbol.value(), symbol.span()),
            None => (self.name.unraw().to_string(), self.name.span()),
        }
    }

    pub(crate) fn cfgs(&self) -> impl Iterator<Item = &Attribute> {
        self.attrs.iter().filter(|attr| attr.path().is_ident("cfg"))
    }

    /// `item` under this one's `#[cfg]`s, so that a declaration which is off raises no error.
    pub(crate) fn conditional(&self, item: TokenStream) -> TokenStream {
        let cfgs = self.cfgs();
        quote!(#(#cfgs)* #item)
    }

    pub(super) fn take_attribute(&mut self, attr: Attribute) -> Result<()> {
        let Some(word) = attr.path().get_ident() else {
            self.attrs.push(attr);
            return Ok(());
        };
        match word.to_string().as_str() {
            "symbol" => self.symbol = Some(text_value(&attr, "symbol")?),
            "bundle" => self.bundle = Some(text_value(&attr, "bundle")?),
            "optional" => {
                attr.meta.require_path_only()?;
                self.optional = Some(word.span());
            }
            "unsafe" if attr.parse_args::<Ident>().is_ok_and(|word| word == "safe") => {
                self.safe = Some(word.span());
            }
            "safe" => {
                let message = "write `#[unsafe(safe)]`: it is your promise that every launch \
                               which meets the conditions is sound";
                return Err(Error::new(word.span(), message));
            }
            _ => self.attrs.push(attr),
        }
        Ok(())
    }
}

fn text_value(attr: &Attribute, key: &str) -> Result<LitStr> {
    if let Meta::NameValue(pair) = &attr.meta
        && let Ok(text) = syn::parse2(pair.value.to_token_stream())
    {
        return Ok(text);
    }
    Err(Error::new_spanned(
        attr,
        format!("expected `#[{key} = \"name\"]`"),
    ))
}

/// A name, which may be a keyword such as `in`.
pub(super) fn parse_name(input: ParseStream<'_>) -> Result<Ident> {
    let word = Ident::parse_any(input)?;
    let text = word.to_string();
    if text.starts_with("r#") || !text.is_ascii() {
        return Ok(word);
    }
    Ok(identifier(&text, word.span()))
}
