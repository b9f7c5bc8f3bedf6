//! From a generic declaration to a plain one for each choice of its members.

use amdgpu_object::signature::{ParamKind, Signature, Type};
use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Error, LitStr, Result, TypeParamBound};

use super::bundle::Bundle;
use super::catalog::single_bundle;
use super::kernel::Kernel;
use super::scope::{Function, Instance, Target};
use super::spellings::{Pattern, number};
use crate::syntax::{Declaration, Generic, GenericKind, Head, Member, Param, Params, TypeSet};
use crate::text::{listed, param_label};

/// How many kernels one declaration may stand for.
const MAX_INSTANCES: usize = 4096;

/// The kernels for one choice of members: several only for C++ overloads.
pub(super) struct Found<'a> {
    /// The index of each parameter's member.
    choice: Vec<usize>,
    name: String,
    pub(super) kernels: Vec<Kernel<'a>>,
}

/// Gives each type parameter that lists no members those of the set that bounds it.
pub(super) fn fill_members(generics: &mut [Generic], sets: &[TypeSet]) -> Result<()> {
    for generic in generics {
        if let GenericKind::Type(bounds) = &generic.kind
            && generic.members.is_empty()
        {
            let Some(set) = sets.iter().find(|set| is_bound(set, bounds)) else {
                let name = &generic.name;
                let message = format!(
                    "`{name}` has no members; put `in [f32, f64]` after it and its bounds, or \
                     bound it by a `trait Name in [f32, f64];` of this `kernel!`"
                );
                return Err(Error::new(name.span(), message));
            };
            generic.members.clone_from(&set.members);
        }
    }
    Ok(())
}

fn is_bound(set: &TypeSet, bounds: &[TypeParamBound]) -> bool {
    bounds.iter().any(
        |bound| matches!(bound, TypeParamBound::Trait(bound) if bound.path.is_ident(&set.head.name)),
    )
}

/// The kernels for each choice of members. Only an `#[optional]` declaration may lack some.
pub(super) fn find<'a>(
    bundles: &[&'a Bundle],
    declaration: &Declaration,
) -> Result<Vec<Found<'a>>> {
    let Declaration { head, generics, .. } = declaration;
    let patterns = Pattern::all(head, generics)?;
    let mut found = Vec::new();
    for choice in choices(head, generics)? {
        let members = chosen(generics, &choice);
        let names: Vec<_> = patterns.iter().map(|form| form.names(&members)).collect();
        let mut hits = Vec::new();
        for name in names.iter().flatten() {
            let mut kernels = Vec::new();
            for bundle in bundles {
                kernels.extend(Kernel::called(bundle, name));
            }
            let homes = kernels.iter().map(|kernel| kernel.bundle);
            single_bundle(homes, &format!("kernel `{name}`"), head.device_name().1)?;
            if !kernels.is_empty() {
                hits.push(Found {
                    choice: choice.clone(),
                    name: name.clone(),
                    kernels,
                });
            }
        }
        if hits.len() > 1 {
            let message = format!(
                "{} all fit {}; {}",
                listed(hits.iter().map(|hit| &hit.name)),
                settings(generics, &members),
                naming_advice(generics, &members),
            );
            return Err(Error::new(head.device_name().1, message));
        }
        if hits.is_empty() && head.optional.is_none() {
            return Err(missing(bundles, declaration, &members, &patterns));
        }
        found.extend(hits);
    }
    Ok(found)
}

fn choices(head: &Head, generics: &[Generic]) -> Result<Vec<Vec<usize>>> {
    let mut choices = vec![Vec::new()];
    for generic in generics {
        if choices.len() * generic.members.len() > MAX_INSTANCES {
            let message = format!("this stands for over {MAX_INSTANCES} kernels; split it up");
            return Err(Error::new(head.name.span(), message));
        }
        let mut longer = Vec::new();
        for choice in choices {
            longer.extend((0..generic.members.len()).map(|index| [&choice[..], &[index]].concat()));
        }
        choices = longer;
    }
    Ok(choices)
}

fn chosen<'g>(generics: &'g [Generic], choice: &[usize]) -> Vec<&'g Member> {
    let pairs = generics.iter().zip(choice);
    pairs
        .map(|(generic, &index)| &generic.members[index])
        .collect()
}

fn missing(
    bundles: &[&Bundle],
    declaration: &Declaration,
    members: &[&Member],
    patterns: &[Pattern],
) -> Error {
    let mut wanted = Vec::new();
    let mut kin = Vec::new();
    for pattern in patterns {
        wanted.push(format!("`{}`", pattern.names(members)[0]));
        let kernels = bundles.iter().flat_map(|bundle| Kernel::all(bundle));
        let names = kernels.map(|kernel| kernel.display_name());
        kin.extend(names.filter(|name| name.contains(&pattern.stem)));
    }
    let message = format!(
        "no kernel for {}: the bundle {} lacks {}, and of that kind has {}\n\
         Build that kernel, or leave the member out. With `#[optional]`, a missing kernel is an \
         error at launch. If it has another name, {}",
        settings(&declaration.generics, members),
        listed(bundles.iter().map(|bundle| &bundle.name)),
        wanted.join(" and "),
        listed(kin),
        naming_advice(&declaration.generics, members),
    );
    Error::new(declaration.head.device_name().1, message)
}

