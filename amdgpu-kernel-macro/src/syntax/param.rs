//! A declaration's parameters, and how the form of each type passes it.

use amdgpu_object::signature::Scalar;
use proc_macro2::Span;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, GenericArgument, Ident, PathArguments, Result, Token, Type, parenthesized};

use super::head::parse_name;

/// The types that callers pass for a slice, which people also write in declarations.
const CONTAINERS: [&str; 5] = ["Buffer", "Pinned", "Slice", "SliceMut", "Vec"];

#[derive(Clone)]
pub(crate) struct Params {
    pub(crate) list: Vec<Param>,
    pub(crate) close: Span,
}

#[derive(Clone)]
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
    /// The element for one kernel of a generic declaration.
    pub(crate) instance: Option<Type>,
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

impl Parse for Params {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let list;
        let close = parenthesized!(list in input).span.close();
        let list = list.parse_terminated(Param::parse, Token![,])?;
        Ok(Self {
            list: list.into_iter().collect(),
            close,
        })
    }
}

impl Parse for Param {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let name = parse_name(input)?;
        input.parse::<Token![:]>()?;
        let ty: Type = input.parse()?;
        let mut derived = None;
        if input.parse::<Option<Token![=]>>()?.is_some() {
            derived = Some(input.parse()?);
        }
        Ok(Self::new(name, ty, derived))
    }
}

impl Param {
    pub(crate) fn new(name: Ident, ty: Type, derived: Option<Expr>) -> Self {
        let option = wrapped(&ty, "Option");
        let (mut passing, element) = classify(option.unwrap_or(&ty));
        // A container is an error. It counts as the slice that was meant, so that it is the only one.
        let contents = CONTAINERS.iter().find_map(|name| wrapped(element, name));
        if contents.is_some() {
            let mutable = match passing {
                Passing::Borrowed { mutable, .. } => mutable,
                _ => wrapped(element, "Slice").is_none(),
            };
            passing = Passing::Borrowed {
                slice: true,
                mutable,
            };
        }
        Self {
            name,
            passing,
            nullable: option.is_some(),
            names_container: contents.is_some(),
            element: contents.unwrap_or(element).clone(),
            instance: None,
            derived,
            ty,
        }
    }

    /// The type to compare with the device's.
    pub(crate) fn compared(&self) -> &Type {
        ungrouped(self.instance.as_ref().unwrap_or(&self.element))
    }
}

/// The scalar that a type names without help from the compiler.
pub(crate) fn primitive(ty: &Type) -> Option<Scalar> {
    let Type::Path(path) = ty else { return None };
    let name = path.path.get_ident()?.to_string();
    Scalar::all().find(|scalar| scalar.is_primitive() && scalar.rust_name() == name)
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
            let (slice, element) = match ungrouped(&reference.elem) {
                Type::Slice(slice) => (true, ungrouped(&slice.elem)),
                element => (false, element),
            };
            (Passing::Borrowed { slice, mutable }, element)
        }
        Type::Ptr(pointer) => {
            let mutable = matches!(pointer.mutability, syn::PointerMutability::Mut(_));
            (Passing::Raw { mutable }, ungrouped(&pointer.elem))
        }
        ty => {
            if let Some(element) = wrapped(ty, "Local") {
                (Passing::Local, element)
            } else if let Some(element) = wrapped(ty, "DevicePtr") {
                (Passing::DevicePtr, element)
            } else {
                (Passing::Value, ty)
            }
        }
    }
}
