//! Reading and rewriting the ELF notes that hold metadata.

use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, elf, pod};
use rmpv::Value;

use super::code_object::CodeObject;
use crate::error::{Error, Result, bail, error};
use crate::metadata::Metadata;
use crate::msgpack::{self, MAX_NESTING};
use crate::target::Processor;

const NOTE_NAME: &[u8] = b"AMDGPU";
const NT_AMDGPU_METADATA: u32 = 32;
/// An ELF header cannot count so many.
const MAX_SECTIONS: u16 = 0xff00;
const LISTS: [&str; 2] = ["amdhsa.kernels", "amdhsa.printf"];

impl<'a> CodeObject<'a> {
    /// The raw MessagePack documents. Linking keeps one for each input object.
    pub fn metadata_notes(&self) -> Result<Vec<&'a [u8]>> {
        let mut documents = Vec::new();
        let mut total = 0;
        for section in self.file.elf_section_table().iter() {
            let Some(mut notes) = section.notes(LE, self.bytes())? else {
                continue;
            };
            total += section.sh_size(LE);
            if total > self.bytes().len() as u64 {
                bail!("the code object is damaged: its note sections overlap");
            }
            while let Some(note) = notes.next()? {
                if note.name() == NOTE_NAME && note.n_type(LE).0 == NT_AMDGPU_METADATA {
                    documents.push(note.desc());
                }
            }
        }
        Ok(documents)
    }

    /// The GPU that the metadata names, if it is newer than the table.
    pub(super) fn unlisted_processor(&self) -> Option<Processor> {
        #[derive(serde::Deserialize)]
        struct Named {
            #[serde(rename = "amdhsa.target")]
            target: String,
        }
        let Named { target } = msgpack::decode(self.metadata_notes().ok()?.first()?).ok()?;
        let id = &target[target.find("gfx")?..];
        Processor::unlisted(id.split(':').next()?)
    }

    fn required_notes(&self) -> Result<Vec<&'a [u8]>> {
        let notes = self.metadata_notes()?;
        if notes.is_empty() {
            bail!(
                "the {} code object has no metadata, so its kernels' arguments are unknown; \
                 build its source with amdgpu-build, which generates it",
                self.target()
            );
        }
        Ok(notes)
    }

    fn unreadable(&self, cause: impl std::fmt::Display) -> Error {
        error!(
            "the metadata of the {} code object cannot be read: {cause}",
            self.target()
        )
    }

    /// The metadata of all notes together.
    pub fn metadata(&self) -> Result<Metadata> {
        let mut all = Metadata::default();
        for note in self.required_notes()? {
            let part: Metadata = msgpack::decode(note).map_err(|cause| self.unreadable(cause))?;
            all.kernels.extend(part.kernels);
            all.printf.extend(part.printf);
        }
        Ok(all)
    }

    /// The metadata of all notes as one document, with every key.
    pub fn metadata_document(&self) -> Result<Value> {
        let mut merged: Vec<(Value, Value)> = Vec::new();
        for (index, mut note) in self.required_notes()?.into_iter().enumerate() {
            let document = rmpv::decode::read_value_with_max_depth(&mut note, MAX_NESTING);
            let Value::Map(entries) = document.map_err(|cause| self.unreadable(cause))? else {
                return Err(self.unreadable("it is not a map"));
            };
            if index == 0 {
                merged = entries;
                continue;
            }
            for (key, value) in entries {
                if !key.as_str().is_some_and(|key| LISTS.contains(&key)) {
                    continue;
                }
                match (merged.iter_mut().find(|(known, _)| *known == key), value) {
                    (Some((_, Value::Array(list))), Value::Array(more)) => list.extend(more),
                    (Some(_), _) => {
                        return Err(self.unreadable(format_args!("{key} is not a list")));
                    }
                    (None, value) => merged.push((key, value)),
                }
            }
        }
        Ok(Value::Map(merged))
    }

    /// A copy of this object whose only metadata note holds `document`.
    ///
    /// The note goes after the old contents, so no address changes. The section headers follow
    /// it, because HIP takes their end for the end of the file.
    pub fn with_metadata_document(&self, document: &Value) -> Result<Vec<u8>> {
        self.required_notes()?;
        let mut out = self.bytes().to_vec();
        let start = pad(&mut out, 8);
        out.extend(self.note(document)?);
        // Of several note sections or segments, the first gets the note and the rest are emptied.
        let size = out.len() as u64 - start;
        let sizes = || std::iter::once(size).chain(std::iter::repeat(0));

        let mut header = *self.file.elf_header();
        let mut sections: Vec<_> = self.file.elf_section_table().iter().copied().collect();
        let notes = sections
            .iter_mut()
            .filter(|section| section.sh_type(LE) == elf::SHT_NOTE);
        for (section, size) in notes.zip(sizes()) {
            section.sh_offset.set(LE, start);
            section.sh_size.set(LE, size);
            section.sh_addralign.set(LE, 4);
            section.sh_addr.set(LE, 0);
            section.sh_flags.set(LE, elf::SectionFlags(0));
        }
        header.e_shoff.set(LE, pad(&mut out, 8));
        out.extend(pod::bytes_of_slice(&sections));

        let mut segments = self.file.elf_program_headers().to_vec();
        let notes = segments
            .iter_mut()
            .filter(|segment| segment.p_type.get(LE) == elf::PT_NOTE);
        for (segment, size) in notes.zip(sizes()) {
            segment.p_offset.set(LE, start);
            segment.p_filesz.set(LE, size);
            segment.p_align.set(LE, 4);
            segment.p_vaddr.set(LE, 0);
            segment.p_paddr.set(LE, 0);
            segment.p_memsz.set(LE, 0);
        }
        // Parsing found both inside the file.
        if !segments.is_empty() {
            let table = pod::bytes_of_slice(&segments);
            out[header.e_phoff(LE) as usize..][..table.len()].copy_from_slice(table);
        }
        out[..size_of_val(&header)].copy_from_slice(pod::bytes_of(&header));
        Ok(out)
    }

    fn note(&self, document: &Value) -> Result<Vec<u8>> {
        let mut desc = Vec::new();
        rmpv::encode::write_value(&mut desc, document).map_err(|cause| self.unreadable(cause))?;
        let mut note = Vec::new();
        for word in [
            NOTE_NAME.len() as u32 + 1,
            desc.len() as u32,
            NT_AMDGPU_METADATA,
        ] {
            note.extend(word.to_le_bytes());
        }
        note.extend(NOTE_NAME);
        note.extend([0; 2]);
        note.extend(desc);
        pad(&mut note, 4);
        Ok(note)
    }
}

