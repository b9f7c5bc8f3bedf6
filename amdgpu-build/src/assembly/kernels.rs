//! The kernels that a first pass turns out to have, and the descriptors that legacy ones need.

use std::collections::{BTreeMap, HashMap, HashSet};

use amdgpu_object::{CodeObject, DESCRIPTOR_SUFFIX, DescriptorField, KernelDescriptor};
use object::read::elf::{ElfFile64, ElfSection64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget};
use object::{SectionIndex, SectionKind, SymbolIndex, SymbolKind, SymbolSection};

use super::job::Job;
use super::legacy::header::{self, Header};
use super::legacy::metadata;
use super::stage::Stage;
use super::syntax;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

#[derive(Debug)]
pub(super) struct Kernel {
    pub name: String,
    pub descriptor: KernelDescriptor,
    pub legacy: Option<Legacy>,
    /// Whether HIP can find it: as a global function, with a global descriptor.
    exported: bool,
    is_weak: bool,
}

/// A kernel that has a header in place of a descriptor.
#[derive(Debug)]
pub(super) struct Legacy {
    pub header: Header,
    symbol: SymbolIndex,
    section: SectionIndex,
    offset: u64,
}

impl Legacy {
    /// How far the first instruction is from where it usually is, right behind the header.
    fn entry_shift(&self) -> u64 {
        let entry = self.header.fact("kernel_code_entry_byte_offset");
        entry.map_or(0, |entry| u64::from(entry).wrapping_sub(header::SIZE))
    }
}

/// The object of a first pass.
pub(super) struct Probe<'a> {
    pub object: CodeObject<'a>,
    pub kernels: Vec<Kernel>,
    elf: Elf<'a>,
}

impl<'a> Probe<'a> {
    pub fn read(bytes: &'a [u8], job: &Job, stage: &Stage) -> Result<Self, String> {
        let object = CodeObject::parse(bytes).map_err(|cause| cause.to_string())?;
        let elf = Elf::parse(bytes).map_err(|cause| cause.to_string())?;
        let mut kernels = modern_kernels(&elf)?;
        let records = object.section(header::SECTION).unwrap_or_default().1;
        let headers = Header::read_all(records, job.target.processor(), job.wave64);
        kernels.extend(legacy_kernels(&elf, headers)?);

        // Functions for other files to call return, which kernels never do.
        let has_code = elf
            .sections()
            .any(|section| section.kind() == SectionKind::Text && section.size() > 0);
        if kernels.is_empty()
            && has_code
            && !stage.mentions("s_setpc")
            && !stage.mentions("s_set_pc")
        {
            return Err(
                "it has code but no kernel descriptor, so nothing could launch it; add an \
                        `.amdhsa_kernel NAME` … `.end_amdhsa_kernel` block for each kernel"
                    .into(),
            );
        }
        Ok(Self {
            object,
            kernels,
            elf,
        })
    }

