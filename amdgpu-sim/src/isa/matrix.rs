//! The shapes of matrix instructions, and where their operands' elements lie.
//!
//! An instruction adds `A[i][k] * B[k][j]` to `D[i][j]`, in each block `b`. In every layout, a lane's
//! number is made of bits of those coordinates. Its low bits are `i` for A, and `j` for B and D.
//! `tables/layouts.txt` lists the bits above those, lowest first, with a dash for lanes that are
//! not read; their count gives the wave's size. The coordinates' other bits number the elements
//! within a lane, which are packed from the first register's lowest bit.
//!
//! A sparse A holds two of each four `k`, so it has no `k0`. On gfx11 the lanes hold copies of A
//! and B, and each row of D is computed from the copy in its own lanes.

use super::{Isa, Opcode};
use crate::alu::Format;

const LAYOUTS: &str = include_str!("tables/layouts.txt");

/// What an instruction's row in the tables says of its product.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    unit: &'static str,
    /// The rows of D, and also its columns.
    pub(crate) m: usize,
    pub(crate) k: usize,
    pub(crate) blocks: usize,
    pub(crate) is_sparse: bool,
    pub(crate) result: Format,
    /// The formats of A and B, unless modifiers choose them.
    pub(crate) factors: Option<[Format; 2]>,
}

/// One operand's layout. A position is `element * lanes + lane`, and that of a matrix element is
/// the sum of one term for its row, one for its `k`, and `j`.
#[derive(Debug)]
pub(crate) struct Layout {
    /// The terms for `b * m + i`.
    pub(crate) rows: Vec<u16>,
    /// The terms for each `k` that the operand holds.
    pub(crate) steps: Vec<u16>,
    /// How many elements each lane holds.
    pub(crate) elements: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Matrix {
    A,
    B,
    D,
}

impl Isa {
    /// Reads a mnemonic such as `v_mfma_f32_32x32x4bf16_1k` or `v_wmma_f32_16x16x16_fp8_bf8`.
    pub(crate) fn shape(&self, opcode: &Opcode) -> Option<Shape> {
        let (result, rest) = opcode.mnemonic.splitn(3, '_').nth(2)?.split_once('_')?;
        let mut sizes = rest.splitn(3, 'x');
        let (m, rest) = (sizes.next()?, sizes.nth(1)?);
        let (k, formats) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let mut formats = formats.split('_').filter_map(|name| self.format(name));
        Some(Shape {
            unit: match (opcode.name, self.generation) {
                ("wmma", 11) => "wmma11",
                ("wmma", _) => "wmma12",
                ("swmmac", _) => "swmmac12",
                (name, _) => name,
            },
            m: m.parse().ok()?,
            k: k.parse().ok()?,
            blocks: opcode.size.max(1).into(),
            is_sparse: opcode.name.starts_with('s'),
            result: self.format(result)?,
            factors: formats.next().map(|a| [a, formats.next().unwrap_or(a)]),
        })
    }

    /// The format that a word of a mnemonic names on this processor.
    pub(crate) fn format(&self, name: &str) -> Option<Format> {
        let predates_ocp = self.processor.version()[..2] == [9, 4];
        Some(match name {
            "f64" => Format::F64,
            "f32" => Format::F32,
            "xf32" => Format::Xf32,
            "f16" => Format::F16,
            "bf16" => Format::Bf16,
            "fp8" if predates_ocp => Format::Fp8Fnuz,
            "bf8" if predates_ocp => Format::Bf8Fnuz,
            "fp8" => Format::Fp8,
            "bf8" => Format::Bf8,
            "fp6" => Format::Fp6,
            "bf6" => Format::Bf6,
            "fp4" => Format::Fp4,
            "i32" => Format::I32,
            "i8" => Format::I8,
            "iu8" => Format::U8,
            "iu4" => Format::U4,
            _ => return None,
        })
    }
}

/// A bit of a coordinate: its letter, and its number.
type Bit = (u8, u32);

impl Shape {
    /// The layout of `matrix` in a wave of `lanes`. `factor` is its own format, or for D that of A.
    pub(crate) fn layout(&self, matrix: Matrix, factor: Format, lanes: usize) -> Option<Layout> {
        let bits_of = |letter, size: usize| (0..size.ilog2()).map(move |number| (letter, number));
        let row_bits = Vec::from_iter(bits_of(b'i', self.m).chain(bits_of(b'b', self.blocks)));
        let step_bits = match matrix {
            Matrix::A => Vec::from_iter(bits_of(b'k', self.k).skip(self.is_sparse.into())),
            Matrix::B => Vec::from_iter(bits_of(b'k', self.k)),
            Matrix::D => Vec::new(),
        };
        let low = if matrix == Matrix::A { b'i' } else { b'j' };
        let mut position = Vec::from_iter(bits_of(low, self.m));
        position.extend(self.upper_lane_bits(matrix, factor, lanes)?);
        let own_bits = if matrix == Matrix::D {
            &row_bits
        } else {
            &step_bits
        };
        for bit in own_bits {
            if !position.contains(bit) {
                position.push(*bit);
            }
        }
        Some(Layout {
            rows: terms(&row_bits, &position),
            steps: terms(&step_bits, &position),
            elements: (1 << position.len()) / lanes,
        })
    }

    fn upper_lane_bits(&self, matrix: Matrix, factor: Format, lanes: usize) -> Option<Vec<Bit>> {
        let key = [self.m, self.k, self.blocks, factor.bits()];
        let lists = |(list, wanted): (&&str, usize)| {
            *list == "any" || list.split(',').any(|number| number.parse() == Ok(wanted))
        };
        for row in LAYOUTS.lines().filter(|row| row.starts_with(self.unit)) {
            let words = Vec::from_iter(row.split_ascii_whitespace().skip(1));
            let names = words[key.len() + matrix as usize].split(',');
            if words.iter().zip(key).all(lists) && self.m << names.clone().count() == lanes {
                let bit = |name: &str| (name.as_bytes()[0], name[1..].parse().unwrap_or(0));
                return Some(names.map(bit).collect());
            }
        }
        None
    }
}

/// The term of a position for each value of `coordinate`.
fn terms(coordinate: &[Bit], position: &[Bit]) -> Vec<u16> {
    let mut terms = vec![0];
    for bit in coordinate {
        let places = (0..position.len()).filter(|&place| position[place] == *bit);
        let weight: u16 = places.map(|place| 1 << place).sum();
        for lower in 0..terms.len() {
            terms.push(terms[lower] + weight);
        }
    }
    terms
}
