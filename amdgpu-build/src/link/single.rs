//! Links the commonest object in this process: one with only code, constants and metadata.
//!
//! Starting a linker for such an object costs a third as much as compiling it. What is loaded has
//! the same bytes as `ld.lld -shared` gives, and any other object is left to that.

use object::read::elf::{FileHeader, Rela, SectionHeader, Sym};
use object::{LittleEndian as LE, SymbolIndex, elf};

const PAGE: u64 = 0x1000;
const SEGMENTS: u64 = 8;
const SYMBOL_SIZE: u64 = 24;
const DYNAMIC_SIZE: u64 = 7 * 16;

/// The output's sections, in order. Each indexes [`SECTIONS`].
const NOTE: usize = 1;
const DYNSYM: usize = 2;
const GNU_HASH: usize = 3;
const HASH: usize = 4;
const DYNSTR: usize = 5;
const RODATA: usize = 6;
const TEXT: usize = 7;
const DYNAMIC: usize = 8;
const COMMENT: usize = 9;
const SYMTAB: usize = 10;
const STRTAB: usize = 11;

/// Name, type, flags, linked section, alignment and entry size.
const SECTIONS: [(&str, elf::SectionType, u64, usize, u64, u64); 12] = [
    ("", elf::SHT_NULL, 0, 0, 0, 0),
    (".note", elf::SHT_NOTE, ALLOC, 0, 4, 0),
    (".dynsym", elf::SHT_DYNSYM, ALLOC, DYNSTR, 8, SYMBOL_SIZE),
    (".gnu.hash", elf::SHT_GNU_HASH, ALLOC, DYNSYM, 8, 0),
    (".hash", elf::SHT_HASH, ALLOC, DYNSYM, 4, 4),
    (".dynstr", elf::SHT_STRTAB, ALLOC, 0, 1, 0),
    (".rodata", elf::SHT_PROGBITS, ALLOC, 0, 1, 0),
    (
        ".text",
        elf::SHT_PROGBITS,
        ALLOC | elf::SHF_EXECINSTR.0,
        0,
        1,
        0,
    ),
    (
        ".dynamic",
        elf::SHT_DYNAMIC,
        ALLOC | elf::SHF_WRITE.0,
        DYNSTR,
        8,
        16,
    ),
    (
        ".comment",
        elf::SHT_PROGBITS,
        elf::SHF_MERGE.0 | elf::SHF_STRINGS.0,
        0,
        1,
        1,
    ),
    (".symtab", elf::SHT_SYMTAB, 0, STRTAB, 8, SYMBOL_SIZE),
    (".strtab", elf::SHT_STRTAB, 0, 0, 1, 0),
];
const ALLOC: u64 = elf::SHF_ALLOC.0;

#[derive(Default)]
struct Section {
    bytes: Vec<u8>,
    align: u64,
    offset: u64,
    address: u64,
}

impl Section {
    fn len(&self) -> u64 {
        self.bytes.len() as u64
    }
}

struct Symbol<'a> {
    name: &'a [u8],
    input: &'a elf::Sym64<LE>,
    /// `None` for an absolute value.
    section: Option<usize>,
    is_exported: bool,
}

impl Symbol<'_> {
    fn address(&self, sections: &[Section]) -> u64 {
        self.input
            .st_value(LE)
            .wrapping_add(self.section.map_or(0, |index| sections[index].address))
    }

    fn entry(&self, name: usize, sections: &[Section]) -> Vec<u8> {
        let info = self.input.st_info.0 & if self.is_exported { 0xff } else { 0x0f };
        let section = self
            .section
            .map_or(elf::SHN_ABS.0.into(), |index| index as u64);
        fields(&[
            (4, name as u64),
            (1, info.into()),
            (1, self.input.st_other.0.into()),
            (2, section),
            (8, self.address(sections)),
            (8, self.input.st_size(LE)),
        ])
    }
}

/// Little-endian values, each of the given width.
fn fields(values: &[(usize, u64)]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(64);
    values
        .iter()
        .for_each(|(width, value)| bytes.extend_from_slice(&value.to_le_bytes()[..*width]));
    bytes
}

