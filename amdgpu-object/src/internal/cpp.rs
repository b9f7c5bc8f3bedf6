//! Names in C++: those of numbers, and the ways to write a kernel's or a variable's.

use std::collections::HashMap;

use crate::signature::Scalar;

/// What C++ calls each number, built-in types first. The classes are HIP's and CUDA's.
#[rustfmt::skip]
const NUMBERS: [(Scalar, &[&str]); 19] = [
    (Scalar::Bool, &["bool"]),
    (Scalar::I8, &["signed char", "char"]),
    (Scalar::U8, &["unsigned char"]),
    (Scalar::I16, &["short"]),
    (Scalar::U16, &["unsigned short"]),
    (Scalar::I32, &["int"]),
    (Scalar::U32, &["unsigned int"]),
    (Scalar::I64, &["long", "long long"]),
    (Scalar::U64, &["unsigned long", "unsigned long long"]),
    (Scalar::I128, &["__int128"]),
    (Scalar::U128, &["unsigned __int128"]),
    (Scalar::F32, &["float"]),
    (Scalar::F64, &["double"]),
    (Scalar::F16, &["_Float16", "half", "__half", "__half_raw"]),
    (Scalar::BF16, &["__bf16", "__hip_bfloat16", "__hip_bfloat16_raw", "hip_bfloat16", "__nv_bfloat16"]),
    (Scalar::F8E4M3, &["__hip_fp8_e4m3", "__nv_fp8_e4m3"]),
    (Scalar::F8E5M2, &["__hip_fp8_e5m2", "__nv_fp8_e5m2"]),
    (Scalar::F8E4M3Fnuz, &["__hip_fp8_e4m3_fnuz"]),
    (Scalar::F8E5M2Fnuz, &["__hip_fp8_e5m2_fnuz"]),
];

/// The classes that pack small floats together: the lane, how many, and the names.
#[rustfmt::skip]
const PACKED: [(Scalar, u8, &[&str]); 10] = [
    (Scalar::F16, 2, &["__half2", "__half2_raw"]),
    (Scalar::BF16, 2, &["__hip_bfloat162", "__hip_bfloat162_raw", "__nv_bfloat162"]),
    (Scalar::F8E4M3, 2, &["__hip_fp8x2_e4m3", "__nv_fp8x2_e4m3"]),
    (Scalar::F8E4M3, 4, &["__hip_fp8x4_e4m3", "__nv_fp8x4_e4m3"]),
    (Scalar::F8E5M2, 2, &["__hip_fp8x2_e5m2", "__nv_fp8x2_e5m2"]),
    (Scalar::F8E5M2, 4, &["__hip_fp8x4_e5m2", "__nv_fp8x4_e5m2"]),
    (Scalar::F8E4M3Fnuz, 2, &["__hip_fp8x2_e4m3_fnuz"]),
    (Scalar::F8E4M3Fnuz, 4, &["__hip_fp8x4_e4m3_fnuz"]),
    (Scalar::F8E5M2Fnuz, 2, &["__hip_fp8x2_e5m2_fnuz"]),
    (Scalar::F8E5M2Fnuz, 4, &["__hip_fp8x4_e5m2_fnuz"]),
];

/// The names that a number has as a template's argument.
pub fn number_names(scalar: Scalar) -> &'static [&'static str] {
    let row = NUMBERS.iter().find(|row| row.0 == scalar);
    row.map_or(&[], |row| row.1)
}

/// The lane and the number of lanes, if `name` is a class of HIP or CUDA that wraps small floats.
pub fn float_class(name: &str) -> Option<(Scalar, u8)> {
    // A user's own struct may be called `half`.
    if !name.starts_with("__") && !name.starts_with("hip_") {
        return None;
    }
    if let Some(row) = NUMBERS.iter().find(|row| row.1.contains(&name)) {
        return Some((row.0, 1));
    }
    let row = PACKED.iter().find(|row| row.2.contains(&name))?;
    Some((row.0, row.1))
}

/// The source name of a mangled C++ symbol, with no parameter list.
#[cfg(feature = "demangle")]
pub fn demangled(symbol: &str) -> Option<String> {
    // Without this prefix, `f` would be read as the type `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    let options = cpp_demangle::DemangleOptions::new()
        .no_params()
        .no_return_type();
    let mut name = Bounded(String::new());
    let parsed = cpp_demangle::Symbol::new(symbol).ok()?;
    parsed.structured_demangle(&mut name, &options).ok()?;
    Some(name.0)
}

/// Stands in for the demangler.
#[cfg(not(feature = "demangle"))]
pub fn demangled(_symbol: &str) -> Option<String> {
    None
}

/// A name in the making. A short symbol can stand for a name of any length.
#[cfg(feature = "demangle")]
struct Bounded(String);

#[cfg(feature = "demangle")]
impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        if self.0.len() > 1 << 14 {
            return Err(std::fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}

/// Symbols, by each way to write their names in the source.
#[derive(Debug, Default)]
pub struct SourceNames(HashMap<String, Vec<String>>);

impl SourceNames {
    /// Adds a symbol. `a::b<2U>` may also be written `::a::b<2U>`, `b<2U>`, `a::b` or `b`, and with
    /// `2` for `2U`.
    pub fn insert(&mut self, name: &str, symbol: &str) {
        let exact = comparable(name);
        for full in [plain_numbers(&exact), exact] {
            let (path, arguments) = full.split_at(full.find('<').unwrap_or(full.len()));
            let last = path.rsplit("::").next().unwrap_or(path);
            for spelling in [
                format!("::{full}"),
                format!("{last}{arguments}"),
                path.to_owned(),
                last.to_owned(),
                full.clone(),
            ] {
                let symbols = self.0.entry(spelling).or_default();
                if symbols.last().is_none_or(|last| last != symbol) {
                    symbols.push(symbol.to_owned());
                }
            }
        }
    }

    /// The symbols for which `name` is the name, or a short form of it.
    pub fn symbols(&self, name: &str) -> &[String] {
        let name = comparable(name);
        // A demangled name writes an integer's type in another way than the compiler does.
        let symbols = self
            .0
            .get(&name)
            .or_else(|| self.0.get(&plain_numbers(&name)));
        symbols.map_or(&[], Vec::as_slice)
    }

    /// The same, but a whole name wins over the short forms of others.
    pub fn find(&self, name: &str) -> &[String] {
        match self.symbols(&format!("::{name}")) {
            [] => self.symbols(name),
            whole => whole,
        }
    }
}

/// A name without the white space and the `&` before a function, in which spellings differ.
fn comparable(name: &str) -> String {
    let name: String = name.split_whitespace().collect();
    name.replace("<&", "<").replace(",&", ",")
}

/// A comparable name whose integer arguments lack their types: `k<(short)1,2UL>` becomes `k<1,2>`.
fn plain_numbers(name: &str) -> String {
    let mut plain = String::new();
    for piece in name.split_inclusive(['<', ',', '>']) {
        let argument = piece.trim_end_matches([',', '>']);
        let uncast = match argument.strip_prefix('(') {
            Some(cast) => cast.split_once(')').map_or(argument, |(_, value)| value),
            None => argument,
        };
        let number = uncast.trim_end_matches(['u', 'U', 'l', 'L']);
        if number.parse::<i128>().is_ok() {
            plain += number;
            plain += &piece[argument.len()..];
        } else {
            plain += piece;
        }
    }
    plain
}
