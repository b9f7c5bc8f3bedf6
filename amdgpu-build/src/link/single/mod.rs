//! Links the commonest object in this process: one with only code, constants and metadata.
//!
//! Starting a linker for such an object costs a third as much as compiling it. What is loaded has
//! the same bytes as `ld.lld -shared` gives, and any other object is left to that.

mod exports;
mod image;

use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, SymbolIndex, elf};

use exports::Exports;
use image::{COMMENT, Image, NOTE, PAGE, RODATA, Symbol, TEXT};

type Header = elf::FileHeader64<LE>;

/// The linked object, or `None` if this one needs a real linker.
pub(super) fn link(object: &[u8]) -> Option<Vec<u8>> {
    let header = Header::parse(object).ok()?;
    if header.e_type(LE) != elf::ET_REL {
        return None;
    }
    let mut input = Input {
        object,
        sections: header.sections(LE, object).ok()?,
        places: Vec::new(),
    };
    let mut image = Image::new();
    input.copy_sections(&mut image)?;
    let symbols = input.symbols()?;
    let exports = Exports::new(&symbols, &mut image);
    image.place_loaded_sections();
    input.relocate(&mut image, &symbols)?;
    exports.write(&mut image);
    Some(image.write(header, &symbols))
}

/// The object that is being linked. Its methods give `None` for what only a real linker can do.
struct Input<'a> {
    object: &'a [u8],
    sections: SectionTable<'a, Header>,
    /// For each of those sections, the image's section that it has become.
    places: Vec<Option<usize>>,
}

impl<'a> Input<'a> {
    fn copy_sections(&mut self, image: &mut Image) -> Option<()> {
        for header in self.sections.iter() {
            let name = self.sections.section_name(LE, header).ok()?;
            let flags = header.sh_flags(LE).0;
            let place = [NOTE, RODATA, TEXT, COMMENT]
                .into_iter()
                .find(|place| image.sections[*place].name.as_bytes() == name);
            if let Some(place) = place {
                let section = &mut image.sections[place];
                let is_usual = header.sh_type(LE) == section.kind && flags == section.flags;
                section.align = header.sh_addralign(LE).max(1);
                if !is_usual || section.align > PAGE || self.places.contains(&Some(place)) {
                    return None;
                }
                section.bytes = header.data(LE, self.object).ok()?.to_vec();
            } else {
                let is_loaded = flags & elf::SHF_ALLOC.0 != 0;
                if is_loaded || header.sh_size(LE) > 0 && !is_bookkeeping(name) {
                    return None;
                }
            }
            self.places.push(place);
        }
        let is_filled = |place: usize| !image.sections[place].bytes.is_empty();
        [NOTE, RODATA, TEXT]
            .into_iter()
            .all(is_filled)
            .then_some(())
    }

    fn place(&self, section: usize) -> Option<usize> {
        *self.places.get(section)?
    }

    /// All symbols but the null one that starts the table.
    fn symbols(&self) -> Option<Vec<Symbol<'a>>> {
        let table = self.sections.symbols(LE, self.object, elf::SHT_SYMTAB);
        let table = table.ok()?;
        let mut symbols = Vec::new();
        for (index, input) in table.enumerate().skip(1) {
            let section = match table.symbol_section(LE, input, index).ok()? {
                Some(section) => match self.place(section.0)? {
                    place @ (RODATA | TEXT) => Some(place),
                    _ => return None,
                },
                None if input.is_absolute(LE) => None,
                None => return None,
            };
            let is_visible = matches!(input.st_visibility(), elf::STV_DEFAULT | elf::STV_PROTECTED);
            symbols.push(Symbol {
                name: table.symbol_name(LE, input).ok()?,
                input,
                section,
                is_exported: is_visible && !input.is_local(),
            });
        }
        Some(symbols)
    }

    fn relocate(&self, image: &mut Image, symbols: &[Symbol<'_>]) -> Option<()> {
        for header in self.sections.iter() {
            let Some((relocations, _)) = header.rela(LE, self.object).ok()? else {
                continue;
            };
            let place = self.place(header.sh_info(LE) as usize)?;
            for relocation in relocations {
                let SymbolIndex(index) = relocation.symbol(LE, false)?;
                let symbol = symbols.get(index.checked_sub(1)?)?;
                apply(relocation, symbol, image, place)?;
            }
        }
        Some(())
    }
}

fn is_bookkeeping(name: &[u8]) -> bool {
    matches!(
        name,
        b".symtab" | b".strtab" | b".rela.text" | b".rela.rodata" | b".llvm_addrsig"
    )
}

fn apply(
    relocation: &elf::Rela64<LE>,
    symbol: &Symbol<'_>,
    image: &mut Image,
    place: usize,
) -> Option<()> {
    // A loader may replace a preemptible symbol, and an absolute one does not move with the code.
    let is_preemptible = symbol.is_exported && symbol.input.st_visibility() == elf::STV_DEFAULT;
    if is_preemptible || symbol.section.is_none() {
        return None;
    }
    let offset = relocation.r_offset(LE);
    let addend = relocation.r_addend(LE);
    let target = image.address_of(symbol).wrapping_add_signed(addend);
    let section = &mut image.sections[place];
    let distance = target.wrapping_sub(section.address.wrapping_add(offset));
    let part = amdgpu_object::internal::relative_relocation_part(relocation.r_type(LE, false).0)?;
    let value = &distance.to_le_bytes()[part];
    let rest = section.bytes.get_mut(offset.try_into().ok()?..)?;
    rest.get_mut(..value.len())?.copy_from_slice(value);
    Some(())
}
