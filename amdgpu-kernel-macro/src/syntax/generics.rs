//! The parameters in a declaration's angle brackets, and the members that each ranges over.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, LitStr, Result, Token, Type, TypeParamBound, bracketed};

use super::head::{Head, parse_name};

/// `T: Bounds in […]`, `const N: u32 in […]` or `let n: u32 in […]`.
#[derive(Clone)]
pub(crate) struct Generic {
    pub(crate) name: Ident,
    pub(crate) kind: GenericKind,
    /// Empty until resolving, if a bound is to supply them.
    pub(crate) members: Vec<Member>,
}

#[derive(Clone)]
pub(crate) enum GenericKind {
    Type(Vec<TypeParamBound>),
    Const(Box<Type>),
    /// An argument of the function, which picks the kernel at run time.
    Let(Box<Type>),
}

/// A type or a value, with its spelling in kernels' names if that is given.
#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) tokens: TokenStream,
    pub(crate) spelling: Option<LitStr>,
}

/// `trait Name: Bounds in […]`: a list of types with a name.
pub(crate) struct TypeSet {
    pub(crate) head: Head,
    pub(crate) bounds: Vec<TypeParamBound>,
    pub(crate) members: Vec<Member>,
}

impl Member {
    /// The member as messages show it.
    pub(crate) fn label(&self) -> String {
        let text = self.tokens.to_string();
        text.replace(" :: ", "::").replace("- ", "-")
    }
}

/// The parameters, or none if no `<` follows.
pub(super) fn parse_generics(input: ParseStream<'_>) -> Result<Vec<Generic>> {
    let mut generics = Vec::new();
    if input.parse::<Option<Token![<]>>()?.is_none() {
        return Ok(generics);
    }
    while !input.peek(Token![>]) {
        generics.push(input.parse()?);
        if input.parse::<Option<Token![,]>>()?.is_none() {
            break;
        }
    }
    input.parse::<Token![>]>()?;
    Ok(generics)
}

impl Parse for Generic {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let is_const = input.parse::<Option<Token![const]>>()?.is_some();
        let is_let = !is_const && input.parse::<Option<Token![let]>>()?.is_some();
        let name = parse_name(input)?;
        if !is_const && !is_let {
            let kind = GenericKind::Type(parse_bounds(input)?);
            let mut members = Vec::new();
            if input.peek(Token![in]) {
                members = parse_members::<Type>(input)?;
            }
            return Ok(Self {
                name,
                kind,
                members,
            });
        }
        input.parse::<Token![:]>()?;
        let ty = input.parse()?;
        Ok(Self {
            name,
            kind: if is_const {
                GenericKind::Const(ty)
            } else {
                GenericKind::Let(ty)
            },
            members: parse_members::<Value>(input)?,
        })
    }
}

pub(super) fn parse_set(head: Head, input: ParseStream<'_>) -> Result<TypeSet> {
    Ok(TypeSet {
        head,
        bounds: parse_bounds(input)?,
        members: parse_members::<Type>(input)?,
    })
}

fn parse_bounds(input: ParseStream<'_>) -> Result<Vec<TypeParamBound>> {
    let mut bounds = Vec::new();
    let mut has_more = input.parse::<Option<Token![:]>>()?.is_some();
    while has_more {
        bounds.push(input.parse()?);
        has_more = input.parse::<Option<Token![+]>>()?.is_some();
    }
    Ok(bounds)
}

/// `in [a, b => "spelling"]`, where each member is an `M`.
fn parse_members<M: Parse + ToTokens>(input: ParseStream<'_>) -> Result<Vec<Member>> {
    if input.parse::<Option<Token![in]>>()?.is_none() {
        return Err(input.error("list the members here, as in `in [f32, f64]` or `in [32, 64]`"));
    }
    let list;
    let brackets = bracketed!(list in input);
    let mut members: Vec<Member> = Vec::new();
    while !list.is_empty() {
        let mut member = Member {
            tokens: list.parse::<M>()?.into_token_stream(),
            spelling: None,
        };
        if list.parse::<Option<Token![=>]>>()?.is_some() {
            member.spelling = Some(list.parse()?);
        }
        if members.iter().any(|known| known.label() == member.label()) {
            let message = format!("`{}` is listed twice; remove one", member.label());
            return Err(Error::new_spanned(member.tokens, message));
        }
        members.push(member);
        if !list.is_empty() {
            list.parse::<Token![,]>()?;
        }
    }
    if members.is_empty() {
        return Err(Error::new(brackets.span.join(), "list at least one member"));
    }
    Ok(members)
}

/// An expression that is also a pattern.
struct Value(Expr);

impl Parse for Value {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let value = input.parse()?;
        let mut inner = &value;
        while let Expr::Group(syn::ExprGroup { expr, .. })
        | Expr::Unary(syn::ExprUnary { expr, .. }) = inner
        {
            inner = expr;
        }
        if matches!(inner, Expr::Lit(_) | Expr::Path(_)) {
            return Ok(Self(value));
        }
        let message = "a member is a literal, a constant or an enum's variant";
        Err(Error::new_spanned(value, message))
    }
}

impl ToTokens for Value {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}
