//! Checking a code object before a runtime sees it.
//!
//! ROCr's loader, comgr and HIP take most of a file on trust: they index tables, copy ranges and
//! follow names without a check. Each function here says which of their reads it makes safe.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, elf};

use super::code_object::CodeObject;
use crate::descriptor::{DESCRIPTOR_SUFFIX, KernelDescriptor};
use crate::error::{Result, bail};
use crate::metadata::Metadata;

type Header = elf::FileHeader64<LE>;
type Section = elf::SectionHeader64<LE>;
type ElfSymbol = elf::Sym64<LE>;
/// The exported variables and kernel descriptors of one symbol table, by name.
type Exports<'a> = HashMap<&'a [u8], &'a ElfSymbol>;

/// The size of a GPU's address space. Rounding a larger size up could overflow.
const MAX_IMAGE: u64 = 1 << 48;
/// ROCr asserts that a symbol's size and its section's alignment are less than this.
const SIZE_LIMIT: u64 = u32::MAX as u64;
/// The most padding that a linker puts after the last section of an image.
const MAX_PADDING: u64 = 64 << 10;
/// The types of symbol that ROCr takes for a declaration, and for a kernel of code object v2.
const FOREIGN_SYMBOL_TYPES: [u8; 2] = [5, 10];
/// What the name of a `__managed__` variable is followed by in the symbol of its initial value.
pub(super) const MANAGED_SUFFIX: &str = ".managed";

/// Returns an error that says what is damaged, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($format:tt)*) => {
        if !$condition {
            bail!(
                "the code object is damaged: {}; copy or build it again",
                format_args!($($format)*)
            );
        }
    };
}

/// The range of `len` bytes from `start`. One that overflows is inside no other.
fn range(start: u64, len: u64) -> Range<u64> {
    start..start.saturating_add(len)
}

fn is_inside(part: &Range<u64>, whole: &Range<u64>) -> bool {
    whole.start <= part.start && part.end <= whole.end && part.end != u64::MAX
}

fn is_loaded(section: &Section) -> bool {
    section.sh_flags(LE).contains(elf::SHF_ALLOC)
}

fn addresses(section: &Section) -> Range<u64> {
    range(section.sh_addr(LE), section.sh_size(LE))
}

fn file_bytes(section: &Section) -> Range<u64> {
    match section.sh_type(LE) {
        elf::SHT_NOBITS => range(section.sh_offset(LE), 0),
        _ => range(section.sh_offset(LE), section.sh_size(LE)),
    }
}

impl<'a> CodeObject<'a> {
    /// Refuses a file that could make ROCr or HIP read or write out of bounds, or abort, as they
    /// load it or look a name up in it. `metadata` is its own. The machine code is not checked.
    pub fn check_loadable(&self, metadata: &Metadata) -> Result<()> {
        if !self.is_linked() {
            bail!("it is a relocatable object; link it with `ld.lld -shared`");
        }
        self.check_header()?;
        self.check_file_layout()?;
        self.check_image_layout()?;
        for (index, section) in self.sections().iter().enumerate().skip(1) {
            self.check_section(index, section)?;
        }
        let exports = self.exports(self.file.elf_symbol_table())?;
        self.check_dynamic_exports(&exports)?;
        self.check_relocations()?;
        self.check_kernels(metadata, &exports)
    }

