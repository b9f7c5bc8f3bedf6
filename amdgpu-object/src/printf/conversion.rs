//! One `%` conversion, as C99 defines it, with OpenCL's vectors.

/// Larger widths and precisions count as this.
const MAX_FIELD: usize = 4096;

pub(super) struct Conversion<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    pub lanes: usize,
    /// The width of an integer, from the length modifier.
    bits: u32,
    pub kind: char,
}

fn number(text: &mut &str) -> usize {
    let digits = text.bytes().take_while(u8::is_ascii_digit);
    *text = &text[digits.clone().count()..];
    digits.fold(0, |value, digit| {
        (value * 10 + usize::from(digit - b'0')).min(MAX_FIELD)
    })
}

fn number_after(mark: char, text: &mut &str) -> Option<usize> {
    *text = text.strip_prefix(mark)?;
    Some(number(text))
}

impl<'a> Conversion<'a> {
    /// Reads what follows a `%`, and gives the rest.
    pub fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let mut rest = text.trim_start_matches(['-', '+', ' ', '#', '0']);
        let flags = &text[..text.len() - rest.len()];
        let width = number(&mut rest);
        let precision = number_after('.', &mut rest);
        let lanes = number_after('v', &mut rest).unwrap_or(1);
        let lengths = [
            ("hh", 8),
            ("hl", 32),
            ("h", 16),
            ("ll", 64),
            ("l", 64),
            ("z", 64),
            ("j", 64),
            ("t", 64),
            ("L", 64),
            ("", 32),
        ];
        let (rest, bits) = lengths
            .into_iter()
            .find_map(|(name, bits)| Some((rest.strip_prefix(name)?, bits)))?;
        let kind = rest
            .chars()
            .next()
            .filter(|&kind| "diouxXfFeEgGaAcsp".contains(kind))?;
        let conversion = Self {
            flags,
            width,
            precision,
            lanes,
            bits,
            kind,
        };
        [1, 2, 3, 4, 8, 16]
            .contains(&lanes)
            .then_some((conversion, &rest[1..]))
    }

    pub fn write(&self, arg: &[u8], out: &mut Vec<u8>) {
        if self.kind == 's' {
            // LLVM stores an empty string as a NUL and three junk bytes.
            let text = arg.split(|&byte| byte == 0).next().unwrap_or_default();
            return self.pad(
                "",
                &text[..text.len().min(self.precision.unwrap_or(usize::MAX))],
                false,
                out,
            );
        }
        // The compiler widens narrow lanes of small vectors, and stores 3 lanes as 4.
        let size = (arg.len() / self.lanes.next_power_of_two()).clamp(1, 8);
        for (index, lane) in arg.chunks(size).take(self.lanes).enumerate() {
            if index > 0 {
                out.push(b',');
            }
            let bits = lane
                .iter()
                .rev()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            match self.kind {
                'c' => self.pad("", &[bits as u8], false, out),
                'p' => self.pad("0x", format!("{bits:x}").as_bytes(), false, out),
                'd' | 'i' | 'o' | 'u' | 'x' | 'X' => {
                    self.integer(bits, self.bits.min(8 * size as u32), out)
                }
                _ => self.float(float_from(bits, size), out),
            }
        }
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match () {
            () if negative => "-",
            () if self.has('+') => "+",
            () if self.has(' ') => " ",
            () => "",
        }
    }

    fn pad(&self, prefix: &str, body: &[u8], zeros_allowed: bool, out: &mut Vec<u8>) {
        let gap = self.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match () {
            () if self.has('-') => (0, 0, gap),
            () if self.has('0') && zeros_allowed => (0, gap, 0),
            () => (gap, 0, 0),
        };
        out.resize(out.len() + before, b' ');
        out.extend(prefix.as_bytes());
        out.resize(out.len() + zeros, b'0');
        out.extend(body);
        out.resize(out.len() + after, b' ');
    }

    fn integer(&self, bits: u64, width: u32, out: &mut Vec<u8>) {
        let unused = 64 - width;
        let signed = (bits << unused) as i64 >> unused;
        let unsigned = bits << unused >> unused;
        let marked = self.has('#') && unsigned != 0;
        let (prefix, digits) = match self.kind {
            'd' | 'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            'o' => ("", format!("{unsigned:o}")),
            'x' => (if marked { "0x" } else { "" }, format!("{unsigned:x}")),
            'X' => (if marked { "0X" } else { "" }, format!("{unsigned:X}")),
            _ => ("", unsigned.to_string()),
        };
        let digits = digits.trim_start_matches('0');
        let leading_zero = self.kind == 'o' && self.has('#');
        let least = self
            .precision
            .unwrap_or(1)
            .max(digits.len() + usize::from(leading_zero));
        self.pad(
            prefix,
            format!("{digits:0>least$}").as_bytes(),
            self.precision.is_none(),
            out,
        );
    }

    fn float(&self, value: f64, out: &mut Vec<u8>) {
        let mut prefix = self.sign(value.is_sign_negative()).to_owned();
        let value = value.abs();
        let precision = self.precision.unwrap_or(6);
        let (mut digits, exponent) = match self.kind.to_ascii_lowercase() {
            _ if value.is_nan() => ("nan".to_owned(), String::new()),
            _ if value.is_infinite() => ("inf".to_owned(), String::new()),
            'f' => (format!("{value:.precision$}"), String::new()),
            'e' => {
                let (digits, exponent) = scientific(value, precision);
                (digits, format!("e{exponent:+03}"))
            }
            'g' => self.general(value, precision.max(1)),
            _ => {
                prefix += "0x";
                hexadecimal(value, self.precision)
            }
        };
        if self.has('#') && value.is_finite() && !digits.contains('.') {
            digits.push('.');
        }
        digits += &exponent;
        if self.kind.is_ascii_uppercase() {
            prefix.make_ascii_uppercase();
            digits.make_ascii_uppercase();
        }
        self.pad(&prefix, digits.as_bytes(), value.is_finite(), out);
    }

    fn general(&self, value: f64, significant: usize) -> (String, String) {
        let (digits, exponent) = scientific(value, significant - 1);
        let (mut digits, exponent) = match usize::try_from(significant as i32 - 1 - exponent) {
            Ok(decimals) if exponent >= -4 => (format!("{value:.decimals$}"), String::new()),
            _ => (digits, format!("e{exponent:+03}")),
        };
        if !self.has('#') && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        (digits, exponent)
    }
}

