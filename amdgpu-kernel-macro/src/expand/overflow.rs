//! Overflow checks in the parts of a condition that must keep Rust's own types: branches, blocks,
//! receivers, indices and arguments.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{
    BinOp, Error, Expr, ExprBinary, ExprCast, ExprMethodCall, ExprPath, Lit, Macro, Pat, Token,
    Type, UnOp,
};

use crate::syntax::primitive;

const UNCHECKABLE: &str = "the arithmetic in this macro's arguments cannot be checked for \
    overflow; compute it first, as in `{ let n = w * h; name!(n) }`";

const BY_PATH: &str = "this could wrap unchecked; write it as an operator or a method call, as in \
    `w.pow(2)` or `|a, b| a * b`";

const NO_WIDTH: &str = "nothing gives this `!` a width, since integers of any type mix here; \
    write the literal's type, as in `!0u32`";

/// `expr` with each operator and cast checked. It must stand in a closure that gives an `Option`,
/// under `catch_overflow`.
pub(super) fn checked(private: &TokenStream, expr: &Expr) -> Expr {
    let mut expr = expr.clone();
    let mut checker = Checker {
        private,
        can_return: true,
        has_type: false,
    };
    checker.visit_expr_mut(&mut expr);
    expr
}

struct Checker<'a> {
    private: &'a TokenStream,
    /// Whether `return` leaves the whole condition, and not a closure in it.
    can_return: bool,
    /// Whether the place of the visited expression gives a bare literal its type.
    has_type: bool,
}

fn locals() -> [Ident; 2] {
    ["left", "right"].map(|name| Ident::new(name, Span::mixed_site()))
}