fn words(values: impl IntoIterator<Item = u32>) -> Vec<u8> {
    values.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn add_string(table: &mut Vec<u8>, name: &[u8]) -> usize {
    table.extend_from_slice(name);
    table.push(0);
    table.len() - name.len() - 1
}

/// The linked object, or `None` if this one needs a real linker.
pub(super) fn link(object: &[u8]) -> Option<Vec<u8>> {
    let header = elf::FileHeader64::<LE>::parse(object)
        .ok()
        .filter(|header| header.e_type(LE) == elf::ET_REL)?;
    let table = header.sections(LE, object).ok()?;
    let mut sections = Vec::from(SECTIONS.map(|(.., align, _)| Section {
        align,
        ..Section::default()
    }));
    let mut places = Vec::new();
    for input in table.iter() {
        let name = table.section_name(LE, input).ok()?;
        let place = [NOTE, RODATA, TEXT, COMMENT]
            .into_iter()
            .find(|place| SECTIONS[*place].0.as_bytes() == name);
        match place {
            Some(place)
                if !places.contains(&Some(place))
                    && (input.sh_type(LE), input.sh_flags(LE).0)
                        == (SECTIONS[place].1, SECTIONS[place].2) =>
            {
                sections[place].bytes = input.data(LE, object).ok()?.to_vec();
                sections[place].align =
                    Some(input.sh_addralign(LE).max(1)).filter(|align| *align <= PAGE)?;
            }
            None if input.sh_flags(LE).0 & ALLOC == 0
                && (input.sh_size(LE) == 0 || is_bookkeeping(name)) => {}
            _ => return None,
        }
        places.push(place);
    }
    [NOTE, RODATA, TEXT]
        .iter()
        .all(|place| sections[*place].len() > 0)
        .then_some(())?;

    let inputs = table.symbols(LE, object, elf::SHT_SYMTAB).ok()?;
    let mut symbols = Vec::new();
    for (index, input) in inputs.enumerate().skip(1) {
        let section = match inputs.symbol_section(LE, input, index).ok()? {
            Some(section) => Some(
                places
                    .get(section.0)
                    .copied()
                    .flatten()
                    .filter(|place| matches!(*place, RODATA | TEXT))?,
            ),
            None => input.is_absolute(LE).then_some(None)?,
        };
        let is_exported = !input.is_local()
            && matches!(input.st_visibility(), elf::STV_DEFAULT | elf::STV_PROTECTED);
        symbols.push(Symbol {
            name: inputs.symbol_name(LE, input).ok()?,
            input,
            section,
            is_exported,
        });
    }

    let exports = index_exports(&symbols, &mut sections);
    sections[DYNAMIC].bytes = vec![0; DYNAMIC_SIZE as usize];
    let loaded_end = lay_out(&mut sections[NOTE..=DYNAMIC], 64 + SEGMENTS * 56);
    for input in table.iter() {
        if let Some((relocations, _)) = input.rela(LE, object).ok()? {
            let place = places.get(input.sh_info(LE) as usize).copied().flatten()?;
            for relocation in relocations {
                let SymbolIndex(index) = relocation.symbol(LE, false)?;
                relocate(
                    &mut sections,
                    place,
                    relocation,
                    symbols.get(index.checked_sub(1)?)?,
                )?;
            }
        }
    }
    let entries = exports
        .iter()
        .flat_map(|(symbol, name)| symbol.entry(*name, &sections));
    sections[DYNSYM].bytes = [0; SYMBOL_SIZE as usize]
        .into_iter()
        .chain(entries)
        .collect();
    sections[DYNAMIC].bytes = dynamic(&sections);
    Some(write(object, sections, &symbols, loaded_end))
}

fn is_bookkeeping(name: &[u8]) -> bool {
    matches!(
        name,
        b".symtab" | b".strtab" | b".rela.text" | b".rela.rodata" | b".llvm_addrsig"
    )
}

/// Fills the dynamic strings and both hash tables, and reserves the dynamic symbols. Gives those in
/// their order, each with its name's offset.
fn index_exports<'a>(
    symbols: &'a [Symbol<'a>],
    sections: &mut [Section],
) -> Vec<(&'a Symbol<'a>, usize)> {
    let mut strings = vec![0];
    let exported = symbols.iter().filter(|symbol| symbol.is_exported);
    let mut exports: Vec<_> = exported
        .map(|symbol| (symbol, add_string(&mut strings, symbol.name)))
        .collect();
    let count = exports.len();

    const BLOOM_SHIFT: u32 = 26;
    let mut bloom = vec![0u64; (count * 12 / 64 + 1).next_power_of_two()];
    let mut buckets = vec![0; (count / 4).max(1)];
    let (bloom_len, bucket_count) = (bloom.len(), buckets.len());
    let bucket = |symbol: &Symbol<'_>| elf::gnu_hash(symbol.name) as usize % bucket_count;
    exports.sort_by_cached_key(|(symbol, _)| bucket(symbol));
    let mut chain = Vec::new();
    let (mut old_buckets, mut old_chain) = (vec![0; count + 1], vec![0]);
    for (index, (symbol, _)) in exports.iter().enumerate() {
        let (hash, number) = (elf::gnu_hash(symbol.name), index as u32 + 1);
        bloom[hash as usize / 64 % bloom_len] |=
            1 << (hash % 64) | 1 << ((hash >> BLOOM_SHIFT) % 64);
        if buckets[bucket(symbol)] == 0 {
            buckets[bucket(symbol)] = number;
        }
        let is_last = exports
            .get(index + 1)
            .is_none_or(|(next, _)| bucket(next) != bucket(symbol));
        chain.push(hash & !1 | u32::from(is_last));
        old_chain.push(std::mem::replace(
            &mut old_buckets[elf::hash(symbol.name) as usize % (count + 1)],
            number,
        ));
    }
    let head = words([bucket_count as u32, 1, bloom_len as u32, BLOOM_SHIFT]);
    sections[GNU_HASH].bytes = [
        head,
        bloom.into_iter().flat_map(u64::to_le_bytes).collect(),
        words(buckets),
        words(chain),
    ]
    .concat();
    sections[HASH].bytes = words(
        [count as u32 + 1; 2]
            .into_iter()
            .chain(old_buckets)
            .chain(old_chain),
    );
    sections[DYNSTR].bytes = strings;
    sections[DYNSYM].bytes = vec![0; (count + 1) * SYMBOL_SIZE as usize];
    exports
}

