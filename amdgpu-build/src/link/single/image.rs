//! The linked object: its sections, where they lie, and the headers that describe them.

use object::pod::{bytes_of, bytes_of_slice};
use object::read::elf::Sym;
use object::{I64, LittleEndian as LE, U16, U32, U64, elf};

pub(super) const PAGE: u64 = 0x1000;
pub(super) const SYMBOL_SIZE: u64 = size_of::<elf::Sym64<LE>>() as u64;
const HEADER_SIZE: u64 = size_of::<elf::FileHeader64<LE>>() as u64;
const SEGMENT_COUNT: usize = 8;
const SEGMENTS_SIZE: u64 = size_of::<[elf::ProgramHeader64<LE>; SEGMENT_COUNT]>() as u64;
const DYNAMIC_COUNT: usize = 7;
const DYNAMIC_SIZE: usize = size_of::<[elf::Dyn64<LE>; DYNAMIC_COUNT]>();

// The indices of the sections. Those up to `DYNAMIC` are loaded.
pub(super) const NOTE: usize = 1;
pub(super) const DYNSYM: usize = 2;
pub(super) const GNU_HASH: usize = 3;
pub(super) const HASH: usize = 4;
pub(super) const DYNSTR: usize = 5;
pub(super) const RODATA: usize = 6;
pub(super) const TEXT: usize = 7;
const DYNAMIC: usize = 8;
pub(super) const COMMENT: usize = 9;
const SYMTAB: usize = 10;
const STRTAB: usize = 11;

pub(super) struct Section {
    pub name: &'static str,
    pub kind: elf::SectionType,
    pub flags: u64,
    pub align: u64,
    pub bytes: Vec<u8>,
    pub address: u64,
    offset: u64,
    link: usize,
    info: usize,
    entry_size: u64,
}

impl Section {
    fn new(name: &'static str, kind: elf::SectionType, flags: u64, align: u64) -> Self {
        Self {
            name,
            kind,
            flags,
            align,
            bytes: Vec::new(),
            address: 0,
            offset: 0,
            link: 0,
            info: 0,
            entry_size: 0,
        }
    }

    /// Makes this a table that refers to the section `link`.
    fn table(self, link: usize, entry_size: u64) -> Self {
        Self {
            link,
            entry_size,
            ..self
        }
    }

    fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn header(&self, name: u32) -> elf::SectionHeader64<LE> {
        elf::SectionHeader64 {
            sh_name: U32::new(LE, name),
            sh_type: U32::new(LE, self.kind),
            sh_flags: U64::new(LE, elf::SectionFlags(self.flags)),
            sh_addr: U64::new(LE, self.address),
            sh_offset: U64::new(LE, self.offset),
            sh_size: U64::new(LE, self.len()),
            sh_link: U32::new(LE, self.link as u32),
            sh_info: U32::new(LE, self.info as u32),
            sh_addralign: U64::new(LE, self.align),
            sh_entsize: U64::new(LE, self.entry_size),
        }
    }

    fn span(&self) -> Span {
        Span {
            offset: self.offset,
            address: self.address,
            file_size: self.len(),
            memory_size: self.len(),
        }
    }
}

/// The part of the file and of memory that a segment covers.
#[derive(Clone, Copy)]
struct Span {
    offset: u64,
    address: u64,
    file_size: u64,
    memory_size: u64,
}

impl Span {
    /// A part of the first segment, where addresses equal offsets.
    fn at(offset: u64, size: u64) -> Self {
        Self {
            offset,
            address: offset,
            file_size: size,
            memory_size: size,
        }
    }

    fn header(self, kind: elf::ProgramType, flags: u32, align: u64) -> elf::ProgramHeader64<LE> {
        elf::ProgramHeader64 {
            p_type: U32::new(LE, kind),
            p_flags: U32::new(LE, elf::ProgramFlags(flags)),
            p_offset: U64::new(LE, self.offset),
            p_vaddr: U64::new(LE, self.address),
            p_paddr: U64::new(LE, self.address),
            p_filesz: U64::new(LE, self.file_size),
            p_memsz: U64::new(LE, self.memory_size),
            p_align: U64::new(LE, align),
        }
    }
}

pub(super) struct Symbol<'a> {
    pub name: &'a [u8],
    pub input: &'a elf::Sym64<LE>,
    /// `None` for an absolute value.
    pub section: Option<usize>,
    pub is_exported: bool,
}

