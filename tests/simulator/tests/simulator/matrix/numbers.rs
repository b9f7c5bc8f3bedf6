//! The formats, from the OCP's specifications and the tables of the CDNA manuals.

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// The top exponent is for infinities and NaNs.
    Ieee,
    /// Only the code with all bits set is NaN.
    OneNan,
    /// The code of minus zero is NaN.
    Fnuz,
    Finite,
}

/// A floating-point format.
#[derive(Clone, Copy, Debug)]
pub struct Float {
    pub bits: usize,
    pub fraction_bits: usize,
    bias: i32,
    kind: Kind,
}

impl Float {
    pub fn named(name: &str, processor: &str) -> Option<Self> {
        let (bits, fraction_bits, bias, kind) = match name {
            "f64" => (64, 52, 1023, Kind::Ieee),
            "f32" | "xf32" => (32, 23, 127, Kind::Ieee),
            "f16" => (16, 10, 15, Kind::Ieee),
            "bf16" => (16, 7, 127, Kind::Ieee),
            "fp8" if processor == "gfx942" => (8, 3, 8, Kind::Fnuz),
            "bf8" if processor == "gfx942" => (8, 2, 16, Kind::Fnuz),
            "fp8" => (8, 3, 7, Kind::OneNan),
            "bf8" => (8, 2, 15, Kind::Ieee),
            "fp6" => (6, 3, 1, Kind::Finite),
            "bf6" => (6, 2, 3, Kind::Finite),
            "fp4" => (4, 1, 1, Kind::Finite),
            _ => return None,
        };
        Some(Self {
            bits,
            fraction_bits,
            bias,
            kind,
        })
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The code of the largest finite number.
    pub fn largest(self) -> u64 {
        match self.kind {
            Kind::Ieee => self.sign() - (1 << self.fraction_bits) - 1,
            Kind::OneNan => self.sign() - 2,
            Kind::Fnuz | Kind::Finite => self.sign() - 1,
        }
    }

    /// The value of a positive code, as if no code were special.
    fn unbounded(self, code: u64) -> f64 {
        let unit = 1 << self.fraction_bits;
        let (exponent, fraction) = ((code / unit) as i32, (code % unit) as f64 / unit as f64);
        match exponent {
            0 => fraction * 2f64.powi(1 - self.bias),
            _ => (1.0 + fraction) * 2f64.powi(exponent - self.bias),
        }
    }

    pub fn value(self, code: u64) -> f64 {
        let magnitude = code % self.sign();
        let value = match self.kind {
            Kind::Fnuz if code == self.sign() => f64::NAN,
            Kind::Ieee if magnitude == self.largest() + 1 => f64::INFINITY,
            _ if magnitude > self.largest() => f64::NAN,
            _ => self.unbounded(magnitude),
        };
        if code < self.sign() { value } else { -value }
    }

    /// The code of a number that the format holds.
    pub fn code(self, value: f64) -> u64 {
        if self.bits == 64 {
            return value.to_bits();
        }
        let code = match self.bits {
            32 => (value as f32).to_bits().into(),
            _ => self.rounded(value, None, false),
        };
        assert_eq!(self.value(code), value, "{self:?}");
        code
    }

    /// Rounds by searching the codes. With a `chance` from 0 to 1, it goes up if that and the
    /// distance from the lower neighbour, in steps, come to 1.
    pub fn rounded(self, value: f64, chance: Option<f64>, saturates: bool) -> u64 {
        let (mut below, mut above) = (0, self.largest() + 2);
        while above - below > 1 {
            let middle = (below + above) / 2;
            if self.unbounded(middle) <= value.abs() {
                below = middle;
            } else {
                above = middle;
            }
        }
        let step = self.unbounded(above) - self.unbounded(below);
        let part = (value.abs() - self.unbounded(below)) / step;
        let goes_up = match chance {
            Some(chance) => part + chance >= 1.0,
            None => part > 0.5 || part == 0.5 && below % 2 == 1,
        };
        let sign = u64::from(value.is_sign_negative()) * self.sign();
        match (below + u64::from(goes_up), self.kind) {
            (0, Kind::Fnuz) => 0,
            (code, _) if code <= self.largest() => sign | code,
            (_, kind) if saturates || kind == Kind::Finite => sign | self.largest(),
            (_, Kind::Fnuz) => self.sign(),
            _ => sign | (self.largest() + 1),
        }
    }
}

#[test]
fn the_formats_have_their_published_ranges() {
    for (name, processor, least, largest) in [
        ("fp8", "gfx942", 2f64.powi(-10), 240.0),
        ("bf8", "gfx942", 2f64.powi(-17), 57344.0),
        ("fp8", "gfx950", 2f64.powi(-9), 448.0),
        ("bf8", "gfx950", 2f64.powi(-16), 57344.0),
        ("fp6", "gfx950", 0.125, 7.5),
        ("bf6", "gfx950", 0.0625, 28.0),
        ("fp4", "gfx950", 0.5, 6.0),
        ("f16", "gfx950", 2f64.powi(-24), 65504.0),
    ] {
        let format = Float::named(name, processor).unwrap();
        let range = [1, format.largest()].map(|code| format.value(code));
        assert_eq!(range, [least, largest], "{name} on {processor}");
    }
}
