//! The sections, symbols and descriptors of a linked code object.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use amdgpu_object::{CodeObject, DESCRIPTOR_SUFFIX, KernelDescriptor};
use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SymbolKind, elf};

/// Loaded sections that the linker makes by itself, and the padding of an earlier listing.
const LEFT_OUT: [&str; 5] = [
    ".padding",
    ".got",
    ".relro_padding",
    ".eh_frame",
    ".eh_frame_hdr",
];

#[derive(Debug)]
pub struct Section<'a> {
    pub name: &'a str,
    pub range: Range<u64>,
    pub align: u64,
    pub writable: bool,
    pub executable: bool,
    /// The type in a `.section` directive.
    pub kind: &'static str,
    /// Empty where the section is only reserved.
    pub data: &'a [u8],
    pub symbols: Vec<Symbol>,
}

#[derive(Debug)]
pub struct Symbol {
    /// No other symbol has it.
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub kind: SymbolKind,
    /// The directives that give it its binding and visibility.
    pub attributes: Vec<&'static str>,
    pub is_global: bool,
    pub is_kernel: bool,
}

#[derive(Debug)]
pub struct Image<'a> {
    pub sections: Vec<Section<'a>>,
    /// Each kernel's name and descriptor, by the descriptor's address.
    pub descriptors: BTreeMap<u64, (String, KernelDescriptor)>,
    /// The target of each pointer that the loader fills in, by the pointer's address.
    pub pointers: BTreeMap<u64, u64>,
    /// Where the linker's table of addresses is.
    pub offset_table: Range<u64>,
}

impl<'a> Image<'a> {
    pub fn read(object: &CodeObject<'a>) -> Result<Self> {
        ensure!(
            object.is_linked(),
            "expected a linked code object, found a relocatable one; link it with `cargo amdgpu \
             build`"
        );
        let mut descriptors = BTreeMap::new();
        let mut entries = BTreeMap::new();
        for symbol in object
            .symbols()
            .filter(|symbol| symbol.size == KernelDescriptor::SIZE as u64)
        {
            if let Some(name) = symbol.name.strip_suffix(DESCRIPTOR_SUFFIX) {
                let descriptor = object.descriptor(symbol.name)?;
                entries.insert(
                    name,
                    symbol
                        .address
                        .wrapping_add_signed(descriptor.kernel_code_entry_byte_offset),
                );
                descriptors.insert(symbol.address, (checked_name(name)?.to_owned(), descriptor));
            }
        }
        let mut pointers = BTreeMap::new();
        for relocation in object.relocations()? {
            ensure!(
                relocation.part == (0..8),
                "the object has half an address at {:#x}, which cannot be written as assembly",
                relocation.address
            );
            pointers.insert(relocation.address, relocation.target);
        }
        let offset_table = object.section(".got").map_or(0..0, |(start, data)| {
            start..start.saturating_add(data.len() as u64)
        });
        Ok(Self {
            sections: sections(object.bytes(), &entries)?,
            descriptors,
            pointers,
            offset_table,
        })
    }

    /// The section that holds `address`, or else the nearest one.
    pub fn section_near(&self, address: u64) -> Option<usize> {
        let distance = |section: &Section| {
            let Range { start, end } = section.range;
            (address.abs_diff(address.clamp(start, end)), address == end)
        };
        (0..self.sections.len()).min_by_key(|&index| distance(&self.sections[index]))
    }
}

/// `entries` gives the address of each kernel's first instruction.
fn sections<'a>(bytes: &'a [u8], entries: &BTreeMap<&str, u64>) -> Result<Vec<Section<'a>>> {
    let file = ElfFile64::<LE>::parse(bytes)?;
    let mut sections = BTreeMap::new();
    for section in file.sections() {
        let (header, name) = (section.elf_section_header(), checked_name(section.name()?)?);
        let kind = match header.sh_type(LE) {
            elf::SHT_PROGBITS => "progbits",
            elf::SHT_NOBITS => "nobits",
            elf::SHT_INIT_ARRAY => "init_array",
            elf::SHT_FINI_ARRAY => "fini_array",
            _ => continue,
        };
        let flags = header.sh_flags(LE);
        if flags.contains(elf::SHF_ALLOC) && !LEFT_OUT.contains(&name) {
            let end = section
                .address()
                .checked_add(section.size())
                .filter(|&end| end < 1 << 48);
            sections.insert(
                section.index().0,
                Section {
                    name,
                    range: section.address()
                        ..end.with_context(|| format!("section `{name}` is impossibly large"))?,
                    align: section.align().max(1),
                    writable: flags.contains(elf::SHF_WRITE),
                    executable: flags.contains(elf::SHF_EXECINSTR),
                    kind,
                    data: section.data()?,
                    symbols: Vec::new(),
                },
            );
        }
    }
    let total: usize = sections.values().map(|section| section.data.len()).sum();
    ensure!(
        total <= bytes.len(),
        "the code object is damaged: its sections overlap"
    );

    let mut symbols: Vec<_> = if file.symbol_table().is_some() {
        file.symbols()
    } else {
        file.dynamic_symbols()
    }
    .collect();
    // Static variables of different sources can share a name. Exported ones must keep theirs.
    symbols.sort_by_key(|symbol| !symbol.is_global());
    let mut names = HashSet::new();
    for symbol in symbols {
        let name = checked_name(symbol.name()?)?;
        let is_descriptor = name
            .strip_suffix(DESCRIPTOR_SUFFIX)
            .is_some_and(|name| entries.contains_key(name));
        let section = symbol
            .section_index()
            .and_then(|index| sections.get_mut(&index.0));
        let Some(section) = section.filter(|_| !name.is_empty() && !is_descriptor) else {
            continue;
        };
        let is_first = names.insert(name);
        // Legacy assembly can have its label before the entry, where `.amdhsa_kernel` cannot.
        let entry = entries.get(name).copied().filter(|_| is_first);
        let address = entry.unwrap_or(symbol.address());
        if !(section.range.start..=section.range.end).contains(&address) {
            continue;
        }
        let end = symbol
            .address()
            .saturating_add(symbol.size())
            .clamp(address, section.range.end);
        let binding = if symbol.is_weak() {
            Some(".weak")
        } else {
            symbol.is_global().then_some(".globl")
        };
        let protected = symbol.elf_symbol().st_visibility() == elf::STV_PROTECTED;
        section.symbols.push(Symbol {
            name: if is_first {
                name.to_owned()
            } else {
                format!("{name}.{}", symbol.index().0)
            },
            address,
            size: end - address,
            kind: symbol.kind(),
            attributes: binding
                .into_iter()
                .chain(protected.then_some(".protected"))
                .collect(),
            is_global: symbol.is_global(),
            is_kernel: entry.is_some(),
        });
    }
    Ok(sections.into_values().collect())
}

fn checked_name(name: &str) -> Result<&str> {
    let fits = !name.contains(|c: char| c.is_control() || matches!(c, '"' | '\\'));
    ensure!(fits, "the name {name:?} cannot be written as assembly");
    Ok(name)
}
