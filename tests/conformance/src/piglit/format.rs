//! The files that piglit's `cl-program-tester` reads: a `[config]` section, then `[test]` sections.

use std::collections::BTreeMap;
use std::ffi::CString;

use amdgpu_object::signature::{Scalar, Type};
use anyhow::{Context, Result, bail, ensure};

use crate::launch::{Argument, Launch};
use crate::values::{Expected, Number, Tolerance, fill, stride};

const MAX_BUFFER_BYTES: usize = 1 << 30;
const MAX_ARGUMENTS: usize = 256;
/// What an output buffer holds at first, so that a kernel that writes nothing cannot pass.
const UNWRITTEN: u8 = 0xa5;

/// The `key: value` lines of one section, in order.
#[derive(Clone, Debug, Default)]
pub struct Section(Vec<(String, String)>);

impl Section {
    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let lines = self.0.iter().filter(move |(name, _)| name == key);
        lines.map(|(_, value)| value.as_str())
    }

    pub fn get<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.all(key).last()
    }

    pub fn is_set(&self, key: &str) -> bool {
        matches!(self.get(key), Some("1" | "true"))
    }

    fn sizes(&self, key: &str, dimensions: usize) -> Result<Option<Vec<u64>>> {
        let Some(text) = self.get(key).filter(|text| !is_null(text)) else {
            return Ok(None);
        };
        let words = text.split_whitespace().take(dimensions);
        let sizes = words.map(|word| Ok(u64::try_from(integer(word)?)?));
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        ensure!(
            sizes.len() == dimensions,
            "{key} needs {dimensions} numbers"
        );
        Ok(Some(sizes))
    }
}

#[derive(Debug, Default)]
pub struct TestFile {
    pub config: Section,
    /// Each starts with the lines of `config`, which are its defaults.
    pub tests: Vec<Section>,
    /// The `[program source]` section.
    pub source: Option<String>,
}

impl TestFile {
    /// The description in the `/*! ... !*/` comment of an OpenCL file.
    pub fn comment(source: &str) -> Option<&str> {
        Some(source.split_once("/*!")?.1.rsplit_once("!*/")?.0)
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut file = Self::default();
        let mut in_source = false;
        let mut line = String::new();
        for raw in text.trim_start_matches('\u{feff}').lines() {
            let content = raw.split('#').next().unwrap_or_default().trim();
            let header = content.strip_prefix('[').and_then(|c| c.strip_suffix(']'));
            match (header.map(str::trim), &mut file.source) {
                (Some("config"), _) => in_source = false,
                (Some("test"), _) => {
                    in_source = false;
                    file.tests.push(file.config.clone());
                }
                (Some("program source"), source) => (in_source, *source) = (true, Some("".into())),
                (_, Some(source)) if in_source => source.extend([raw, "\n"]),
                (Some(other), _) => bail!("unknown section [{other}]"),
                (None, _) => {
                    line.extend([content.trim_end_matches('\\'), " "]);
                    if content.ends_with('\\') || line.trim().is_empty() {
                        continue;
                    }
                    let (key, value) = (line.split_once(':'))
                        .with_context(|| format!("`{}` is not `key: value`", line.trim()))?;
                    let section = file.tests.last_mut().unwrap_or(&mut file.config);
                    section.0.push((key.trim().into(), value.trim().into()));
                    line.clear();
                }
            }
        }
        Ok(file)
    }
}

/// A `[test]` section, ready to run.
#[derive(Debug)]
pub struct Case {
    /// A `NULL` buffer is [`Argument::Local`] here; only the kernel's signature can tell it
    /// from a null pointer.
    pub launch: Launch,
    pub expected: Vec<Expected>,
}

impl Case {
    pub fn uses_images(test: &Section) -> bool {
        let arguments = test.all("arg_in").chain(test.all("arg_out"));
        let mut kinds = arguments.filter_map(|text| text.split_whitespace().nth(1));
        test.is_set("need_image_support") || kinds.any(|kind| matches!(kind, "image" | "sampler"))
    }

    pub fn parse(test: &Section) -> Result<Self> {
        let dimensions = test.get("dimensions").map_or(Ok(1), integer)?;
        ensure!(
            (1..=3).contains(&dimensions),
            "dimensions must be 1, 2 or 3"
        );
        let dimensions = dimensions as usize;

        let mut arguments = BTreeMap::new();
        for text in test.all("arg_in") {
            let (parsed, argument) = argument(text).with_context(|| format!("arg_in: {text}"))?;
            arguments.insert(parsed.argument, argument);
        }
        let mut expected = Vec::new();
        for text in test.all("arg_out") {
            let (parsed, _) = argument(text).with_context(|| format!("arg_out: {text}"))?;
            let unwritten = || Argument::Buffer(vec![UNWRITTEN; parsed.bytes.len()]);
            arguments.entry(parsed.argument).or_insert_with(unwritten);
            expected.push(parsed);
        }
        if let Some(gap) = (0..arguments.len()).find(|index| !arguments.contains_key(index)) {
            bail!("argument {gap} is not given");
        }
        let launch = Launch {
            kernel: test.get("kernel_name").context("no kernel_name")?.into(),
            grid: (test.sizes("global_size", dimensions)?).unwrap_or(vec![1; dimensions]),
            workgroup: test.sizes("local_size", dimensions)?,
            offset: test.sizes("global_offset", dimensions)?,
            arguments: arguments.into_values().collect(),
        };
        Ok(Self { launch, expected })
    }
}

