//! The opcode tables in `tables/`, one file for each encoding.
//!
//! A row gives LLVM's mnemonic, the opcode on each kind of processor (a dot where there is none),
//! and the meaning. A meaning is a name, then [`Flag`]s and a size in any order. The name is an
//! operation of [`crate::alu`] or a form that [`crate::lower`] knows; any other is unsupported.

use std::collections::HashMap;
use std::fmt;
use std::sync::OnceLock;

use crate::alu::Operation;

macro_rules! tables {
    ($($table:ident $file:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(super) enum Table { $($table),* }

        const TABLES: &[(Table, &str)] =
            &[$((Table::$table, include_str!(concat!("tables/", $file, ".txt")))),*];
    };
}

tables! {
    Sop1 "sop1", Sop2 "sop2", Sopc "sopc", Sopk "sopk", Sopp "sopp", Smem "smem",
    Vop1 "vop1", Vop2 "vop2", Vopc "vopc", Vop3 "vop3", Vop3p "vop3p", Vopd "vopd",
    Ds "ds", Flat "flat", Global "global", Scratch "scratch", Buffer "buffer", Image "image",
}

macro_rules! flags {
    ($($(#[$doc:meta])* $flag:ident $word:literal,)*) => {
        /// How an instruction applies its operation.
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Flag { $($(#[$doc])* $flag),* }

        const FLAG_WORDS: &[&str] = &[$($word),*];
    };
}

flags! {
    /// The first two sources change places.
    Reversed "rev",
    /// The destination is the third source.
    Accumulates "acc",
    /// The destination is the first source.
    Updates "update",
    /// A literal is the second source.
    LiteralFactor "mk",
    /// A literal is the third source.
    LiteralAddend "ak",
    /// The comparison is negated.
    Negated "not",
    /// The result goes to EXEC.
    WritesExec "exec",
    /// The destination gets the old EXEC.
    SavesExec "save",
    /// SCC tells whether the result is nonzero.
    NonZero "nz",
    /// The operation applies to both halves of its operands.
    Packed "pk",
    /// Each source is either half or single precision.
    Mixed "mix",
    /// Only half of the data register is involved.
    Half "d16",
    /// That half is the upper one.
    High "hi",
    /// A 16-bit result clears the upper half.
    ClearsHigh "zero",
    /// Outside IEEE mode, signalling NaNs count as quiet ones.
    Ieee "ieee",
    /// A vector instruction with a scalar result.
    ScalarResult "scalar",
    /// Source and destination are exchanged.
    Exchanges "exchange",
    /// The modifier bits hold a truth table.
    TruthTable "table",
    /// The lane's number is an operand.
    Lane "lane",
    /// The operation combines memory with the data.
    Atomic "atomic",
    /// An LDS atomic gives the old value back.
    Returns "returns",
    /// A load extends the sign.
    Signed "signed",
    /// An LDS access has two addresses.
    Pair "pair",
    /// Their offsets count 64 elements each.
    Stride64 "stride64",
    /// A scalar access goes through a buffer resource.
    Buffer "buffer",
    /// A load puts its data in LDS.
    ToLds "lds",
    /// A transposing load has elements of 8 bits, and not 16.
    Bytes "bytes",
}

/// A row of a table.
#[derive(Debug)]
pub(crate) struct Opcode {
    pub(crate) mnemonic: &'static str,
    pub(crate) name: &'static str,
    pub(crate) operation: Option<&'static Operation>,
    /// Bytes that it moves, components for a formatted access, or blocks of a matrix product.
    pub(crate) size: u8,
    flags: u32,
}

impl Opcode {
    pub(crate) fn has(&self, flag: Flag) -> bool {
        self.flags >> flag as u32 & 1 != 0
    }
}

/// One column of all the tables.
pub(super) struct Opcodes(HashMap<(Table, u32), Opcode>);

const COLUMNS: [u16; 12] = [
    0x803, 0x900, 0x906, 0x908, 0x90a, 0x942, 0x950, 0x1012, 0x1030, 0x1100, 0x1150, 0x1200,
];

impl Opcodes {
    pub(super) fn of_column(heading: u16) -> &'static Self {
        static PARSED: [OnceLock<Opcodes>; COLUMNS.len()] = [const { OnceLock::new() }; _];
        let column = COLUMNS.partition_point(|&other| other < heading);
        PARSED[column].get_or_init(|| {
            let rows = TABLES.iter().flat_map(|&(table, text)| {
                let rows = text
                    .lines()
                    .skip(1)
                    .filter_map(|row| parse_row(row, column));
                rows.map(move |(number, opcode)| ((table, number), opcode))
            });
            Self(rows.collect())
        })
    }

    pub(super) fn get(&self, table: Table, number: u32) -> Option<&Opcode> {
        self.0.get(&(table, number))
    }
}

impl fmt::Debug for Opcodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} opcodes", self.0.len())
    }
}

fn parse_row(row: &'static str, column: usize) -> Option<(u32, Opcode)> {
    let mut words = row.split_ascii_whitespace();
    let mnemonic = words.next()?;
    let number = words.nth(column)?.parse().ok()?;
    let name = words.nth(COLUMNS.len() - column - 1)?;
    let mut opcode = Opcode {
        mnemonic,
        name,
        operation: Operation::find(name),
        size: 0,
        flags: 0,
    };
    for word in words {
        match FLAG_WORDS.iter().position(|&flag| flag == word) {
            Some(flag) => opcode.flags |= 1 << flag,
            None => opcode.size = word.parse().ok()?,
        }
    }
    Some((number, opcode))
}