fn float_from(bits: u64, size: usize) -> f64 {
    match size {
        8 => f64::from_bits(bits),
        4 => f32::from_bits(bits as u32).into(),
        _ => {
            let exponent = (bits >> 10 & 31) as i32;
            let fraction = (bits & 1023) as f64;
            let magnitude = match exponent {
                0 => fraction * 2f64.powi(-24),
                31 if fraction == 0.0 => f64::INFINITY,
                31 => f64::NAN,
                _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
            };
            magnitude.copysign(if bits & 0x8000 == 0 { 1.0 } else { -1.0 })
        }
    }
}

fn scientific(value: f64, decimals: usize) -> (String, i32) {
    let text = format!("{value:.decimals$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    (digits.to_owned(), exponent.parse().unwrap_or_default())
}

fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let biased = (value.to_bits() >> 52) as i32;
    let fraction = value.to_bits() & ((1 << 52) - 1);
    let exponent = if value == 0.0 {
        0
    } else {
        biased.max(1) - 1023
    };
    let significand = u64::from(biased != 0) << 52 | fraction;
    let exact = DIGITS - (fraction.trailing_zeros() as usize / 4).min(DIGITS);
    let wanted = precision.unwrap_or(exact);
    let kept = wanted.min(DIGITS);
    let unit = 1u64 << (4 * (DIGITS - kept));
    // To nearest, ties to even.
    let up = (significand % unit * 2 + significand / unit % 2) > unit;
    let mut digits = format!("{:01$x}", significand / unit + u64::from(up), kept + 1);
    if wanted > 0 {
        digits.insert(1, '.');
    }
    (
        digits + &"0".repeat(wanted - kept),
        format!("p{exponent:+}"),
    )
}
