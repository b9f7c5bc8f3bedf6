//! Turns the distances in branches, address computations and pointers back into labels, so that
//! they stay right when the code around them is edited.

use std::collections::{BTreeMap, HashMap, HashSet};

use amdgpu_object::KernelDescriptor;

use super::image::{Image, Symbol};
use super::instructions::Instruction;
use super::quoted;

/// How many instructions after `s_getpc_b64` may come the additions that make an address of it.
const WINDOW: usize = 32;

/// The labels that references need.
#[derive(Debug)]
pub struct Labels<'a> {
    image: &'a Image<'a>,
    /// One symbol at each place that has any: an exported one if possible.
    symbols: HashMap<(usize, u64), &'a Symbol>,
    taken: HashSet<String>,
    /// By section index and address.
    pub names: BTreeMap<(usize, u64), String>,
}

impl<'a> Labels<'a> {
    pub fn new(image: &'a Image) -> Self {
        let mut symbols = HashMap::new();
        for (index, section) in image.sections.iter().enumerate() {
            for symbol in &section.symbols {
                symbols.entry((index, symbol.address)).or_insert(symbol);
            }
        }
        Self {
            image,
            symbols,
            taken: HashSet::new(),
            names: BTreeMap::new(),
        }
    }

    /// A label near `address`, and the distance from it as the tail of an expression.
    ///
    /// It is never the symbol's own name, which could read as a register or be preemptible.
    fn near(&mut self, address: u64) -> (String, String) {
        let index = self.image.section_near(address).unwrap_or_default();
        let range = self
            .image
            .sections
            .get(index)
            .map_or(0..0, |section| section.range.clone());
        let mut place = address.clamp(range.start, range.end);
        if let Some((&start, _)) = self.image.descriptors.range(..place).next_back() {
            place = place.max(
                start
                    .saturating_add(KernelDescriptor::SIZE as u64)
                    .min(range.end),
            );
        }
        let name = self.names.entry((index, place)).or_insert_with(|| {
            let symbol = self.symbols.get(&(index, place)).map(|symbol| &symbol.name);
            let plain = symbol.map(|name| {
                format!(
                    ".L_{}",
                    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
                )
            });
            plain
                .filter(|name| self.taken.insert(name.clone()))
                .unwrap_or(format!(".L{index}_{place:x}"))
        });
        let distance = address.wrapping_sub(place) as i64;
        (
            name.clone(),
            if distance == 0 {
                String::new()
            } else {
                format!("{distance:+}")
            },
        )
    }

    /// Like [`Self::near`], for what the loader resolves. That goes by name where there is one.
    pub fn for_loader(&mut self, address: u64) -> (String, String) {
        let symbol = self
            .image
            .section_near(address)
            .and_then(|index| self.symbols.get(&(index, address)));
        match symbol.filter(|symbol| symbol.is_global) {
            Some(symbol) => (quoted(&symbol.name), String::new()),
            None => self.near(address),
        }
    }

    /// Rewrites `instructions`. Gives the address of each `s_getpc_b64` whose use is not understood.
    pub fn apply(&mut self, instructions: &mut BTreeMap<u64, Instruction>) -> Vec<u64> {
        let mut unresolved = Vec::new();
        for address in instructions.keys().copied().collect::<Vec<_>>() {
            let mnemonic = instructions[&address].mnemonic();
            if matches!(mnemonic, "s_getpc_b64" | "s_get_pc_i64") {
                if self.computed_address(address, instructions).is_none() {
                    unresolved.push(address);
                }
            } else if is_branch(mnemonic)
                && let Some(branch) = instructions.get_mut(&address)
            {
                let words = branch.word(0).unwrap_or_default() as i16;
                let target = address.wrapping_add_signed(4 + 4 * i64::from(words));
                match self
                    .image
                    .section_near(target)
                    .map(|index| &self.image.sections[index].range)
                {
                    Some(range) if range.contains(&address) && range.contains(&target) => {
                        let (label, distance) = self.near(target);
                        branch.set_last_operand(&(label + &distance));
                    }
                    _ => branch.exact = false,
                }
            }
        }
        unresolved
    }

    /// Handles `s_getpc_b64 s[0:1]`, `s_add_u32 s0, s0, low`, `s_addc_u32 s1, s1, high`.
    fn computed_address(
        &mut self,
        start: u64,
        instructions: &mut BTreeMap<u64, Instruction>,
    ) -> Option<()> {
        let pair = instructions[&start].operands()[0].to_owned();
        let (low, high) = match pair.split_once('[') {
            Some((bank, numbers)) => {
                let (low, high) = numbers.strip_suffix(']')?.split_once(':')?;
                (format!("{bank}{low}"), format!("{bank}{high}"))
            }
            None => (format!("{pair}_lo"), format!("{pair}_hi")),
        };
        let pc = start + 4;
        let find = |from: u64, mnemonics: [&str; 2], register: &str| {
            instructions
                .range(from..)
                .take(WINDOW)
                .find(|(_, instruction)| {
                    mnemonics.contains(&instruction.mnemonic())
                        && instruction.operands().get(1) == Some(&register)
                })
        };
        let (&low_at, add) = find(pc, ["s_add_u32", "s_add_co_u32"], &low)?;
        let (&high_at, add_carry) = find(low_at, ["s_addc_u32", "s_add_co_ci_u32"], &high)?;
        let high_literal = add_carry.word(1);
        let high_half = high_literal.or_else(|| {
            add_carry
                .operands()
                .get(2)?
                .parse::<i32>()
                .ok()
                .map(|n| n as u32)
        })?;
        let target = pc.wrapping_add(u64::from(high_half) << 32 | u64::from(add.word(1)?));

        let slot = self
            .image
            .pointers
            .get(&target)
            .filter(|_| self.image.offset_table.contains(&target));
        let ((label, distance), kind) = match slot {
            Some(&pointee) => (self.for_loader(pointee), "gotpcrel32"),
            None => (self.near(target), "rel32"),
        };
        if slot.is_some() && !distance.is_empty() {
            return None;
        }
        // A relocation is relative to its literal, which is 4 bytes into the instruction.
        let (origin, _) = self.near(pc);
        let operand = |half| format!("{label}@{kind}@{half}+(.-{origin}+4{distance})");
        instructions
            .get_mut(&low_at)?
            .set_last_operand(&operand("lo"));
        if high_literal.is_some() {
            instructions
                .get_mut(&high_at)?
                .set_last_operand(&operand("hi"));
        }
        Some(())
    }
}

/// Whether the low 16 bits of the instruction are a distance in words.
fn is_branch(mnemonic: &str) -> bool {
    let takes_registers = matches!(mnemonic, "s_cbranch_g_fork" | "s_cbranch_join");
    let prefixes = ["s_branch", "s_cbranch_", "s_call_", "s_subvector_loop_"];
    !takes_registers && prefixes.iter().any(|prefix| mnemonic.starts_with(prefix))
}