fn settings(generics: &[Generic], members: &[&Member]) -> String {
    let pairs = generics.iter().zip(members);
    listed(pairs.map(|(generic, member)| format!("{} = {}", generic.name, member.label())))
}

fn naming_advice(generics: &[Generic], members: &[&Member]) -> String {
    format!(
        "give the form of the names, as in `#[symbol = \"name_{{{}}}\"]`, or a member's spelling, as \
         in `{} => \"word\"`",
        generics[0].name,
        members[0].label()
    )
}

/// The plain declaration of one kernel of `declaration`.
pub(super) fn instance<'a>(declaration: &Declaration, found: Found<'a>) -> Result<Instance<'a>> {
    let mut head = declaration.head.clone();
    head.symbol = Some(LitStr::new(&found.name, head.device_name().1));
    let mut params = declaration.params.clone();
    let members = chosen(&declaration.generics, &found.choice);
    let member_for = |word: &Ident| {
        let mut pairs = declaration.generics.iter().zip(&members);
        let pair = pairs.find(|(generic, _)| generic.name == *word);
        pair.map(|(_, member)| member.tokens.clone())
    };
    for param in params.iter_mut().flat_map(|params| &mut params.list) {
        let element = substituted(param.element.to_token_stream(), &member_for);
        param.instance = Some(syn::parse2(element)?);
    }
    Ok(Instance {
        choice: found.choice,
        function: Function {
            declaration: Declaration {
                head,
                generics: Vec::new(),
                params,
                conditions: Vec::new(),
            },
            target: Target::Candidates(found.kernels),
        },
    })
}

/// `tokens` with some words replaced. An error in a replacement points at the word.
fn substituted(
    tokens: TokenStream,
    replace: &dyn Fn(&Ident) -> Option<TokenStream>,
) -> TokenStream {
    let mut out = TokenStream::new();
    let mut is_in_path = false;
    for token in tokens {
        let is_colon = matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':');
        match token {
            TokenTree::Group(group) => {
                let mut inner = Group::new(group.delimiter(), substituted(group.stream(), replace));
                inner.set_span(group.span());
                out.extend([TokenTree::Group(inner)]);
            }
            TokenTree::Ident(word) if !is_in_path => match replace(&word) {
                Some(tokens) => out.extend(tokens.into_iter().map(|mut token| {
                    token.set_span(token.span().located_at(word.span()));
                    token
                })),
                None => out.extend([TokenTree::Ident(word)]),
            },
            other => out.extend([other]),
        }
        is_in_path = is_colon;
    }
    out
}

/// What the signatures of all instances have in common. A type that follows a generic parameter is
/// `void` there, and the second result has that parameter's name in its place.
pub(super) fn common_signature(
    generics: &[Generic],
    found: &[Found<'_>],
    signatures: &[Signature],
) -> std::result::Result<(Signature, Vec<Option<Ident>>), String> {
    let mut common = signatures[0].clone();
    let mut names = Vec::new();
    for (index, param) in common.params.iter_mut().enumerate() {
        let others = || signatures.iter().map(|other| other.params.get(index));
        let elements: Vec<_> = others().map(|other| other?.kind.element()).collect();
        let follows = |place: usize| {
            found.iter().zip(&elements).all(|(found, element)| {
                let scalar = number(&generics[place].members[found.choice[place]]);
                matches!(element, Some(Type::Scalar(own)) if Some(*own) == scalar)
            })
        };
        let mut types = generics.iter().enumerate();
        let generic = types.find(|(place, generic)| {
            matches!(generic.kind, GenericKind::Type(_)) && follows(*place)
        });
        if generic.is_none() && elements.iter().any(|element| *element != elements[0]) {
            return Err(format!(
                "parameter {} differs among these kernels, and is not one of the generic types; \
                 write the parameters out",
                param_label(param, index)
            ));
        }
        for other in others().flatten() {
            if let ParamKind::Global { access, .. } = &mut param.kind
                && let ParamKind::Global { access: theirs, .. } = other.kind
            {
                *access = theirs.max(*access);
            }
        }
        if generic.is_some()
            && let ParamKind::Value(ty)
            | ParamKind::Global { pointee: ty, .. }
            | ParamKind::Local { pointee: ty } = &mut param.kind
        {
            *ty = Type::Void;
        }
        names.push(generic.map(|(_, generic)| generic.name.clone()));
    }
    Ok((common, names))
}

/// Puts `names`, from [`common_signature`], where inference wrote `_`.
pub(super) fn name_types(params: &mut Params, names: Vec<Option<Ident>>) -> Result<()> {
    for (param, name) in params.list.iter_mut().zip(names) {
        if let Some(name) = name {
            let fill = |word: &Ident| (word == "_").then(|| name.to_token_stream());
            let ty = syn::parse2(substituted(param.ty.to_token_stream(), &fill))?;
            *param = Param::new(param.name.clone(), ty, None);
        }
    }
    Ok(())
}