    /// The symbols that `.set` has given a number.
    pub fn constants(&self) -> BTreeMap<&'a str, u64> {
        let symbols = self.elf.symbols();
        let absolute = symbols.filter(|symbol| symbol.section() == SymbolSection::Absolute);
        absolute
            .filter_map(|symbol| Some((symbol.name().ok()?, symbol.address())))
            .collect()
    }

    /// The legacy metadata blocks, with macro arguments filled in.
    pub fn legacy_metadata(&self) -> impl Iterator<Item = String> {
        let blocks = self.object.section(metadata::SECTION).unwrap_or_default().1;
        blocks
            .split(|&byte| byte == 0)
            .map(|block| String::from_utf8_lossy(block).into_owned())
    }

    /// Each name in the metadata that is no symbol, with its kernel's label. HIP needs it to be one.
    fn aliases(&self) -> Vec<(String, String)> {
        let symbols: HashSet<_> = self.object.symbols().map(|symbol| symbol.name).collect();
        let described = self
            .object
            .metadata()
            .unwrap_or_default()
            .kernels
            .into_iter();
        let unnamed = described
            .filter(|kernel| syntax::is_symbol(&kernel.name) && !symbols.contains(&*kernel.name));
        unnamed
            .filter_map(|kernel| {
                Some((
                    kernel.name,
                    kernel.symbol.strip_suffix(DESCRIPTOR_SUFFIX)?.to_owned(),
                ))
            })
            .collect()
    }

    pub fn needs_second_pass(&self) -> bool {
        let incomplete = |kernel: &Kernel| kernel.legacy.is_some() || !kernel.exported;
        self.kernels.iter().any(incomplete)
            || !self.aliases().is_empty()
            || self.object.section(metadata::SECTION).is_some()
    }

    pub fn warnings(&self) -> Vec<String> {
        let described =
            self.object.metadata().is_ok() || self.object.section(metadata::SECTION).is_some();
        let mut warnings = Vec::new();
        for Kernel {
            name,
            descriptor,
            legacy,
            ..
        } in &self.kernels
        {
            let doubts = legacy.iter().flat_map(|legacy| legacy.header.doubts());
            warnings.extend(doubts.map(|doubt| format!("in the header of `{name}`, {doubt}")));
            if !described
                && descriptor.kernarg_size == 0
                && descriptor.field("user_sgpr_kernarg_segment_ptr") == 1
            {
                let size = if legacy.is_some() {
                    "kernarg_segment_byte_size"
                } else {
                    ".amdhsa_kernarg_size"
                };
                warnings.push(format!(
                    "`{name}` has a pointer to its arguments, but will get none; state their size \
                     with `{size}`"
                ));
            }
        }
        warnings
    }

    /// Statements that export every kernel and give each legacy one its descriptor.
    pub fn declarations(&self, headers_kept: bool) -> String {
        let mut text = String::new();
        for (alias, label) in self.aliases() {
            text += &format!(
                ".globl \"{alias}\"\n.protected \"{alias}\"\n.set \"{alias}\", \"{label}\"\n"
            );
        }
        for Kernel {
            name,
            descriptor,
            legacy,
            is_weak,
            ..
        } in &self.kernels
        {
            // LLVM lets no directive change a symbol's binding.
            let binding = if *is_weak { ".weak" } else { ".globl" };
            text += &format!(
                "{binding} \"{name}\"\n.protected \"{name}\"\n.type \"{name}\",@function\n"
            );
            let Some(legacy) = legacy else { continue };
            let padding = legacy.offset.next_multiple_of(header::SIZE) - legacy.offset;
            let kept = if headers_kept {
                header::SIZE.wrapping_add(legacy.entry_shift())
            } else {
                0
            };
            let entry = padding.wrapping_add(kept) as i64;
            // Older assemblers take no modifier after a quoted name.
            let code = if syntax::is_symbol(name) {
                name.clone()
            } else {
                format!("\"{name}\"")
            };
            // Directives cannot set every bit that a header could.
            let bytes = descriptor.to_bytes().map(|byte| byte.to_string());
            let (before, after) = bytes.split_at(KernelDescriptor::ENTRY_OFFSET_AT);
            let (before, after) = (before.join(","), after[size_of::<i64>()..].join(","));
            text += &format!(
                ".pushsection .rodata.descriptors,\"a\",@progbits\n.p2align 6\n\
                 {binding} \"{name}.kd\"\n.type \"{name}.kd\",@object\n.size \"{name}.kd\", {}\n\
                 \"{name}.kd\":\n.byte {before}\n.quad {code}@rel64 - \"{name}.kd\" + {entry}\n\
                 .byte {after}\n.popsection\n",
                KernelDescriptor::SIZE
            );
        }
        text
    }

    /// Whether dropping the headers, as `without` did, changed anything but addresses.
    ///
    /// It does when the source measures from a kernel's label, or branches across a header.
    pub fn depends_on_header_space(&self, without: &[u8]) -> bool {
        let legacy: Vec<_> = self
            .kernels
            .iter()
            .filter_map(|kernel| kernel.legacy.as_ref())
            .collect();
        let (Ok(without), false) = (Elf::parse(without), legacy.is_empty()) else {
            return false;
        };
        let changed = |section: ElfSection64<LittleEndian>| {
            let mut starts: Vec<_> = legacy
                .iter()
                .filter(|kernel| kernel.section == section.index())
                .map(|kernel| kernel.offset)
                .collect();
            starts.sort_unstable();
            let (data, mut expected, mut from) =
                (section.data().unwrap_or_default(), Vec::new(), 0);
            for start in starts {
                expected.extend_from_slice(data.get(from..start as usize).unwrap_or_default());
                from = (start + header::SIZE) as usize;
            }
            expected.extend_from_slice(&data[from..]);
            let found = without.section_by_name(section.name().unwrap_or_default());
            let refers_to_a_kernel = section.relocations().any(|(_, relocation)| {
                legacy
                    .iter()
                    .any(|kernel| relocation.target() == RelocationTarget::Symbol(kernel.symbol))
            });
            refers_to_a_kernel || found.and_then(|found| found.data().ok()) != Some(&expected)
        };
        let loaded = [
            SectionKind::Text,
            SectionKind::ReadOnlyData,
            SectionKind::Data,
        ];
        legacy.iter().any(|kernel| kernel.entry_shift() != 0)
            || self
                .elf
                .sections()
                .filter(|section| loaded.contains(&section.kind()))
                .any(changed)
    }
}

