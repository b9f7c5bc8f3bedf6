//! Placing a linked code object in memory, as a loader does.

use object::read::elf::{ProgramHeader, Rela, SectionHeader, Sym};
use object::{LittleEndian as LE, SymbolIndex, elf};

use super::code_object::{CodeObject, Relocation};
use crate::error::{Result, bail, error};

/// A range of the loaded image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// The offset from the image's start.
    pub address: u64,
    /// The size in memory.
    pub size: u64,
    /// Whether kernels may write it.
    pub writable: bool,
    /// Whether it holds code.
    pub executable: bool,
}

const R_NONE: u32 = 0;
const R_ABS32_LO: u32 = 1;
const R_ABS32_HI: u32 = 2;
const R_ABS64: u32 = 3;
const R_REL64: u32 = 5;
const R_ABS32: u32 = 6;
const R_REL32_LO: u32 = 10;
const R_REL32_HI: u32 = 11;
const R_RELATIVE64: u32 = 13;

/// Which bytes of the little-endian distance to its target a relocation of this type holds, if it
/// is one of the kinds that linkers resolve for code and descriptors.
pub fn relative_relocation_part(kind: u32) -> Option<std::ops::Range<usize>> {
    match kind {
        R_REL64 => Some(0..8),
        R_REL32_LO => Some(0..4),
        R_REL32_HI => Some(4..8),
        _ => None,
    }
}

impl CodeObject<'_> {
    pub(super) fn load_headers(&self) -> impl Iterator<Item = &elf::ProgramHeader64<LE>> {
        let headers = self.file.elf_program_headers().iter();
        headers.filter(|header| header.p_type(LE) == elf::PT_LOAD)
    }

    /// The ranges that a loader maps.
    pub fn segments(&self) -> impl Iterator<Item = Segment> {
        self.load_headers().map(|header| Segment {
            address: header.p_vaddr(LE),
            size: header.p_memsz(LE),
            writable: header.p_flags(LE).contains(elf::PF_W),
            executable: header.p_flags(LE).contains(elf::PF_X),
        })
    }

    /// The bytes that the file has for this range of the image.
    pub(super) fn image_bytes(&self, address: u64, len: u64) -> Option<&[u8]> {
        self.load_headers()
            .find_map(|header| header.data_range(LE, self.bytes(), address, len).ok()?)
    }

    /// Whether an address is among the constants that hold addresses, which only a loader writes.
    pub(super) fn is_relocated_constant(&self, address: u64) -> bool {
        self.file.elf_program_headers().iter().any(|header| {
            header.p_type(LE) == elf::PT_GNU_RELRO
                && address.wrapping_sub(header.p_vaddr(LE)) < header.p_memsz(LE)
        })
    }

    /// Bytes of the sections that kernels may write, padding included.
    pub(super) fn writable_bytes(&self) -> u64 {
        let mut bytes = 0u64;
        for section in self.file.elf_section_table().iter() {
            if section.sh_flags(LE).contains(elf::SHF_WRITE)
                && section.sh_type(LE) != elf::SHT_DYNAMIC
                && !self.is_relocated_constant(section.sh_addr(LE))
            {
                bytes = bytes.saturating_add(section.sh_size(LE));
            }
        }
        bytes
    }

    /// Bytes that the loaded image takes. The file states it, so allocate fallibly.
    pub fn image_size(&self) -> u64 {
        let ends = self
            .segments()
            .map(|segment| segment.address.saturating_add(segment.size));
        ends.max().unwrap_or(0)
    }

    /// Fills the zeroed `image`, of [`image_size`](Self::image_size) bytes, and relocates it
    /// to run at the address `base`.
    pub fn load_image(&self, image: &mut [u8], base: u64) -> Result<()> {
        if !self.is_linked() {
            bail!("expected a linked code object, found a relocatable one; link it first");
        }
        for header in self.load_headers() {
            let bytes = header.data(LE, self.bytes()).map_err(|()| {
                error!("the code object is cut short inside a segment; build it again")
            })?;
            put(image, header.p_vaddr(LE), bytes)?;
        }
        for relocation in self.relocations()? {
            let target = base.wrapping_add(relocation.target).to_le_bytes();
            put(image, relocation.address, &target[relocation.part])?;
        }
        Ok(())
    }

    /// The addresses that a loader writes into the image.
    pub fn relocations(&self) -> Result<Vec<Relocation>> {
        let mut all = Vec::new();
        let symbols = self.file.elf_dynamic_symbol_table();
        let sections = self.file.elf_section_table().iter();
        for section in sections.filter(|section| section.sh_flags(LE).contains(elf::SHF_ALLOC)) {
            let Some((relocations, _)) = section.rela(LE, self.bytes())? else {
                continue;
            };
            if all.len() > self.bytes().len() {
                bail!("the code object is damaged: its relocation sections overlap");
            }
            for relocation in relocations {
                let mut target = relocation.r_addend(LE) as u64;
                if let index @ 1.. = relocation.r_sym(LE, false) {
                    let symbol = symbols.symbol(SymbolIndex(index as usize))?;
                    if symbol.is_undefined(LE) {
                        let name = symbols.symbol_name(LE, symbol)?.escape_ascii();
                        bail!("the code object needs `{name}`; link in the file that defines it");
                    }
                    target = target.wrapping_add(symbol.st_value(LE));
                }
                let part = match relocation.r_type(LE, false).0 {
                    R_NONE => continue,
                    R_ABS64 | R_RELATIVE64 => 0..8,
                    R_ABS32 | R_ABS32_LO => 0..4,
                    R_ABS32_HI => 4..8,
                    other => bail!(
                        "the code object has relocation type {other}, which loaders do not apply"
                    ),
                };
                all.push(Relocation {
                    address: relocation.r_offset(LE),
                    target,
                    part,
                });
            }
        }
        Ok(all)
    }
}

fn put(image: &mut [u8], address: u64, bytes: &[u8]) -> Result<()> {
    let size = image.len();
    let place = usize::try_from(address)
        .ok()
        .and_then(|at| image.get_mut(at..)?.get_mut(..bytes.len()));
    place
        .ok_or_else(|| {
            error!(
                "the code object is damaged: it puts data at {address:#x} of a {size}-byte image"
            )
        })?
        .copy_from_slice(bytes);
    Ok(())
}
