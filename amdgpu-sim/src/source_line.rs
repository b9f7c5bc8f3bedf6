//! Source lines from DWARF.

use amdgpu_object::CodeObject;
use gimli::{Dwarf, EndianSlice, LittleEndian};

/// `file:line` of the instruction at `address`, if the object has debug information.
pub(crate) fn source_line(object: &CodeObject<'_>, address: u64) -> Option<String> {
    let section = |id: gimli::SectionId| {
        let bytes = object
            .section(id.name())
            .map_or(&[][..], |(_, bytes)| bytes);
        Ok::<_, ()>(EndianSlice::new(bytes, LittleEndian))
    };
    let dwarf = Dwarf::load(section).ok()?;
    let mut headers = dwarf.units();
    loop {
        let unit = dwarf.unit(headers.next().ok()??).ok()?;
        let Some(program) = unit.line_program.clone() else {
            continue;
        };
        let mut rows = program.rows();
        // The last row up to the address that has a line; generated code has line 0.
        let mut best = None;
        while let Some((header, row)) = rows.next_row().ok()? {
            if row.address() > address {
                let Some(found) = best.take() else { continue };
                let found: gimli::LineRow = found;
                let file = found.file(header)?;
                let name = dwarf
                    .attr_string(&unit, file.path_name())
                    .ok()?
                    .to_string_lossy();
                let directory = file
                    .directory(header)
                    .filter(|_| file.directory_index() != 0);
                let directory =
                    directory.and_then(|directory| dwarf.attr_string(&unit, directory).ok());
                let directory = directory
                    .map(|directory| directory.to_string_lossy())
                    .unwrap_or_default();
                let path = std::path::Path::new(&*directory).join(&*name);
                return Some(format!("{}:{}", path.display(), found.line()?));
            } else if row.end_sequence() {
                best = None;
            } else if row.line().is_some() {
                best = Some(*row);
            }
        }
    }
}
