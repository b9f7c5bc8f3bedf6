//! Writes each section as labels, instructions, descriptors and data.

use std::collections::BTreeMap;

use amdgpu_object::internal::DescriptorDirectives;
use amdgpu_object::{KernelDescriptor, Processor};
use object::SymbolKind;

use super::image::{Image, Section};
use super::instructions::Instruction;
use super::quoted;
use super::references::Labels;

/// The shortest run of one word that is written as a `.fill`.
const MIN_RUN: usize = 4;

#[derive(Debug)]
pub struct Listing<'a> {
    pub image: &'a Image<'a>,
    pub processor: Processor,
    pub instructions: &'a BTreeMap<u64, Instruction>,
    /// The expression for each pointer, by its address.
    pub pointers: &'a BTreeMap<u64, String>,
    pub labels: &'a Labels<'a>,
}

impl Listing<'_> {
    pub fn section(&self, index: usize) -> String {
        let section = &self.image.sections[index];
        let flags = [
            (true, "a"),
            (section.writable, "w"),
            (section.executable, "x"),
        ];
        let flags: String = flags
            .into_iter()
            .filter_map(|(set, flag)| set.then_some(flag))
            .collect();
        let mut text = format!(
            "\n\t.section {},\"{flags}\",@{}\n\t.p2align {}\n",
            quoted(section.name),
            section.kind,
            section.align.ilog2()
        );
        let marks = self.marks(index);
        let mut address = section.range.start;
        for (&next, mark) in &marks {
            while address < next {
                let (item, size) = self.item(section, address, next - address);
                text += &item;
                address += size;
            }
            text += mark;
        }
        text
    }

    /// The text that stands between items, at each address where an item must end.
    fn marks(&self, index: usize) -> BTreeMap<u64, String> {
        let section = &self.image.sections[index];
        let mut marks = BTreeMap::from([(section.range.end, String::new())]);
        let descriptors = self
            .image
            .descriptors
            .range(section.range.clone())
            .map(|(address, _)| address);
        let pointers = self
            .pointers
            .range(section.range.clone())
            .map(|(address, _)| address);
        marks.extend(
            descriptors
                .chain(pointers)
                .map(|&address| (address, String::new())),
        );
        for symbol in section.symbols.iter().filter(|symbol| symbol.size > 0) {
            let name = quoted(&symbol.name);
            *marks.entry(symbol.address + symbol.size).or_default() +=
                &format!("\t.size {name}, .-{name}\n");
        }
        for kernel in section.symbols.iter().filter(|symbol| symbol.is_kernel) {
            *marks.entry(kernel.address).or_default() += "\n\t.p2align 8\n";
        }
        for symbol in &section.symbols {
            let (name, mark) = (
                quoted(&symbol.name),
                marks.entry(symbol.address).or_default(),
            );
            match symbol.kind {
                SymbolKind::Text => *mark += &format!("\t.type {name},@function\n"),
                SymbolKind::Data => *mark += &format!("\t.type {name},@object\n"),
                _ => {}
            }
            *mark += &format!("{name}:\n");
        }
        for (&(_, address), label) in self.labels.names.range((index, 0)..=(index, u64::MAX)) {
            *marks.entry(address).or_default() += &format!("{label}:\n");
        }
        marks
    }

    /// The text for what is at `address`, and its size, which is at most `room`.
    fn item(&self, section: &Section, address: u64, room: u64) -> (String, u64) {
        let start = (address - section.range.start) as usize;
        let Some(bytes) = section.data.get(start..start + room as usize) else {
            return (format!("\t.zero {room}\n"), room);
        };
        if let Some((name, descriptor)) = self.image.descriptors.get(&address)
            && bytes.len() >= KernelDescriptor::SIZE
        {
            return (
                self.descriptor(name, descriptor),
                KernelDescriptor::SIZE as u64,
            );
        }
        if let Some(pointer) = self.pointers.get(&address).filter(|_| room >= 8) {
            return (format!("\t.quad {pointer}\n"), 8);
        }

        let (words, _) = bytes.as_chunks::<4>();
        let Some(first) = words.first().filter(|_| address.is_multiple_of(4)) else {
            return (format!("\t.byte {:#04x}\n", bytes[0]), 1);
        };
        let hex = |word: &[u8; 4]| format!("{:#010x}", u32::from_le_bytes(*word));
        let longs = |words: &[[u8; 4]]| words.iter().map(hex).collect::<Vec<_>>().join(", ");
        let instruction = self
            .instructions
            .get(&address)
            .filter(|found| bytes.starts_with(&found.bytes));
        let comment = instruction
            .map(|instruction| format!(" // {}", instruction.text))
            .unwrap_or_default();
        let is_padding = instruction.is_none_or(|found| {
            *first == [0; 4] || matches!(&*found.text, "s_nop 0" | "s_code_end")
        });
        let run = if is_padding {
            words.iter().take_while(|word| *word == first).count()
        } else {
            0
        };
        let (text, count) = match instruction {
            _ if run >= MIN_RUN => (format!(".fill {run}, 4, {}{comment}", hex(first)), run),
            Some(found) if found.exact => (found.text.clone(), found.bytes.len() / 4),
            Some(found) => (
                format!(".long {}{comment}", longs(found.bytes.as_chunks().0)),
                found.bytes.len() / 4,
            ),
            None => {
                let count = if section.executable {
                    1
                } else {
                    words.len().min(4)
                };
                (format!(".long {}", longs(&words[..count])), count)
            }
        };
        (format!("\t{text}\n"), 4 * count as u64)
    }

    fn descriptor(&self, name: &str, descriptor: &KernelDescriptor) -> String {
        let described = DescriptorDirectives::new(descriptor, self.processor);
        let mut text = format!("\n\t.amdhsa_kernel {}\n", quoted(name));
        for (directive, value) in described.directives {
            text += &format!("\t\t.amdhsa_{directive} {value}\n");
        }
        text += "\t.end_amdhsa_kernel\n";
        for (field, value) in described.remainder {
            let symbol = quoted(&format!("{name}.kd.{field}"));
            text +=
                &format!("\t.set {symbol}, {value} // no directive sets this; amdgpu-build does\n");
        }
        text
    }
}