/// Places the loaded sections from `offset` on, and gives where they end. The last two each start
/// a segment, on a page of their own in memory but not in the file.
fn lay_out(loaded: &mut [Section], mut offset: u64) -> u64 {
    let mut address = offset;
    let first_apart = loaded.len() - 2;
    for (index, section) in loaded.iter_mut().enumerate() {
        if index >= first_apart {
            address = address.next_multiple_of(PAGE) + address % PAGE;
        }
        (section.offset, section.address) = (
            offset.next_multiple_of(section.align),
            address.next_multiple_of(section.align),
        );
        (offset, address) = (
            section.offset + section.len(),
            section.address + section.len(),
        );
    }
    offset
}

fn relocate(
    sections: &mut [Section],
    place: usize,
    relocation: &elf::Rela64<LE>,
    symbol: &Symbol<'_>,
) -> Option<()> {
    // A loader may replace such a symbol, and an absolute one does not move with the code.
    let is_preemptible = symbol.is_exported && symbol.input.st_visibility() == elf::STV_DEFAULT;
    (!is_preemptible && symbol.section.is_some()).then_some(())?;
    let offset = relocation.r_offset(LE);
    let target = symbol
        .address(sections)
        .wrapping_add_signed(relocation.r_addend(LE));
    let distance = target
        .wrapping_sub(sections[place].address.wrapping_add(offset))
        .to_le_bytes();
    let value = &distance
        [amdgpu_object::internal::relative_relocation_part(relocation.r_type(LE, false).0)?];
    sections[place]
        .bytes
        .get_mut(offset.try_into().ok()?..)?
        .get_mut(..value.len())?
        .copy_from_slice(value);
    Some(())
}

fn dynamic(sections: &[Section]) -> Vec<u8> {
    let entries = [
        (elf::DT_SYMTAB, sections[DYNSYM].address),
        (elf::DT_SYMENT, SYMBOL_SIZE),
        (elf::DT_STRTAB, sections[DYNSTR].address),
        (elf::DT_STRSZ, sections[DYNSTR].len()),
        (elf::DT_GNU_HASH, sections[GNU_HASH].address),
        (elf::DT_HASH, sections[HASH].address),
        (elf::DT_NULL, 0),
    ];
    entries
        .iter()
        .flat_map(|(tag, value)| fields(&[(8, tag.0 as u64), (8, *value)]))
        .collect()
}

