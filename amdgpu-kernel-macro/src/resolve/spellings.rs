//! The names that one member of a generic declaration may have on the device.

use amdgpu_object::internal::cpp::number_names;
use amdgpu_object::signature::Scalar;
use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::{Error, Expr, Lit, Result};

use crate::syntax::{Generic, Head, Member};

/// What families call the numbers that Rust lacks, and the other crates' types for them.
const SHORT_NAMES: [(Scalar, &[&str]); 8] = [
    (Scalar::F16, &["f16"]),
    (Scalar::BF16, &["bf16"]),
    (Scalar::F8E4M3, &["f8_e4m3", "fp8_e4m3", "f8e4m3"]),
    (Scalar::F8E5M2, &["f8_e5m2", "fp8_e5m2", "f8e5m2"]),
    (Scalar::F8E4M3Fnuz, &["f8_e4m3_fnuz", "fp8_e4m3_fnuz"]),
    (Scalar::F8E5M2Fnuz, &["f8_e5m2_fnuz", "fp8_e5m2_fnuz"]),
    (Scalar::U64, &["u64", "usize"]),
    (Scalar::I64, &["i64", "isize"]),
];

/// A kernel's name, with a hole for each generic parameter.
pub(super) struct Pattern {
    /// The text before the first hole.
    pub(super) stem: String,
    /// Each hole's parameter by its index, and the text after it.
    holes: Vec<(usize, String)>,
}

impl Pattern {
    /// The one that `#[symbol]` gives with braces, or else a template's and a family's.
    pub(super) fn all(head: &Head, generics: &[Generic]) -> Result<Vec<Self>> {
        let (name, span) = head.device_name();
        let holes: Vec<_> = generics
            .iter()
            .map(|generic| format!("{{{}}}", generic.name.unraw()))
            .collect();
        let texts = if name.contains('{') {
            vec![name]
        } else {
            vec![
                format!("{name}<{}>", holes.join(", ")),
                format!("{name}_{}", holes.join("_")),
            ]
        };
        let mut patterns = Vec::new();
        for text in texts {
            let pattern = Self::parse(&text, &holes);
            patterns.push(pattern.map_err(|message| Error::new(span, message))?);
        }
        Ok(patterns)
    }

    fn parse(text: &str, known: &[String]) -> std::result::Result<Self, String> {
        let mut pieces = text.split('{');
        let stem = pieces.next().unwrap_or_default().to_owned();
        let mut holes = Vec::new();
        for piece in pieces {
            let (name, after) = piece.split_at(piece.find('}').map_or(piece.len(), |end| end + 1));
            let Some(index) = known.iter().position(|hole| hole[1..] == *name) else {
                let known = crate::text::listed(known);
                return Err(format!("`{{{name}` is no parameter; there are {known}"));
            };
            holes.push((index, after.to_owned()));
        }
        match known.iter().find(|hole| !text.contains(*hole)) {
            Some(hole) => Err(format!(
                "this name is the same for all members; put `{hole}` where theirs differ"
            )),
            None => Ok(Self { stem, holes }),
        }
    }

    /// The names that `members`, one for each parameter, may have. The likeliest comes first.
    pub(super) fn names(&self, members: &[&Member]) -> Vec<String> {
        let mut names = vec![self.stem.clone()];
        for (index, after) in &self.holes {
            let mut longer = Vec::new();
            for name in names {
                let words = if name.contains('<') {
                    template_words(members[*index])
                } else {
                    family_words(members[*index])
                };
                longer.extend(words.iter().map(|word| format!("{name}{word}{after}")));
            }
            names = longer;
        }
        names
    }
}

/// The number that a member's name stands for, as `f16`, `Half` and `DType::F16` all do.
pub(super) fn number(member: &Member) -> Option<Scalar> {
    let word = own_word(&member.tokens);
    let is_word = |name: &&str| name.eq_ignore_ascii_case(&word);
    match SHORT_NAMES.iter().find(|row| row.1.iter().any(is_word)) {
        Some(row) => Some(row.0),
        None => Scalar::all().find(|scalar| is_word(&scalar.rust_name())),
    }
}

fn template_words(member: &Member) -> Vec<String> {
    let given = member.spelling.as_ref().map(syn::LitStr::value);
    let Some(scalar) = number(member) else {
        return family_words(member);
    };
    // A set that spells `f16` as `fp16` for its families serves templates too.
    let names = number_names(scalar);
    match given {
        Some(given) if names.contains(&given.as_str()) => vec![given],
        _ => Vec::from_iter(names.iter().map(|name| (*name).to_owned()).chain(given)),
    }
}

fn family_words(member: &Member) -> Vec<String> {
    if let Some(given) = &member.spelling {
        return vec![given.value()];
    }
    let scalar = number(member);
    let mut words = Vec::new();
    if let Some((_, names)) = SHORT_NAMES.iter().find(|row| Some(row.0) == scalar) {
        words.extend(names.iter().map(|name| (*name).to_owned()));
    }
    let own = own_word(&member.tokens);
    for word in [snake_case(&own), own] {
        if !words.contains(&word) {
            words.push(word);
        }
    }
    words
}

/// An integer's digits, or the last part of a path.
fn own_word(tokens: &TokenStream) -> String {
    if let Ok(Expr::Lit(literal)) = syn::parse2(tokens.clone())
        && let Lit::Int(integer) = literal.lit
    {
        return integer.base10_digits().to_owned();
    }
    let text: String = tokens.to_string().split_whitespace().collect();
    let last = text.rsplit("::").next().unwrap_or_default();
    last.trim_start_matches("r#").to_owned()
}

/// `gelu_erf` for `GeluErf`, and `q4_0` for `Q4_0`.
fn snake_case(word: &str) -> String {
    let mut snake = String::new();
    let mut is_after_lowercase = false;
    for letter in word.chars() {
        if letter.is_uppercase() && is_after_lowercase {
            snake.push('_');
        }
        is_after_lowercase = letter.is_lowercase();
        snake.extend(letter.to_lowercase());
    }
    snake
}
