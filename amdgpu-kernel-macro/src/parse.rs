//! The syntax of `kernel!`.

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Expr, GenericArgument, Ident, LitStr, Meta, PathArguments, Result};
use syn::{Token, Type, Visibility, bracketed, parenthesized, token};

use crate::text::identifier;

/// One use of `kernel!`.
pub(crate) struct Input {
    /// The path of `amdgpu-launch`.
    pub(crate) krate: TokenStream,
    pub(crate) items: Vec<Item>,
}

/// One use of `bundle!`.
pub(crate) struct BundleInput {
    pub(crate) krate: TokenStream,
    pub(crate) name: LitStr,
}

pub(crate) enum Item {
    Kernel(Declaration),
    Struct(Head),
    Module(Head),
}

/// What every item starts with.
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

pub(crate) struct Declaration {
    pub(crate) head: Head,
    /// `None` if the signature is to be inferred.
    pub(crate) params: Option<Params>,
    pub(crate) conditions: Vec<Expr>,
}

pub(crate) struct Params {
    pub(crate) list: Vec<Param>,
    pub(crate) close: Span,
}

pub(crate) struct Param {
    pub(crate) name: Ident,
    /// The type as written.
    pub(crate) ty: Type,
    pub(crate) passing: Passing,
    /// Whether the type is wrapped in `Option`.
    pub(crate) nullable: bool,
    /// Whether it names what callers pass, such as `&Buffer<T>`, where a slice belongs.
    pub(crate) names_container: bool,
    /// The value's type, or what the pointer points to.
    pub(crate) element: Type,
    pub(crate) derived: Option<Expr>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Passing {
    Value,
    Borrowed { slice: bool, mutable: bool },
    Local,
    DevicePtr,
    Raw { mutable: bool },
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

    /// `item` under this one's `#[cfg]`s, so that a declaration which is off raises no error.
    pub(crate) fn conditional(&self, item: TokenStream) -> TokenStream {
        let conditions = self.attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
        quote::quote!(#(#conditions)* #item)
    }

    fn take_attribute(&mut self, attr: Attribute) -> Result<()> {
        let word = attr
            .path()
            .get_ident()
            .map(|word| (word.to_string(), word.span()));
        match word.as_ref().map(|(word, span)| (word.as_str(), *span)) {
            Some(("symbol", _)) => self.symbol = Some(text_value(&attr, "symbol")?),
            Some(("bundle", _)) => self.bundle = Some(text_value(&attr, "bundle")?),
            Some(("optional", span)) => {
                self.optional = attr.meta.require_path_only().map(|_| Some(span))?
            }
            Some(("unsafe", span))
                if attr.parse_args::<Ident>().is_ok_and(|word| word == "safe") =>
            {
                self.safe = Some(span);
            }
            Some(("safe", span)) => {
                let message = "write `#[unsafe(safe)]`: it is your promise that every launch \
                               which meets the conditions is sound";
                return Err(Error::new(span, message));
            }
            _ => self.attrs.push(attr),
        }
        Ok(())
    }
}

fn text_value(attr: &Attribute, key: &str) -> Result<LitStr> {
    if let Meta::NameValue(pair) = &attr.meta
        && let Ok(text) = syn::parse2(quote::ToTokens::to_token_stream(&pair.value))
    {
        return Ok(text);
    }
    Err(Error::new_spanned(
        attr,
        format!("expected `#[{key} = \"name\"]`"),
    ))
}

fn parse_crate(input: ParseStream<'_>) -> Result<TokenStream> {
    let krate;
    bracketed!(krate in input);
    krate.parse()
}

impl Parse for BundleInput {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        Ok(Self {
            krate: parse_crate(input)?,
            name: input.parse()?,
        })
    }
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let krate = parse_crate(input)?;
        let items = input
            .parse_terminated(Item::parse, Token![;])?
            .into_iter()
            .collect();
        Ok(Self { krate, items })
    }
}