fn segments(sections: &[Section]) -> Vec<u8> {
    let (read, write, execute) = (elf::PF_R.0, elf::PF_W.0, elf::PF_X.0);
    let of = |index: usize| {
        [
            sections[index].offset,
            sections[index].address,
            sections[index].len(),
        ]
    };
    let dynamic = sections[DYNAMIC].address;
    let to_page_end = (dynamic + DYNAMIC_SIZE).next_multiple_of(PAGE) - dynamic - DYNAMIC_SIZE;
    let segments: [_; SEGMENTS as usize] = [
        (elf::PT_PHDR, read, [64, 64, SEGMENTS * 56], 0, 8),
        (
            elf::PT_LOAD,
            read,
            [0, 0, sections[RODATA].offset + sections[RODATA].len()],
            0,
            PAGE,
        ),
        (elf::PT_LOAD, read | execute, of(TEXT), 0, PAGE),
        (elf::PT_LOAD, read | write, of(DYNAMIC), to_page_end, PAGE),
        (elf::PT_DYNAMIC, read | write, of(DYNAMIC), 0, 8),
        (elf::PT_GNU_RELRO, read, of(DYNAMIC), to_page_end, 1),
        (elf::PT_GNU_STACK, read | write, [0; 3], 0, 0),
        (elf::PT_NOTE, read, of(NOTE), 0, sections[NOTE].align),
    ];
    let header = |(kind, flags, [offset, address, size], padding, align): (
        elf::ProgramType,
        u32,
        [u64; 3],
        u64,
        u64,
    )| {
        fields(&[
            (4, kind.0.into()),
            (4, flags.into()),
            (8, offset),
            (8, address),
            (8, address),
            (8, size),
            (8, size + padding),
            (8, align),
        ])
    };
    segments.map(header).concat()
}

fn write(
    object: &[u8],
    mut sections: Vec<Section>,
    symbols: &[Symbol<'_>],
    mut end: u64,
) -> Vec<u8> {
    let mut strings = Vec::new();
    let names = SECTIONS.map(|(name, ..)| add_string(&mut strings, name.as_bytes()));
    let mut listed: Vec<_> = symbols
        .iter()
        .filter(|symbol| symbol.input.st_type() != elf::STT_SECTION)
        .collect();
    listed.sort_by_key(|symbol| symbol.is_exported);
    let first_global = 1 + listed.partition_point(|symbol| !symbol.is_exported);
    let entries: Vec<_> = listed
        .iter()
        .map(|symbol| symbol.entry(add_string(&mut strings, symbol.name), &sections))
        .collect();
    sections[SYMTAB].bytes = [vec![0; SYMBOL_SIZE as usize], entries.concat()].concat();
    sections[STRTAB].bytes = strings;
    for section in &mut sections[COMMENT..] {
        section.offset = end.next_multiple_of(section.align);
        end = section.offset + section.len();
    }

    // The identity, machine, version and flags are the input's.
    let section_headers = end.next_multiple_of(8);
    let mut out = [
        &object[..16],
        &fields(&[(2, elf::ET_DYN.0.into())]),
        &object[18..24],
        &fields(&[(8, 0), (8, 64), (8, section_headers)]),
        &object[48..52],
        &fields(&[
            (2, 64),
            (2, 56),
            (2, SEGMENTS),
            (2, 64),
            (2, SECTIONS.len() as u64),
            (2, STRTAB as u64),
        ]),
        &segments(&sections),
    ]
    .concat();
    for section in &sections[NOTE..] {
        out.resize(section.offset as usize, 0);
        out.extend_from_slice(&section.bytes);
    }
    out.resize(section_headers as usize, 0);
    for (index, (section, (_, kind, flags, link, _, entry_size))) in
        sections.iter().zip(SECTIONS).enumerate()
    {
        let info = match index {
            DYNSYM => 1,
            SYMTAB => first_global as u64,
            _ => 0,
        };
        out.extend(fields(&[
            (4, names[index] as u64),
            (4, kind.0.into()),
            (8, flags),
            (8, section.address),
            (8, section.offset),
        ]));
        out.extend(fields(&[
            (8, section.len()),
            (4, link as u64),
            (4, info),
            (8, section.align),
            (8, entry_size),
        ]));
    }
    out
}