fn modern_kernels(elf: &Elf) -> Result<Vec<Kernel>, String> {
    let symbols: HashMap<_, _> = elf
        .symbols()
        .filter_map(|symbol| Some((symbol.name().ok()?, symbol)))
        .collect();
    let mut kernels = Vec::new();
    for symbol in elf.symbols() {
        let Some(name) = symbol
            .name()
            .ok()
            .and_then(|name| name.strip_suffix(DESCRIPTOR_SUFFIX))
        else {
            continue;
        };
        let Some(bytes) = bytes_at(elf, symbol.section_index(), symbol.address()) else {
            continue;
        };
        let code = symbols.get(name).and_then(|code| {
            Some((
                code.address(),
                elf.section_by_index(code.section_index()?).ok()?,
            ))
        });
        let Some((offset, section)) = code else {
            return Err(format!(
                "`{name}` has a descriptor but no code; put `{name}:` before its first instruction"
            ));
        };
        if offset % header::SIZE != 0 || section.align() < header::SIZE {
            return Err(format!(
                "a GPU starts kernels only at multiples of 256 bytes; put `.p2align 8` before \
                 `{name}:`"
            ));
        }
        let descriptor = KernelDescriptor::parse(bytes);
        kernels.push(Kernel {
            name: name.to_owned(),
            descriptor,
            legacy: None,
            exported: symbol.is_global() && symbols[name].kind() == SymbolKind::Text,
            is_weak: symbols[name].is_weak(),
        });
    }
    Ok(kernels)
}

/// Pairs each header with the label that stands right before it.
fn legacy_kernels(elf: &Elf, headers: Vec<Header>) -> Result<Vec<Kernel>, String> {
    let mut labels = BTreeMap::new();
    let mut symbols: Vec<_> = elf
        .symbols()
        .filter(|symbol| symbol.kind() != SymbolKind::Section)
        .collect();
    // Of several labels in one place, the declared kernel comes last and so wins.
    symbols.sort_by_key(|symbol| (symbol.kind() == SymbolKind::Text, symbol.is_global()));
    for symbol in symbols {
        let place =
            bytes_at::<{ header::SIZE as usize }>(elf, symbol.section_index(), symbol.address());
        if let Some(number) =
            place.and_then(|place| place.strip_prefix(&header::MAGIC)?.first_chunk())
        {
            labels.insert(u32::from_le_bytes(*number) as usize, symbol);
        }
    }
    let kernel = |(number, header): (usize, Header)| {
        let label = labels
            .get(&number)
            .and_then(|label| Some((label, label.name().ok()?, label.section_index()?)));
        let (label, name, section) = label.ok_or_else(|| {
            format!(
                "`.amd_kernel_code_t` number {} has no label right before it to name its kernel",
                number + 1
            )
        })?;
        let descriptor = header.descriptor();
        let legacy = Legacy {
            header,
            symbol: label.index(),
            section,
            offset: label.address(),
        };
        if !legacy.entry_shift().is_multiple_of(header::SIZE) {
            return Err(format!(
                "`kernel_code_entry_byte_offset` of `{name}` must be a multiple of 256"
            ));
        }
        Ok(Kernel {
            name: name.to_owned(),
            descriptor,
            legacy: Some(legacy),
            exported: true,
            is_weak: label.is_weak(),
        })
    };
    headers.into_iter().enumerate().map(kernel).collect()
}

fn bytes_at<'a, const N: usize>(
    elf: &Elf<'a>,
    section: Option<SectionIndex>,
    offset: u64,
) -> Option<&'a [u8; N]> {
    let data = elf.section_by_index(section?).ok()?.data().ok()?;
    data.get(usize::try_from(offset).ok()?..)?.first_chunk()
}

/// Carries out each `.set KERNEL.kd.FIELD, VALUE`, which sets descriptor bits that no directive can.
pub(super) fn apply_field_symbols(object: &mut [u8]) -> Result<(), String> {
    let mut edits = Vec::new();
    let elf = Elf::parse(&*object).map_err(|cause| cause.to_string())?;
    let symbols: HashMap<_, _> = elf
        .symbols()
        .filter_map(|symbol| Some((symbol.name().ok()?, symbol)))
        .collect();
    for symbol in elf.symbols() {
        let Some((owner, field)) = symbol.name().ok().and_then(|name| name.rsplit_once('.')) else {
            continue;
        };
        let Some(descriptor) = symbols
            .get(owner)
            .filter(|_| owner.ends_with(DESCRIPTOR_SUFFIX))
        else {
            continue;
        };
        let field = DescriptorField::named(field)
            .filter(|field| symbol.address() <= field.max().into())
            .ok_or_else(|| {
                format!(
                    "`{field}` is no field of the descriptor `{owner}`, or cannot hold {}",
                    symbol.address()
                )
            })?;
        let section = descriptor
            .section_index()
            .and_then(|index| elf.section_by_index(index).ok());
        if let Some((start, _)) = section.and_then(|section| section.file_range()) {
            edits.push((
                (start + descriptor.address()) as usize,
                field,
                symbol.address() as u32,
            ));
        }
    }
    for (offset, field, value) in edits {
        if let Some(descriptor) = object
            .get_mut(offset..)
            .and_then(|rest| rest.first_chunk_mut())
        {
            field.set(descriptor, value);
        }
    }
    Ok(())
}
