//! Turns an operation on one lane into functions that run a whole step, operands and all: one for
//! the scalar unit, and one on a row for each set of vector instructions.

use std::mem::transmute;

use super::Type;
use crate::simd::{LANES, Level, Pair, Row, Simd};

/// Runs one step. It takes the places that offsets count from, the scalar registers, and the same
/// again from where a lane mask has this row's part.
///
/// # Safety
/// Every operand must lie within memory that nothing else uses, and the CPU must have the
/// function's instructions.
pub(crate) type Function = unsafe fn(&Operands, &Starts, *mut u32, *mut u32);

/// The first is where results go.
pub(crate) type Starts = [*mut u8; 4];

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Operands {
    /// Each vector source, a pair of rows: which start it counts from, and its offset in bytes.
    pub(crate) starts: [u8; 3],
    pub(crate) offsets: [u32; 3],
    pub(crate) result_offset: u32,
    /// A scalar to copy to every lane of a row first, unless that offset is zero.
    pub(crate) splat: (u8, u32),
    pub(crate) lanes: u8,
    /// Each scalar source: two registers, combined with a constant.
    pub(crate) slots: [[u8; 2]; 3],
    pub(crate) constants: [u64; 2],
    pub(crate) result_slots: [u8; 2],
    pub(crate) nonzero_to: u8,
    pub(crate) flags_from: u8,
    pub(crate) flags_to: u8,
    pub(crate) wants_flags: bool,
    /// The flags to invert.
    pub(crate) negation: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RowFunctions {
    #[cfg(not(target_arch = "x86_64"))]
    pub(super) portable: Function,
    #[cfg(target_arch = "x86_64")]
    pub(super) avx2: Function,
    #[cfg(target_arch = "x86_64")]
    pub(super) avx512: Function,
}

impl RowFunctions {
    /// The function that a CPU of this level can run. An x86 without AVX2 has none.
    pub(crate) fn at(self, level: Level) -> Option<Function> {
        match level {
            #[cfg(not(target_arch = "x86_64"))]
            Level::Portable => Some(self.portable),
            #[cfg(target_arch = "x86_64")]
            Level::Portable => None,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => Some(self.avx2),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => Some(self.avx512),
        }
    }
}

macro_rules! row_functions {
    ($lane:ident $result:ty) => {
        $crate::alu::bound::RowFunctions {
            #[cfg(not(target_arch = "x86_64"))]
            portable: row_functions!($lane $result, Portable),
            #[cfg(target_arch = "x86_64")]
            avx2: row_functions!($lane $result, Avx2::new(), "avx2,fma,bmi1,bmi2"),
            #[cfg(target_arch = "x86_64")]
            avx512: row_functions!(
                $lane $result, Avx512::new(), "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2"
            ),
        }
    };
    ($lane:ident $result:ty, $simd:expr $(, $features:literal)?) => {{
        use $crate::alu::{Lane, Operands, Starts, bound};
        use $crate::simd::*;
        $(#[target_feature(enable = $features)])?
        unsafe fn rows(op: &Operands, starts: &Starts, scalars: *mut u32, masks: *mut u32) {
            const REGISTERS: u16 = <$result as Lane>::TYPE.registers();
            const HAS_FLAG: bool = <$result as Lane>::HAS_FLAG;
            // SAFETY: the promise of a `Function`'s caller.
            unsafe { bound::row::<REGISTERS, HAS_FLAG>($simd, $lane, op, starts, scalars, masks) }
        }
        rows
    }};
}

macro_rules! scalar_function {
    ($lane:ident $result:ty, $($source:ty),*) => {{
        use $crate::alu::{Lane, Operands, Starts, bound};
        unsafe fn scalar(op: &Operands, _: &Starts, scalars: *mut u32, _: *mut u32) {
            // SAFETY: the promise of a `Function`'s caller.
            unsafe { bound::scalar::<{ <$result as Lane>::HAS_FLAG }>($lane, op, scalars) }
        }
        match bound::suits_scalars(&[<$result as Lane>::TYPE, $(<$source as Lane>::TYPE),*]) {
            true => Some(scalar),
            false => None,
        }
    }};
}

/// Whether the types are those that the scalar unit mostly has. Other functions would only take
/// time to compile.
pub(super) const fn suits_scalars(types: &[Type]) -> bool {
    match types {
        [
            Type::Flag | Type::U32 | Type::I32 | Type::U64 | Type::I64,
            rest @ ..,
        ] => suits_scalars(rest),
        _ => types.is_empty(),
    }
}

/// # Safety
/// As for a [`Function`].
#[inline(always)]
pub(super) unsafe fn scalar<const HAS_FLAG: bool>(
    lane: impl Fn(u64, u64, u64, bool) -> (u64, bool),
    op: &Operands,
    scalars: *mut u32,
) {
    // SAFETY: the caller's promise.
    let scalars = unsafe { &mut *scalars.cast::<[u32; 256]>() };
    let [[a_low, a_high], [b_low, b_high], [c, _]] = op.slots;
    let a = scalars[a_low as usize] as u64 | (scalars[a_high as usize] as u64) << 32;
    let b = scalars[b_low as usize] as u64 | (scalars[b_high as usize] as u64) << 32;
    let (c, flag) = (scalars[c as usize], scalars[op.flags_from as usize]);
    let (value, flag) = lane(
        a | op.constants[0],
        b | op.constants[1],
        c as u64,
        flag != 0,
    );
    scalars[op.result_slots[0] as usize] = value as u32;
    scalars[op.result_slots[1] as usize] = (value >> 32) as u32;
    if HAS_FLAG {
        scalars[op.flags_to as usize] = flag as u32 ^ op.negation;
    }
    scalars[op.nonzero_to as usize] = (value != 0) as u32;
}

/// # Safety
/// As for a [`Function`].
#[inline(always)]
pub(super) unsafe fn row<const REGISTERS: u16, const HAS_FLAG: bool>(
    simd: impl Simd,
    lane: impl Fn(u64, u64, u64, bool) -> (u64, bool) + Copy,
    op: &Operands,
    starts: &Starts,
    scalars: *mut u32,
    masks: *mut u32,
) {
    // SAFETY: the caller's promise. The sources are last used before the result is written.
    unsafe {
        let lanes = *masks.add(op.lanes as usize);
        if op.splat.1 != 0 {
            let value = *scalars.add(op.splat.0 as usize);
            *starts[0].add(op.splat.1 as usize).cast() = [value; LANES];
        }
        let a = &*starts[op.starts[0] as usize % 4]
            .add(op.offsets[0] as usize)
            .cast();
        let b = &*starts[op.starts[1] as usize % 4]
            .add(op.offsets[1] as usize)
            .cast();
        let c = &*starts[op.starts[2] as usize % 4]
            .add(op.offsets[2] as usize)
            .cast();
        let incoming = simd.spread(*masks.add(op.flags_from as usize));
        let out = starts[0].add(op.result_offset as usize).cast::<Pair>();
        if HAS_FLAG && (REGISTERS == 0 || op.wants_flags) {
            let [low, high, outgoing] = each_lane::<REGISTERS>(lane, [a, b, c], &incoming);
            write::<REGISTERS>(simd, &mut *out, [low, high], lanes);
            let flags = simd.collect(&outgoing);
            *masks.add(op.flags_to as usize) = (flags ^ op.negation) & lanes;
        } else {
            let [low, high, _] = each_lane::<REGISTERS>(lane, [a, b, c], &incoming);
            write::<REGISTERS>(simd, &mut *out, [low, high], lanes);
        }
    }
}

#[inline(always)]
fn write<const REGISTERS: u16>(simd: impl Simd, out: &mut Pair, mut values: Pair, lanes: u32) {
    if REGISTERS > 0 && lanes != !0 {
        values[0] = simd.blend(lanes, &values[0], &out[0]);
        if REGISTERS > 1 {
            values[1] = simd.blend(lanes, &values[1], &out[1]);
        }
    }
    if REGISTERS > 0 {
        out[0] = values[0];
    }
    if REGISTERS > 1 {
        out[1] = values[1];
    }
}

/// Gives the results' low words, their high words, and their flags as all ones or zero.
///
/// The loops are no `for`s: hundreds of copies of a range iterator take long to optimise away.
#[inline(always)]
fn each_lane<const REGISTERS: u16>(
    lane: impl Fn(u64, u64, u64, bool) -> (u64, bool),
    [a, b, c]: [&Pair; 3],
    flags: &Row,
) -> [Row; 3] {
    if REGISTERS == 2 {
        return each_two_lanes(lane, [a, b, c], flags);
    }
    let (mut low, mut outgoing) = ([0; LANES], [0; LANES]);
    let mut i = 0;
    while i < LANES {
        let (value, flag) = lane(join(a, i), join(b, i), join(c, i), flags[i] != 0);
        (low[i], outgoing[i]) = (value as u32, (flag as u32).wrapping_neg());
        i += 1;
    }
    [low, [0; LANES], outgoing]
}

/// Two neighbouring lanes are one 64-bit element, which shifts take apart faster than shuffles would.
#[inline(always)]
fn each_two_lanes(
    lane: impl Fn(u64, u64, u64, bool) -> (u64, bool),
    [a, b, c]: [&Pair; 3],
    flags: &Row,
) -> [Row; 3] {
    type Doubles = [u64; LANES / 2];
    const LOW: u64 = u32::MAX as u64;
    // SAFETY: the arrays are plain data of the same sizes.
    let [a, b, c] = unsafe { transmute::<[Pair; 3], [[Doubles; 2]; 3]>([*a, *b, *c]) };
    // SAFETY: as above.
    let flags = unsafe { transmute::<Row, Doubles>(*flags) };
    let (mut low, mut high, mut outgoing) = ([0; LANES / 2], [0; LANES / 2], [0; LANES / 2]);
    let mut i = 0;
    while i < LANES / 2 {
        let (first, first_flag) = lane(
            a[0][i] & LOW | a[1][i] << 32,
            b[0][i] & LOW | b[1][i] << 32,
            c[0][i] & LOW | c[1][i] << 32,
            flags[i] & LOW != 0,
        );
        let (second, second_flag) = lane(
            a[0][i] >> 32 | a[1][i] & !LOW,
            b[0][i] >> 32 | b[1][i] & !LOW,
            c[0][i] >> 32 | c[1][i] & !LOW,
            flags[i] & !LOW != 0,
        );
        (low[i], high[i]) = (first & LOW | second << 32, first >> 32 | second & !LOW);
        outgoing[i] = if first_flag { LOW } else { 0 } | if second_flag { !LOW } else { 0 };
        i += 1;
    }
    // SAFETY: as above.
    unsafe { transmute::<[Doubles; 3], [Row; 3]>([low, high, outgoing]) }
}

/// One lane's 64-bit value.
#[inline(always)]
pub(crate) fn join(pair: &Pair, lane: usize) -> u64 {
    pair[0][lane] as u64 | (pair[1][lane] as u64) << 32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alu::{bitwise, convert, float, integer};

    /// The suites run only the best level that their CPU has.
    #[test]
    fn rows_agree_with_lanes_at_every_level() {
        const EDGES: [u32; 7] = [0, 1, 33, !0, 1 << 31, 0x3fc0_0000, 0x1234_5678];
        const LANES_WRITTEN: u32 = 0xf7ff_7ffe;
        const FLAGS: u32 = 0x5a5a_c3c3;
        let pair = |step: usize| -> Pair {
            [0, 3].map(|start| std::array::from_fn(|lane| EDGES[(start + lane / step) % 7]))
        };
        let mut sources = [1, 2, 5].map(pair);
        let operands = Operands {
            starts: [1, 2, 3],
            flags_from: 1,
            flags_to: 1,
            wants_flags: true,
            ..Operands::default()
        };
        let modules = [bitwise::ALL, convert::ALL, float::ALL, integer::ALL];
        for operation in modules.into_iter().flatten().copied().flatten() {
            for rows in Level::all().filter_map(|level| operation.rows?.at(level)) {
                let (mut out, mut masks) = ([[7; LANES]; 2], [LANES_WRITTEN, FLAGS]);
                let [a, b, c] = sources.each_mut().map(|pair| pair.as_mut_ptr().cast());
                let (starts, scalars) = ([out.as_mut_ptr().cast(), a, b, c], masks.as_mut_ptr());
                // SAFETY: the CPU has this level, and the operands name only what is here.
                unsafe { rows(&operands, &starts, scalars, scalars) };
                for lane in 0..LANES {
                    let [a, b, c] = sources.each_ref().map(|pair| join(pair, lane));
                    let (value, flag) = (operation.lane)(a, b, c, FLAGS >> lane & 1 != 0);
                    let is_written = LANES_WRITTEN >> lane & 1 != 0;
                    let expected = match operation.result.registers() {
                        1 if is_written => 7 << 32 | value,
                        2 if is_written => value,
                        _ => 7 << 32 | 7,
                    };
                    // Which of several NaNs comes out is the compiler's choice.
                    let is_nan = |bits: u64| match operation.result {
                        Type::F16 | Type::F16x2 => {
                            bits & 0x7fff > 0x7c00 || bits >> 16 & 0x7fff > 0x7c00
                        }
                        Type::F32 => f32::from_bits(bits as u32).is_nan(),
                        Type::F64 => f64::from_bits(bits).is_nan(),
                        _ => false,
                    };
                    let (found, name) = (join(&out, lane), operation.name);
                    assert!(
                        found == expected || is_nan(found) && is_nan(expected),
                        "{name}"
                    );
                    if operation.has_flag {
                        assert_eq!(masks[1] >> lane & 1 != 0, flag && is_written, "{name}");
                    }
                }
            }
        }
    }
}