/// Reads `INDEX TYPE VALUES` or `INDEX buffer TYPE[N] VALUES [tolerance T [ulp]]`, both as an
/// output and as an input.
fn argument(text: &str) -> Result<(Expected, Argument)> {
    let (text, tolerance) = text.split_once("tolerance").unwrap_or((text, "0 ulp"));
    let tolerance = match tolerance.split_whitespace().collect::<Vec<_>>()[..] {
        [ulps, "ulp"] => Tolerance::Ulps(integer(ulps)?.try_into()?),
        [limit] => Tolerance::Absolute(float(limit)?),
        _ => bail!("a tolerance is a number, or a number and `ulp`"),
    };
    let words: Vec<_> = text.split_whitespace().collect();
    let (index, name, length, values) = match &words[..] {
        [index, "buffer", array, values @ ..] => {
            let array = array.strip_suffix(']').and_then(|a| a.split_once('['));
            let (name, length) = array.context("a buffer's type is written as `int[4]`")?;
            (index, name, Some(integer(length)?.try_into()?), values)
        }
        [index, name, values @ ..] => (index, *name, None, values),
        _ => bail!("an argument needs an index, a type and a value"),
    };
    let index = usize::try_from(integer(index)?)?;
    ensure!(index < MAX_ARGUMENTS, "more than {MAX_ARGUMENTS} arguments");
    let element = Type::from_c_name(name).unwrap_or(Type::Unknown);
    let (scalar, lanes) = match element {
        Type::Scalar(scalar) => (scalar, 1),
        Type::Vector { lane, lanes } => (lane, lanes.into()),
        _ => bail!("unknown type `{name}`"),
    };
    let count: usize = length.unwrap_or(1);
    let size = count.saturating_mul(stride(&element));
    ensure!(size <= MAX_BUFFER_BYTES, "a buffer above 1 GiB");

    let numbers = |words: &[&str]| -> Result<Vec<Number>> {
        ensure!(!words.is_empty(), "no value");
        words.iter().map(|word| number(scalar, word)).collect()
    };
    let null = matches!(values, [word] if is_null(word));
    let numbers = match values {
        // piglit leaves `random` memory as malloc gave it.
        ["random" | "RANDOM"] => vec![Number::Integer(UNWRITTEN.into())],
        _ if null => vec![Number::Integer(0)],
        ["repeat" | "REPEAT", pattern @ ..] => numbers(pattern)?,
        _ => {
            let (wanted, found) = (count * lanes, values.len());
            ensure!(found == wanted, "{wanted} values wanted, {found} found");
            numbers(values)?
        }
    };
    let mut next = 0;
    let bytes = fill(&element, count, |_| {
        next += 1;
        numbers[(next - 1) % numbers.len()]
    });
    let argument = match length {
        // piglit asks for the size of a pointer here, whatever the length says.
        _ if null => Argument::Local(size.max(8)),
        Some(_) => Argument::Buffer(bytes.clone()),
        None => Argument::Value(bytes.clone()),
    };
    let expected = Expected {
        argument: index,
        element,
        bytes,
        tolerance,
    };
    Ok((expected, argument))
}

fn is_null(text: &str) -> bool {
    text.eq_ignore_ascii_case("null")
}

fn number(scalar: Scalar, word: &str) -> Result<Number> {
    /// piglit cuts a half's extra digits off, where a conversion would round.
    const HALF_DIGITS: u64 = !0 << 42;
    Ok(match scalar {
        Scalar::F16 => Number::Float(f64::from_bits(float(word)?.to_bits() & HALF_DIGITS)),
        Scalar::F32 | Scalar::F64 => Number::Float(float(word)?),
        _ => Number::Integer(integer(word)?),
    })
}

/// An integer as C writes it.
pub fn integer(word: &str) -> Result<i128> {
    let digits = word.strip_prefix(['+', '-']).unwrap_or(word);
    let value = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16),
        None => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    let value = i128::from(value.with_context(|| format!("`{word}` is not an integer"))?);
    Ok(if word.starts_with('-') { -value } else { value })
}

/// A float as C writes it, in hexadecimal too.
fn float(word: &str) -> Result<f64> {
    let text = CString::new(word)?;
    let mut end = std::ptr::null_mut();
    // SAFETY: `text` is a C string, and `end` is left pointing into it.
    let (value, rest) = unsafe { (libc::strtod(text.as_ptr(), &mut end), *end) };
    ensure!(rest == 0, "`{word}` is not a number");
    Ok(value)
}