/// Appends a name to a string table, and gives its offset.
pub(super) fn add_string(table: &mut Vec<u8>, name: &[u8]) -> u32 {
    let offset = table.len() as u32;
    table.extend_from_slice(name);
    table.push(0);
    offset
}

pub(super) struct Image {
    pub sections: [Section; STRTAB + 1],
}

impl Image {
    pub fn new() -> Self {
        let loaded = elf::SHF_ALLOC.0;
        let code = loaded | elf::SHF_EXECINSTR.0;
        let writable = loaded | elf::SHF_WRITE.0;
        let strings = elf::SHF_MERGE.0 | elf::SHF_STRINGS.0;
        let mut sections = [
            Section::new("", elf::SHT_NULL, 0, 0),
            Section::new(".note", elf::SHT_NOTE, loaded, 4),
            Section::new(".dynsym", elf::SHT_DYNSYM, loaded, 8).table(DYNSTR, SYMBOL_SIZE),
            Section::new(".gnu.hash", elf::SHT_GNU_HASH, loaded, 8).table(DYNSYM, 0),
            Section::new(".hash", elf::SHT_HASH, loaded, 4).table(DYNSYM, 4),
            Section::new(".dynstr", elf::SHT_STRTAB, loaded, 1),
            Section::new(".rodata", elf::SHT_PROGBITS, loaded, 1),
            Section::new(".text", elf::SHT_PROGBITS, code, 1),
            Section::new(".dynamic", elf::SHT_DYNAMIC, writable, 8).table(DYNSTR, 16),
            Section::new(".comment", elf::SHT_PROGBITS, strings, 1).table(0, 1),
            Section::new(".symtab", elf::SHT_SYMTAB, 0, 8).table(STRTAB, SYMBOL_SIZE),
            Section::new(".strtab", elf::SHT_STRTAB, 0, 1),
        ];
        // A symbol table's `info` is the index of its first global symbol.
        sections[DYNSYM].info = 1;
        sections[DYNAMIC].bytes = vec![0; DYNAMIC_SIZE];
        Self { sections }
    }

    /// Gives the loaded sections their offsets and addresses, once their sizes are final.
    pub fn place_loaded_sections(&mut self) {
        let mut offset = HEADER_SIZE + SEGMENTS_SIZE;
        let mut address = offset;
        for index in NOTE..=DYNAMIC {
            // These start a segment, on a page of their own in memory but not in the file.
            if index == TEXT || index == DYNAMIC {
                address = address.next_multiple_of(PAGE) + address % PAGE;
            }
            let section = &mut self.sections[index];
            section.offset = offset.next_multiple_of(section.align);
            section.address = address.next_multiple_of(section.align);
            offset = section.offset + section.len();
            address = section.address + section.len();
        }
    }

    pub fn address_of(&self, symbol: &Symbol<'_>) -> u64 {
        let base = symbol.section.map_or(0, |at| self.sections[at].address);
        symbol.input.st_value(LE).wrapping_add(base)
    }

    /// A symbol's entry in a table, where its name is at the offset `name`.
    pub fn entry(&self, symbol: &Symbol<'_>, name: u32) -> elf::Sym64<LE> {
        let mut entry = *symbol.input;
        if !symbol.is_exported {
            entry.set_st_info(elf::STB_LOCAL, entry.st_type());
        }
        let section = match symbol.section {
            Some(index) => elf::SymbolSection(index as u16),
            None => elf::SHN_ABS,
        };
        entry.st_name.set(LE, name);
        entry.st_shndx.set(LE, section);
        entry.st_value.set(LE, self.address_of(symbol));
        entry
    }