impl Parse for Item {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let vis = input.parse()?;
        let is_struct = input.parse::<Option<Token![struct]>>()?.is_some();
        let is_module = !is_struct && input.parse::<Option<Token![mod]>>()?.is_some();
        // Both are implied, but people write them.
        input.parse::<Option<Token![unsafe]>>()?;
        input.parse::<Option<Token![fn]>>()?;
        let mut head = Head::new(vis, parse_name(input)?);
        attrs
            .into_iter()
            .try_for_each(|attr| head.take_attribute(attr))?;
        if is_struct || is_module {
            if let Some(span) = head.safe.or(head.optional) {
                return Err(Error::new(
                    span,
                    "this attribute is for a single kernel; remove it",
                ));
            }
            return Ok(if is_struct {
                Self::Struct(head)
            } else {
                Self::Module(head)
            });
        }

        let params = input
            .peek(token::Paren)
            .then(|| input.parse())
            .transpose()?;
        if input.peek(Token![->]) {
            return Err(input.error("a kernel returns nothing; give it a `&mut T` for its result"));
        }
        let mut conditions = Vec::new();
        if input.parse::<Option<Token![where]>>()?.is_some() {
            while !input.is_empty() && !input.peek(Token![;]) {
                conditions.push(input.parse()?);
                if input.parse::<Option<Token![,]>>()?.is_none() {
                    break;
                }
            }
        }
        Ok(Self::Kernel(Declaration {
            head,
            params,
            conditions,
        }))
    }
}

/// A name, which may be a keyword such as `in`.
fn parse_name(input: ParseStream<'_>) -> Result<Ident> {
    if input.peek(Ident) {
        return input.parse();
    }
    let keyword = Ident::parse_any(input)?;
    Ok(identifier(&keyword.to_string(), keyword.span()))
}

impl Parse for Params {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let list;
        let close = parenthesized!(list in input).span.close();
        let list = list
            .parse_terminated(Param::parse, Token![,])?
            .into_iter()
            .collect();
        Ok(Self { list, close })
    }
}

impl Parse for Param {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let name = parse_name(input)?;
        input.parse::<Token![:]>()?;
        let ty: Type = input.parse()?;
        let derived = input
            .parse::<Option<Token![=]>>()?
            .map(|_| input.parse())
            .transpose()?;
        let option = wrapped(&ty, "Option");
        let (passing, element) = classify(option.unwrap_or(&ty));
        let contents = ["Buffer", "Pinned", "Slice", "SliceMut", "Vec"]
            .iter()
            .find_map(|name| wrapped(element, name));
        let passing = match (contents, passing) {
            (None, passing) => passing,
            (Some(_), Passing::Borrowed { mutable, .. }) => Passing::Borrowed {
                slice: true,
                mutable,
            },
            (Some(_), _) => Passing::Borrowed {
                slice: true,
                mutable: wrapped(element, "Slice").is_none(),
            },
        };
        let (nullable, element) = (option.is_some(), contents.unwrap_or(element).clone());
        let names_container = contents.is_some();
        Ok(Self {
            name,
            ty,
            passing,
            nullable,
            names_container,
            element,
            derived,
        })
    }
}

/// Looks through the invisible brackets that `macro_rules!` puts round a type.
fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        _ => ty,
    }
}

/// The `T` of `wrapper<T>`.
fn wrapped<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
    let Type::Path(path) = ungrouped(ty) else {
        return None;
    };
    let last = path.path.segments.last()?;
    let PathArguments::AngleBracketed(generics) = &last.arguments else {
        return None;
    };
    match generics.args.first()? {
        GenericArgument::Type(inner) if last.ident == wrapper => Some(ungrouped(inner)),
        _ => None,
    }
}

fn classify(ty: &Type) -> (Passing, &Type) {
    match ungrouped(ty) {
        Type::Reference(reference) => {
            let mutable = reference.mutability.is_some();
            match ungrouped(&reference.elem) {
                Type::Slice(slice) => (
                    Passing::Borrowed {
                        slice: true,
                        mutable,
                    },
                    ungrouped(&slice.elem),
                ),
                element => (
                    Passing::Borrowed {
                        slice: false,
                        mutable,
                    },
                    element,
                ),
            }
        }
        Type::Ptr(pointer) => {
            let mutable = matches!(pointer.mutability, syn::PointerMutability::Mut(_));
            (Passing::Raw { mutable }, ungrouped(&pointer.elem))
        }
        ty => wrapped(ty, "Local")
            .map(|element| (Passing::Local, element))
            .or_else(|| wrapped(ty, "DevicePtr").map(|element| (Passing::DevicePtr, element)))
            .unwrap_or((Passing::Value, ty)),
    }
}
