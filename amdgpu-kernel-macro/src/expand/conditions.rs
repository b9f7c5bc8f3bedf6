//! Launch conditions and derived arguments, rewritten so that their arithmetic cannot wrap.

use amdgpu_object::signature::Scalar;
use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Lit, Type, UnOp};

use super::overflow::{checked, is_untyped};
use crate::syntax::{Param, Passing, primitive};

/// Writes the statements that run before a launch of one kernel.
pub(super) struct Guards<'a> {
    pub(super) private: &'a TokenStream,
    pub(super) kernel: &'a str,
}

impl Guards<'_> {
    /// Returns an error unless `condition` holds.
    pub(super) fn require(&self, condition: &Expr) -> TokenStream {
        let condition = &with_parentheses(condition);
        let [left, right] = ["left", "right"].map(|name| Ident::new(name, Span::mixed_site()));
        let text = condition.to_token_stream().to_string();
        let overflow = self.fail(&text, quote!("it overflows or divides by zero".into()));
        let (values, holds, shown);
        match ungrouped(condition) {
            Expr::Binary(test) if is_comparison(&test.op) => {
                let a = self.exact(&test.left);
                let b = self.exact(&test.right);
                let op = &test.op;
                let sides = "the left side is {:?} and the right side is {:?}";
                values = quote!((#a, #b));
                holds = quote!(#left #op #right);
                shown = quote!(::std::format!(#sides, #left, #right));
            }
            _ => {
                let value = self.exact(condition);
                values = quote!((#value, true));
                holds = quote!(#left == #right);
                shown = quote!("it is false".into());
            }
        }
        let unmet = self.fail(&text, shown);
        let private = self.private;
        quote! {
            match #private::catch_overflow(|| ::core::option::Option::Some(#values)) {
                ::core::option::Option::Some((#left, #right)) if #holds => {}
                ::core::option::Option::Some((#left, #right)) => #unmet,
                ::core::option::Option::None => #overflow,
            }
        }
    }

    /// Binds a derived parameter, or returns an error if its value does not fit its type.
    pub(super) fn derive(&self, param: &Param, ty: &TokenStream, value: &Expr) -> TokenStream {
        let value = &with_parentheses(value);
        let name = &param.name;
        let is_float = matches!(primitive(&param.element), Some(Scalar::F32 | Scalar::F64));
        let private = self.private;
        let text = format!(
            "{name}: {} = {}",
            param.ty.to_token_stream(),
            value.to_token_stream()
        );
        let unfit = self.fail(
            &text,
            quote!("the value overflows or does not fit that type".into()),
        );
        let convert = |value| quote!(<#ty as ::core::convert::TryFrom<_>>::try_from(#value).ok());
        let value = match ungrouped(value) {
            Expr::Lit(_) => return quote!(let #name: #ty = #value;),
            _ if is_float || param.passing != Passing::Value => {
                let value = checked(private, value);
                quote!(::core::option::Option::<#ty>::Some(#value))
            }
            Expr::Binary(_) | Expr::Cast(_) => convert(self.exact(value)),
            _ => convert(checked(private, value).into_token_stream()),
        };
        quote! {
            let ::core::option::Option::Some(#name) = #private::catch_overflow(|| #value) else {
                #unfit
            };
        }
    }

    fn fail(&self, condition: &str, values: TokenStream) -> TokenStream {
        let Self { private, kernel } = self;
        let error = quote!(#private::condition_failed(#kernel, #condition, #values));
        quote!(return ::core::result::Result::Err(#error))
    }

    /// The expression in wide types, leaving the enclosing closure with `None` on overflow.
    fn exact(&self, expr: &Expr) -> TokenStream {
        let private = self.private;
        match ungrouped(expr) {
            // In `sum & !mask`, the bits of the sum that are beyond the mask's type must stay.
            Expr::Binary(binary)
                if matches!(binary.op, BinOp::BitAnd(_))
                    && is_inverted(&binary.left) != is_inverted(&binary.right) =>
            {
                let a = self.mask(&binary.left);
                let b = self.mask(&binary.right);
                quote!((#a & #b))
            }
            Expr::Binary(binary) => {
                let a = self.exact(&binary.left);
                let b = self.exact(&binary.right);
                let op = &binary.op;
                let function = match op {
                    BinOp::Add(_) => quote!(Arithmetic::add),
                    BinOp::Sub(_) => quote!(Arithmetic::sub),
                    BinOp::Mul(_) => quote!(Arithmetic::mul),
                    BinOp::Div(_) => quote!(Arithmetic::div),
                    BinOp::Rem(_) => quote!(Arithmetic::rem),
                    BinOp::Shl(_) => quote!(shift_left),
                    BinOp::Shr(_) => quote!(shift_right),
                    _ => return quote!((#a #op #b)),
                };
                quote!(#private::#function(#a, #b)?)
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
                let value = self.exact(&unary.expr);
                quote!(#private::Arithmetic::neg(#value)?)
            }
            // `!` of an integer depends on its width, so only that of a test is rewritten.
            Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) && is_test(&unary.expr) => {
                let value = self.exact(&unary.expr);
                quote!((!#value))
            }
            Expr::Cast(cast) if matches!(*cast.ty, Type::Infer(_)) => self.exact(&cast.expr),
            Expr::Cast(cast) => {
                let value = self.exact(&cast.expr);
                let ty = &cast.ty;
                quote!(#private::Operand::widen(#private::Cast::<#ty>::cast(#value)?))
            }
            // A bare literal would be an `i32`.
            Expr::Lit(syn::ExprLit {
                lit: Lit::Int(number),
                ..
            }) if number.suffix().is_empty() => {
                syn::LitInt::new(&format!("{}i128", number.base10_digits()), number.span())
                    .into_token_stream()
            }
            // A float's literal takes its type from the other operand.
            Expr::Lit(literal) if matches!(literal.lit, Lit::Float(_)) => literal.to_token_stream(),
            leaf => {
                // With the whole call at the leaf, a type that does not fit is one error, there.
                let path = private.clone().into_iter().map(|mut token| {
                    token.set_span(token.span().located_at(leaf.span()));
                    token
                });
                let value = checked(private, leaf);
                quote_spanned!(leaf.span()=> #(#path)*::Operand::widen(#value))
            }
        }
    }

    /// An operand of `&` in wide types, with each `!` applied at that width.
    fn mask(&self, expr: &Expr) -> TokenStream {
        let private = self.private;
        match ungrouped(expr) {
            _ if !is_inverted(expr) => self.exact(expr),
            Expr::Binary(binary) => {
                let a = self.mask(&binary.left);
                let b = self.mask(&binary.right);
                quote!((#a & #b))
            }
            Expr::Unary(unary) if is_untyped(expr) => {
                let value = self.exact(&unary.expr);
                quote!((!#value))
            }
            inverted => {
                let value = checked(private, inverted);
                quote!((!#private::Operand::widen(!#value)))
            }
        }
    }
}

/// `expr` with parentheses around each operation that a `macro_rules!` passed whole. The compiler
/// ignores the invisible ones in a procedural macro's output.
fn with_parentheses(expr: &Expr) -> Expr {
    fn show(tokens: TokenStream) -> TokenStream {
        let shown = tokens.into_iter().map(|token| {
            let TokenTree::Group(group) = &token else {
                return token;
            };
            let is_operation = group.delimiter() == Delimiter::None
                && matches!(
                    syn::parse2(group.stream()),
                    Ok(Expr::Binary(_) | Expr::Unary(_) | Expr::Cast(_) | Expr::Range(_))
                );
            let (delimiter, span) = match is_operation {
                true => (Delimiter::Parenthesis, Span::call_site()),
                false => (group.delimiter(), group.span()),
            };
            let mut group = Group::new(delimiter, show(group.stream()));
            group.set_span(span);
            group.into()
        });
        shown.collect()
    }
    syn::parse2(show(expr.to_token_stream())).unwrap_or_else(|_| expr.clone())
}

fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungrouped(&group.expr),
        Expr::Paren(paren) => ungrouped(&paren.expr),
        _ => expr,
    }
}

/// Whether an expression is `!a`, or `!a & !b`, of something other than tests.
fn is_inverted(expr: &Expr) -> bool {
    match ungrouped(expr) {
        Expr::Binary(binary) if matches!(binary.op, BinOp::BitAnd(_)) => {
            is_inverted(&binary.left) && is_inverted(&binary.right)
        }
        Expr::Unary(unary) => matches!(unary.op, UnOp::Not(_)) && !is_test(&unary.expr),
        _ => false,
    }
}

fn is_test(expr: &Expr) -> bool {
    match ungrouped(expr) {
        Expr::Binary(binary) => {
            is_comparison(&binary.op) || matches!(binary.op, BinOp::And(_) | BinOp::Or(_))
        }
        Expr::Unary(unary) => matches!(unary.op, UnOp::Not(_)) && is_test(&unary.expr),
        _ => false,
    }
}

fn is_comparison(op: &BinOp) -> bool {
    matches!(
        op,
        BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_)
    )
}