    /// The finished file. Its identity, machine, version and flags are those of `input`.
    pub fn write(mut self, input: &elf::FileHeader64<LE>, symbols: &[Symbol<'_>]) -> Vec<u8> {
        self.sections[DYNAMIC].bytes = bytes_of_slice(&self.dynamic()).to_vec();
        let mut names = Vec::new();
        for index in 0..self.sections.len() {
            let name = self.sections[index].name.as_bytes();
            names.push(add_string(&mut self.sections[STRTAB].bytes, name));
        }
        self.list_symbols(symbols);
        let mut end = self.sections[DYNAMIC].offset + self.sections[DYNAMIC].len();
        for section in &mut self.sections[COMMENT..] {
            section.offset = end.next_multiple_of(section.align);
            end = section.offset + section.len();
        }
        let section_headers = end.next_multiple_of(8);

        let header = elf::FileHeader64 {
            e_type: U16::new(LE, elf::ET_DYN),
            e_entry: U64::new(LE, 0),
            e_phoff: U64::new(LE, HEADER_SIZE),
            e_shoff: U64::new(LE, section_headers),
            e_ehsize: U16::new(LE, HEADER_SIZE as u16),
            e_phentsize: U16::new(LE, size_of::<elf::ProgramHeader64<LE>>() as u16),
            e_phnum: U16::new(LE, SEGMENT_COUNT as u16),
            e_shentsize: U16::new(LE, size_of::<elf::SectionHeader64<LE>>() as u16),
            e_shnum: U16::new(LE, self.sections.len() as u16),
            e_shstrndx: U16::new(LE, elf::SymbolSection(STRTAB as u16)),
            ..*input
        };
        let mut file = bytes_of(&header).to_vec();
        file.extend_from_slice(bytes_of_slice(&self.segments()));
        for section in &self.sections[NOTE..] {
            file.resize(section.offset as usize, 0);
            file.extend_from_slice(&section.bytes);
        }
        file.resize(section_headers as usize, 0);
        for (section, name) in self.sections.iter().zip(names) {
            file.extend_from_slice(bytes_of(&section.header(name)));
        }
        file
    }

    /// Fills the full symbol table, in which the local symbols must come first.
    fn list_symbols(&mut self, symbols: &[Symbol<'_>]) {
        let is_listed = |symbol: &&Symbol<'_>| symbol.input.st_type() != elf::STT_SECTION;
        let mut listed: Vec<_> = symbols.iter().filter(is_listed).collect();
        listed.sort_by_key(|symbol| symbol.is_exported);
        self.sections[SYMTAB].info = 1 + listed.partition_point(|symbol| !symbol.is_exported);
        let mut entries = vec![elf::Sym64::default()];
        for symbol in listed {
            let name = add_string(&mut self.sections[STRTAB].bytes, symbol.name);
            entries.push(self.entry(symbol, name));
        }
        self.sections[SYMTAB].bytes = bytes_of_slice(&entries).to_vec();
    }

    fn dynamic(&self) -> [elf::Dyn64<LE>; DYNAMIC_COUNT] {
        let entry = |tag, value| elf::Dyn64 {
            d_tag: I64::new(LE, tag),
            d_val: U64::new(LE, value),
        };
        [
            entry(elf::DT_SYMTAB, self.sections[DYNSYM].address),
            entry(elf::DT_SYMENT, SYMBOL_SIZE),
            entry(elf::DT_STRTAB, self.sections[DYNSTR].address),
            entry(elf::DT_STRSZ, self.sections[DYNSTR].len()),
            entry(elf::DT_GNU_HASH, self.sections[GNU_HASH].address),
            entry(elf::DT_HASH, self.sections[HASH].address),
            entry(elf::DT_NULL, 0),
        ]
    }

    fn segments(&self) -> [elf::ProgramHeader64<LE>; SEGMENT_COUNT] {
        let read = elf::PF_R.0;
        let write = read | elf::PF_W.0;
        let execute = read | elf::PF_X.0;
        let note = &self.sections[NOTE];
        let constants = Span::at(
            0,
            self.sections[RODATA].offset + self.sections[RODATA].len(),
        );
        let code = self.sections[TEXT].span();
        let dynamic = self.sections[DYNAMIC].span();
        let page_end = (dynamic.address + dynamic.file_size).next_multiple_of(PAGE);
        let padded = Span {
            memory_size: page_end - dynamic.address,
            ..dynamic
        };
        [
            Span::at(HEADER_SIZE, SEGMENTS_SIZE).header(elf::PT_PHDR, read, 8),
            constants.header(elf::PT_LOAD, read, PAGE),
            code.header(elf::PT_LOAD, execute, PAGE),
            padded.header(elf::PT_LOAD, write, PAGE),
            dynamic.header(elf::PT_DYNAMIC, write, 8),
            padded.header(elf::PT_GNU_RELRO, read, 1),
            Span::at(0, 0).header(elf::PT_GNU_STACK, write, 0),
            note.span().header(elf::PT_NOTE, read, note.align),
        ]
    }
}