    fn sections(&self) -> &'a [Section] {
        self.file.elf_section_table().iter().as_slice()
    }

    /// The runtimes read the counts in the header as they stand, and take the first section, and
    /// no other, for the null one.
    fn check_header(&self) -> Result<()> {
        let header = self.file.elf_header();
        let sections = self.sections();
        require!(
            header.e_version(LE) == 1 && usize::from(header.e_ehsize(LE)) == size_of::<Header>(),
            "its ELF header has the wrong version or size"
        );
        require!(
            sections.len() > 1 && usize::from(header.e_shnum(LE)) == sections.len(),
            "it has no section headers"
        );
        require!(
            usize::from(header.e_phnum(LE)) == self.file.elf_program_headers().len(),
            "its program headers are missing"
        );
        require!(
            object::pod::bytes_of(&sections[0])
                .iter()
                .all(|&byte| byte == 0),
            "its first section is not the null one"
        );
        require!(
            self.has_type(header.e_shstrndx.get(LE).0.into(), elf::SHT_STRTAB),
            "its sections have no table of names"
        );
        for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
            let tables = sections
                .iter()
                .filter(|section| section.sh_type(LE) == kind);
            require!(tables.count() <= 1, "it has two symbol tables of one kind");
        }
        // ROCr reads the full symbol table, and HIP crashes without a section of this name.
        if self.file.elf_symbol_table().is_empty() || self.section(".strtab").is_none() {
            bail!("it is stripped or damaged: the runtimes need its `.symtab` and `.strtab`");
        }
        Ok(())
    }

    fn has_type(&self, index: u32, kind: elf::SectionType) -> bool {
        let section = self.sections().get(index as usize);
        section.is_some_and(|section| section.sh_type(LE) == kind)
    }

    /// The runtimes are given no length, or ignore it. They take the file to end with the section
    /// headers or with the section that starts last, and copy and parse that much.
    fn check_file_layout(&self) -> Result<()> {
        let header = self.file.elf_header();
        let segments = self.file.elf_program_headers();
        let section_headers = range(header.e_shoff(LE), size_of_val(self.sections()) as u64);
        let program_headers = range(header.e_phoff(LE), size_of_val(segments) as u64);
        require!(
            section_headers.start.is_multiple_of(8) && program_headers.start.is_multiple_of(8),
            "its header tables are out of alignment"
        );
        let mut last = section_headers.clone();
        let mut parts = vec![
            range(0, size_of::<Header>() as u64),
            program_headers,
            section_headers,
        ];
        for section in self.sections() {
            let bytes = file_bytes(section);
            if bytes.start > last.start {
                last = bytes.clone();
            }
            parts.push(bytes);
        }
        let file = 0..last.end.min(self.bytes().len() as u64);
        let segments = segments
            .iter()
            .map(|segment| range(segment.p_offset(LE), segment.p_filesz(LE)));
        for part in parts.iter().cloned().chain(segments) {
            require!(
                is_inside(&part, &file),
                "it names bytes {part:#x?} of a file that ends at {:#x}",
                file.end
            );
        }
        // Rewriting the headers for HIP must change nothing else.
        parts.retain(|part| !part.is_empty());
        parts.sort_by_key(|part| part.start);
        for pair in parts.windows(2) {
            require!(
                pair[0].end <= pair[1].start,
                "two parts of it overlap at {:#x}",
                pair[1].start
            );
        }
        Ok(())
    }

    /// ROCr allocates up to the end of the last segment, counts addresses from the start of the
    /// first, and copies each one's bytes in.
    fn check_image_layout(&self) -> Result<()> {
        let segments: Vec<_> = self.load_headers().collect();
        require!(
            segments.first().is_some_and(|first| first.p_vaddr(LE) == 0),
            "no segment starts at address 0"
        );
        let mut end = 0;
        for segment in &segments {
            let start = segment.p_vaddr(LE);
            require!(
                start >= end,
                "the segment at {start:#x} starts before the one before it ends"
            );
            require!(
                segment.p_filesz(LE) <= segment.p_memsz(LE),
                "the segment at {start:#x} holds more bytes than it has room for"
            );
            end = start.saturating_add(segment.p_memsz(LE));
        }
        let mut used = 0;
        for section in self.sections() {
            if !is_loaded(section) || section.sh_size(LE) == 0 {
                continue;
            }
            let place = addresses(section);
            // The first segment starts at 0, so at least one starts before the section.
            let segment = segments
                [segments.partition_point(|segment| segment.p_vaddr(LE) <= place.start) - 1];
            let start = segment.p_vaddr(LE);
            let is_placed = if section.sh_type(LE) == elf::SHT_NOBITS {
                is_inside(&place, &range(start, segment.p_memsz(LE)))
            } else {
                is_inside(&place, &range(start, segment.p_filesz(LE)))
                    && section.sh_offset(LE) == segment.p_offset(LE) + (place.start - start)
            };
            require!(
                is_placed,
                "no segment loads the section at {:#x}",
                place.start
            );
            used = used.max(place.end);
        }
        require!(
            used > 0 && end <= MAX_IMAGE && end - used <= MAX_PADDING,
            "its segments take {end} bytes, and its sections {used}"
        );
        Ok(())
    }

    /// ROCr makes an object of each section by its type, and casts the one that it links to.
    fn check_section(&self, index: usize, section: &Section) -> Result<()> {
        let link = section.sh_link(LE);
        let is_table_of = |entry: usize| {
            section.sh_entsize(LE) == entry as u64
                && section.sh_size(LE).is_multiple_of(entry as u64)
                && section.sh_offset(LE).is_multiple_of(8)
        };
        let is_plain = !section.sh_flags(LE).contains(elf::SHF_COMPRESSED);
        let is_sound = match section.sh_type(LE) {
            elf::SHT_NULL | elf::SHT_SYMTAB_SHNDX => false,
            elf::SHT_STRTAB => is_plain && section.data(LE, self.bytes())?.last() == Some(&0),
            elf::SHT_SYMTAB | elf::SHT_DYNSYM => {
                is_plain
                    && is_table_of(size_of::<ElfSymbol>())
                    && section.sh_size(LE) > 0
                    && self.has_type(link, elf::SHT_STRTAB)
            }
            elf::SHT_RELA => {
                // Loaders apply those that name no section. A linker has applied the others.
                let is_linked_rightly = match section.sh_info(LE) {
                    0 => is_loaded(section) && self.has_type(link, elf::SHT_DYNSYM),
                    target => {
                        !is_loaded(section)
                            && (target as usize) < self.sections().len()
                            && self.has_type(link, elf::SHT_SYMTAB)
                    }
                };
                is_plain && is_table_of(size_of::<elf::Rela64<LE>>()) && is_linked_rightly
            }
            // Reading the metadata has walked the notes. ROCr must take the same steps.
            elf::SHT_NOTE => {
                is_plain && section.sh_addralign(LE) <= 4 && section.sh_offset(LE).is_multiple_of(4)
            }
            _ => true,
        };
        let name = self.file.elf_section_table().section_name(LE, section)?;
        // ROCr 5 finds these three by their names, and casts them too.
        let kind = section.sh_type(LE);
        let is_named_rightly = match name {
            b".symtab" => kind == elf::SHT_SYMTAB,
            b".strtab" => kind == elf::SHT_STRTAB,
            b".note" => kind == elf::SHT_NOTE,
            _ => kind != elf::SHT_SYMTAB,
        };
        require!(
            is_sound && is_named_rightly && section.sh_addralign(LE) < SIZE_LIMIT,
            "the header of section {index}, `{}`, is wrong",
            name.escape_ascii()
        );
        Ok(())
    }

    /// ROCr looks up the section and the address of each exported object, and copies out those
    /// that are named as descriptors are.
    fn exports(&self, table: &SymbolTable<'a, Header>) -> Result<Exports<'a>> {
        let image_size = self.image_size();
        let mut exports = Exports::new();
        for symbol in table.symbols() {
            let name = table.symbol_name(LE, symbol)?;
            let shown = name.escape_ascii();
            require!(
                !FOREIGN_SYMBOL_TYPES.contains(&symbol.st_type().0),
                "symbol `{shown}` is of type {}",
                symbol.st_type().0
            );
            if symbol.st_type() != elf::STT_OBJECT || symbol.st_bind() == elf::STB_LOCAL {
                continue;
            }
            if symbol.is_undefined(LE) {
                bail!("the code object needs `{shown}`; link in the file that defines it");
            }
            let is_descriptor = name.ends_with(DESCRIPTOR_SUFFIX.as_bytes());
            let address = symbol.st_value(LE);
            let is_placed = if is_descriptor {
                self.holds(symbol, KernelDescriptor::SIZE as u64)
                    && self.has_type(symbol.st_shndx(LE).0.into(), elf::SHT_PROGBITS)
            } else {
                self.holds(symbol, 0) && address < image_size
            };
            require!(
                is_placed && symbol.st_size(LE) < SIZE_LIMIT,
                "symbol `{shown}` lies outside its section"
            );
            require!(
                exports.insert(name, symbol).is_none(),
                "it defines `{shown}` twice"
            );
        }
        Ok(exports)
    }

    /// Whether a symbol's section is loaded, and has this many bytes at the symbol's address.
    fn holds(&self, symbol: &ElfSymbol, len: u64) -> bool {
        let index = SectionIndex(symbol.st_shndx(LE).0.into());
        let Ok(section) = self.file.elf_section_table().section(index) else {
            return false;
        };
        is_loaded(section) && is_inside(&range(symbol.st_value(LE), len), &addresses(section))
    }

    /// HIP lists the variables of the dynamic table, and aborts if ROCr, which reads the full one,
    /// lacks any that it asks for. It copies each `__managed__` one, and a pointer over its partner.
    fn check_dynamic_exports(&self, full: &Exports<'a>) -> Result<()> {
        let table = self.file.elf_dynamic_symbol_table();
        let dynamic = self.exports(table)?;
        for symbol in table
            .symbols()
            .iter()
            .filter(|symbol| symbol.st_type() == elf::STT_OBJECT)
        {
            let name = table.symbol_name(LE, symbol)?;
            let shown = name.escape_ascii();
            let place = |symbol: &ElfSymbol| (symbol.st_value(LE), symbol.st_size(LE));
            require!(
                full.get(name)
                    .is_some_and(|twin| place(twin) == place(symbol)),
                "its two symbol tables differ on `{shown}`"
            );
            let suffix = MANAGED_SUFFIX.as_bytes();
            if name.windows(suffix.len()).any(|part| part == suffix) {
                let pointer = name.strip_suffix(suffix).and_then(|name| dynamic.get(name));
                require!(
                    pointer
                        .is_some_and(|pointer| pointer.st_size(LE) == 8 && self.holds(pointer, 8))
                        && symbol.st_size(LE) > 0
                        && self.holds(symbol, symbol.st_size(LE)),
                    "`{shown}` is not laid out as a `__managed__` variable is"
                );
            }
        }
        Ok(())
    }

    /// ROCr finds the segment of each relocation's place and symbol, and writes there.
    fn check_relocations(&self) -> Result<()> {
        let image = 0..self.image_size();
        for relocation in self.relocations()? {
            let place = range(relocation.address, relocation.part.len() as u64);
            require!(
                is_inside(&place, &image),
                "it puts an address at {:#x}, outside its image",
                place.start
            );
        }
        let symbols = self.file.elf_dynamic_symbol_table();
        for section in self.sections().iter().filter(|section| is_loaded(section)) {
            let Some((relocations, _)) = section.rela(LE, self.bytes())? else {
                continue;
            };
            for relocation in relocations {
                let index = SymbolIndex(relocation.r_sym(LE, false) as usize);
                let symbol = symbols.symbols().get(index.0);
                require!(
                    symbol.is_some_and(|symbol| image.contains(&symbol.st_value(LE)))
                        && image.contains(&relocation.r_offset.get(LE)),
                    "the relocation at {:#x} points outside its image",
                    relocation.r_offset.get(LE)
                );
            }
        }
        Ok(())
    }

    /// HIP keeps kernels by name, as C strings, and looks up each one's descriptor.
    fn check_kernels(&self, metadata: &Metadata, exports: &Exports<'a>) -> Result<()> {
        let mut names = HashSet::new();
        for kernel in &metadata.kernels {
            let name = &kernel.name;
            require!(
                !name.is_empty() && !name.contains('\0') && names.insert(name),
                "the kernel name {name:?} is empty, malformed or repeated"
            );
            require!(
                kernel.symbol.ends_with(DESCRIPTOR_SUFFIX)
                    && exports.contains_key(kernel.symbol.as_bytes()),
                "it exports no descriptor {:?} for kernel `{name}`",
                kernel.symbol
            );
        }
        Ok(())
    }
}