impl Checker<'_> {
    fn number(&self, place: impl ToTokens) -> TokenStream {
        let private = self.private;
        quote!(#private::Probe(&#place).number())
    }

    fn require(&self, test: TokenStream) -> TokenStream {
        let private = self.private;
        if self.can_return {
            quote!(if !#test { return ::core::option::Option::None; })
        } else {
            quote!(if !#test { #private::raise_overflow(); })
        }
    }

    fn binary(&self, binary: &ExprBinary) -> Option<TokenStream> {
        let (operator, assigns) = match binary.op {
            BinOp::Add(_) => (quote!(Add), false),
            BinOp::Sub(_) => (quote!(Sub), false),
            BinOp::Mul(_) => (quote!(Mul), false),
            BinOp::Div(_) | BinOp::Rem(_) => (quote!(Div), false),
            BinOp::Shl(_) => (quote!(Shl), false),
            BinOp::Shr(_) => (quote!(Shr), false),
            BinOp::AddAssign(_) => (quote!(Add), true),
            BinOp::SubAssign(_) => (quote!(Sub), true),
            BinOp::MulAssign(_) => (quote!(Mul), true),
            BinOp::DivAssign(_) | BinOp::RemAssign(_) => (quote!(Div), true),
            BinOp::ShlAssign(_) => (quote!(Shl), true),
            BinOp::ShrAssign(_) => (quote!(Shr), true),
            _ => return None,
        };
        let private = self.private;
        let [a, b] = locals();
        let ExprBinary {
            left, op, right, ..
        } = binary;
        let (operands, pattern, place) = if assigns {
            (quote!((#right, &mut #left)), quote!((#b, #a)), quote!(*#a))
        } else {
            (quote!((#left, #right)), quote!((#a, #b)), quote!(#a))
        };
        let first = self.number(&place);
        let second = self.number(&b);
        let check = self.require(quote!(#first.allows(#private::Operator::#operator, #second)));
        Some(quote!(match #operands { #pattern => { #check #place #op #b } }))
    }

    fn negation(&self, operand: &Expr) -> TokenStream {
        let [value, _] = locals();
        let number = self.number(&value);
        let check = self.require(quote!(#number.allows_negation()));
        quote!(match (#operand,) { (#value,) => { #check -#value } })
    }

    fn cast(&self, cast: &ExprCast) -> TokenStream {
        let ExprCast { expr, ty, .. } = cast;
        let [value, before] = locals();
        let number = self.number(&value);
        let check = self.require(quote!(#before.fits(#number)));
        let step =
            |ty: TokenStream| quote!(let #before = #number; let #value = #value as #ty; #check);
        // An enum, a `char` or an address has a value to check only once it is an integer.
        let widen = is_integer(ty).then(|| step(quote!(::core::primitive::i128)));
        let narrow = step(ty.to_token_stream());
        quote!(match (#expr,) { (#value,) => { #widen #narrow #value } })
    }

    /// A call of a method that wraps for integers. `call` is all that follows its dot.
    fn method(
        &self,
        receiver: impl ToTokens,
        name: &Ident,
        call: TokenStream,
    ) -> Option<TokenStream> {
        let stand_in = stand_in(name)?;
        let private = self.private;
        let [value, lost] = locals();
        let check = self.require(quote!((!#lost.get())));
        Some(quote! {
            match (#receiver, ::core::cell::Cell::new(false)) {
                (#value, #lost) => {
                    #[allow(unused_imports)]
                    use #private::OtherReceiver as _;
                    let #value = #private::Receiver(#value, &#lost).#stand_in.#call;
                    #check
                    #value
                }
            }
        })
    }

    /// `matches!(value, pattern if guard)`.
    fn matches_arguments(&mut self, input: ParseStream<'_>) -> syn::Result<TokenStream> {
        let mut value: Expr = input.parse()?;
        self.visit_expr_mut(&mut value);
        input.parse::<Token![,]>()?;
        let pattern = Pat::parse_multi_with_leading_vert(input)?;
        let keyword: Option<Token![if]> = input.parse()?;
        let guard = self.arguments(input)?;
        Ok(quote!(#value, #pattern #keyword #guard))
    }

    /// Expressions with `,` or `;` between them.
    fn arguments(&mut self, input: ParseStream<'_>) -> syn::Result<TokenStream> {
        let mut tokens = TokenStream::new();
        while !input.is_empty() {
            let mut argument: Expr = input.parse()?;
            self.visit_expr_mut(&mut argument);
            argument.to_tokens(&mut tokens);
            if let Some(semicolon) = input.parse::<Option<Token![;]>>()? {
                semicolon.to_tokens(&mut tokens);
            } else if !input.is_empty() {
                input.parse::<Token![,]>()?.to_tokens(&mut tokens);
            }
        }
        Ok(tokens)
    }
}

impl VisitMut for Checker<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let is_inverted = matches!(expr, Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)));
        if is_inverted && !self.has_type && is_untyped(expr) {
            *expr = Expr::Verbatim(Error::new_spanned(&*expr, NO_WIDTH).into_compile_error());
            return;
        }
        let had_type = self.has_type;
        self.has_type = match expr {
            Expr::Call(_) | Expr::MethodCall(_) | Expr::Struct(_) => true,
            Expr::Binary(_) => had_type || !is_untyped(expr),
            Expr::Paren(_) | Expr::Group(_) | Expr::Unary(_) => had_type,
            _ => false,
        };
        let could_return = self.can_return;
        self.can_return &= !matches!(expr, Expr::Closure(_) | Expr::Async(_));
        match expr {
            // The compiler evaluates constants, and refuses those that overflow.
            Expr::Const(_) => {}
            Expr::Repeat(repeat) => self.visit_expr_mut(&mut repeat.expr),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
        self.can_return = could_return;
        self.has_type = had_type;

        let replacement = match &*expr {
            Expr::Binary(binary) => self.binary(binary),
            // A literal takes its type from the sign or the cast, and the compiler checks its range.
            Expr::Unary(unary) if matches!(*unary.expr, Expr::Lit(_)) => None,
            Expr::Cast(cast) if is_bare_integer(&cast.expr) => None,
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
                Some(self.negation(&unary.expr))
            }
            Expr::Cast(cast) if !matches!(*cast.ty, Type::Ptr(_) | Type::Reference(_)) => {
                Some(self.cast(cast))
            }
            Expr::MethodCall(call) => {
                let ExprMethodCall {
                    method,
                    turbofish,
                    args,
                    ..
                } = call;
                self.method(&call.receiver, method, quote!(#method #turbofish(#args)))
            }
            Expr::Path(path) if names_a_wrapping_method(path) => {
                Some(Error::new_spanned(path, BY_PATH).into_compile_error())
            }
            _ => None,
        };
        if let Some(replacement) = replacement {
            *expr = Expr::Verbatim(quote!((#replacement)));
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        if !has_arithmetic(call.tokens.clone()) {
            return;
        }
        let name = call.path.segments.last();
        let is_matches = name.is_some_and(|name| name.ident == "matches");
        let could_return = self.can_return;
        // Any other macro may put its arguments in a closure.
        self.can_return &= is_matches;
        let parser = |input: ParseStream<'_>| {
            if is_matches {
                self.matches_arguments(input)
            } else {
                self.arguments(input)
            }
        };
        let parsed = parser.parse2(call.tokens.clone());
        self.can_return = could_return;
        match parsed {
            Ok(tokens) => call.tokens = tokens,
            Err(_) => {
                let error = Error::new_spanned(&*call, UNCHECKABLE).into_compile_error();
                *call = syn::parse_quote!(#error);
            }
        }
    }

    // Items are functions and constants like any other, and types hold only constants.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_type_mut(&mut self, _: &mut Type) {}
    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
}

/// The call that gives a checking receiver for the method `name`, if that can wrap.
fn stand_in(name: &Ident) -> Option<TokenStream> {
    Some(match name.to_string().as_str() {
        "pow" | "abs" | "next_power_of_two" | "next_multiple_of" => quote!(integer()),
        "sum" => quote!(terms(0, ::core::primitive::i128::checked_add)),
        "product" => quote!(terms(1, ::core::primitive::i128::checked_mul)),
        _ => return None,
    })
}

/// Whether a path such as `u32::pow` or `Mul::mul` may name such a method, or an operator's.
fn names_a_wrapping_method(path: &ExprPath) -> bool {
    let mut segments = path.path.segments.iter().rev();
    let wraps = segments.next().is_some_and(|last| {
        let operators = ["add", "sub", "mul", "neg", "shl"];
        stand_in(&last.ident).is_some() || operators.iter().any(|name| last.ident == name)
    });
    let is_a_type = segments.next().is_some_and(|owner| {
        owner.ident.to_string().starts_with(char::is_uppercase)
            || is_integer(&syn::parse_quote!(#owner))
    });
    wraps && (is_a_type || path.qself.is_some())
}

fn is_integer(ty: &Type) -> bool {
    let is_size = matches!(ty.to_token_stream().to_string().as_str(), "usize" | "isize");
    is_size || primitive(ty).is_some_and(|scalar| scalar.is_integer())
}

/// Whether an integer expression is made of literals with no suffix, and so would be an `i32`.
pub(super) fn is_untyped(expr: &Expr) -> bool {
    match expr {
        Expr::Paren(paren) => is_untyped(&paren.expr),
        Expr::Group(group) => is_untyped(&group.expr),
        Expr::Unary(unary) => is_untyped(&unary.expr),
        Expr::Binary(binary) => match binary.op {
            BinOp::Shl(_) | BinOp::Shr(_) => is_untyped(&binary.left),
            _ => is_untyped(&binary.left) && is_untyped(&binary.right),
        },
        _ => is_bare_integer(expr),
    }
}

fn is_bare_integer(expr: &Expr) -> bool {
    let Expr::Lit(literal) = expr else {
        return false;
    };
    matches!(&literal.lit, Lit::Int(number) if number.suffix().is_empty())
}

fn has_arithmetic(tokens: TokenStream) -> bool {
    let mut previous = ' ';
    tokens.into_iter().any(|token| {
        let before = std::mem::replace(&mut previous, ' ');
        match token {
            TokenTree::Group(group) => has_arithmetic(group.stream()),
            TokenTree::Ident(word) => {
                word == "as" || (".:".contains(before) && stand_in(&word).is_some())
            }
            TokenTree::Literal(_) => false,
            TokenTree::Punct(mark) => {
                previous = mark.as_char();
                "+-*/%".contains(previous) || ("<>".contains(previous) && previous == before)
            }
        }
    })
}