/// A copy of a relocatable object that has no notes, with the section that LLVM's assembler makes
/// of `document`. `None` for any other object.
pub fn with_first_note(object: &CodeObject<'_>, document: &Value) -> Option<Vec<u8>> {
    let mut header = *object.file.elf_header();
    let mut sections: Vec<_> = object.file.elf_section_table().iter().copied().collect();
    let count = u16::try_from(sections.len() + 1).ok()?;
    let is_note = |section: &elf::SectionHeader64<LE>| section.sh_type(LE) == elf::SHT_NOTE;
    if header.e_type(LE) != elf::ET_REL || count >= MAX_SECTIONS || sections.iter().any(is_note) {
        return None;
    }
    let mut out = object.bytes().to_vec();
    let mut section = *sections.first()?;

    let names = sections.get_mut(header.shstrndx(LE, object.bytes()).ok()? as usize)?;
    let old = names.data(LE, object.bytes()).ok()?;
    section.sh_name.set(LE, old.len().try_into().ok()?);
    let start = out.len() as u64;
    out.extend([old, b".note\0"].concat());
    names.sh_offset.set(LE, start);
    names.sh_size.set(LE, out.len() as u64 - start);

    let note = object.note(&sorted(document)).ok()?;
    section.sh_type.set(LE, elf::SHT_NOTE);
    section.sh_flags.set(LE, elf::SHF_ALLOC);
    section.sh_addralign.set(LE, 4);
    section.sh_offset.set(LE, pad(&mut out, 4));
    section.sh_size.set(LE, note.len() as u64);
    out.extend(note);
    sections.push(section);

    header.e_shnum.set(LE, count);
    header.e_shoff.set(LE, pad(&mut out, 8));
    out.extend(pod::bytes_of_slice(&sections));
    out[..size_of_val(&header)].copy_from_slice(pod::bytes_of(&header));
    Some(out)
}

/// `value` with each map's keys in LLVM's order.
fn sorted(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(sorted).collect(),
        Value::Map(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| (key.clone(), sorted(value)));
            let mut entries: Vec<_> = entries.collect();
            entries.sort_by(|a, b| a.0.as_str().cmp(&b.0.as_str()));
            Value::Map(entries)
        }
        other => other.clone(),
    }
}

fn pad(bytes: &mut Vec<u8>, align: usize) -> u64 {
    bytes.resize(bytes.len().next_multiple_of(align), 0);
    bytes.len() as u64
}
