//! The items of one `kernel!`, and the argument of one `bundle!`.

use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Expr, LitStr, Result, Token, bracketed, token};

use super::generics::{Generic, TypeSet, parse_generics, parse_set};
use super::head::{Head, parse_name};
use super::param::{Param, Params};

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
    Set(TypeSet),
}

pub(crate) struct Declaration {
    pub(crate) head: Head,
    pub(crate) generics: Vec<Generic>,
    /// `None` if the signature is to be inferred.
    pub(crate) params: Option<Params>,
    pub(crate) conditions: Vec<Expr>,
}

impl Declaration {
    /// The parameters, or none if they are yet to be inferred.
    pub(crate) fn param_list(&self) -> &[Param] {
        self.params.as_ref().map_or(&[], |params| &params.list)
    }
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
        let items = input.parse_terminated(Item::parse, Token![;])?;
        Ok(Self {
            krate,
            items: items.into_iter().collect(),
        })
    }
}

impl Parse for Item {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let vis = input.parse()?;
        let is_struct = input.parse::<Option<Token![struct]>>()?.is_some();
        let is_module = !is_struct && input.parse::<Option<Token![mod]>>()?.is_some();
        let is_set = !is_struct && !is_module && input.parse::<Option<Token![trait]>>()?.is_some();
        // `unsafe` and `fn` are implied, but people write them.
        input.parse::<Option<Token![unsafe]>>()?;
        input.parse::<Option<Token![fn]>>()?;
        let mut head = Head::new(vis, parse_name(input)?);
        for attr in attrs {
            head.take_attribute(attr)?;
        }
        if !is_struct && !is_module && !is_set {
            return Ok(Self::Kernel(parse_declaration(head, input)?));
        }
        if let Some(span) = head.safe.or(head.optional) {
            return Err(Error::new(
                span,
                "this attribute is for a single kernel; remove it",
            ));
        }
        if is_struct {
            Ok(Self::Struct(head))
        } else if is_set {
            Ok(Self::Set(parse_set(head, input)?))
        } else {
            Ok(Self::Module(head))
        }
    }
}

fn parse_declaration(head: Head, input: ParseStream<'_>) -> Result<Declaration> {
    let generics = parse_generics(input)?;
    let mut params = None;
    if input.peek(token::Paren) {
        params = Some(input.parse()?);
    }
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
    Ok(Declaration {
        head,
        generics,
        params,
        conditions,
    })
}
