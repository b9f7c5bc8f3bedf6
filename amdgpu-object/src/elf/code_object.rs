//! AMDGPU ELF files: the header, symbols and kernel descriptors.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use object::read::elf::{ElfFile64, ElfSymbol64, ElfSymbolTable64, FileHeader};
use object::{
    LittleEndian as LE, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, SymbolIndex, elf,
};

use crate::descriptor::KernelDescriptor;
use crate::error::{Result, bail, error};
use crate::message::describe_start;
use crate::target::{CodeObjectVersion, Feature, Processor, TRIPLE, TargetId};

const OS_ABI_HSA: u8 = 64;

/// What a symbol names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SymbolKind {
    /// A kernel's code, or another function.
    Function,
    /// A variable, a constant or a kernel descriptor.
    Data,
    /// A plain label or an assembler constant.
    Other,
    /// Something that the object uses but lacks.
    Undefined,
}

/// An entry of the symbol table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol<'a> {
    /// The name.
    pub name: &'a str,
    /// The offset in the loaded image or, before linking, in its section.
    pub address: u64,
    /// The size in bytes.
    pub size: u64,
    /// What it names.
    pub kind: SymbolKind,
    /// Whether a runtime can look it up.
    pub global: bool,
}

impl<'a> Symbol<'a> {
    pub(super) fn new(symbol: ElfSymbol64<'a, '_, LE>) -> Option<Self> {
        Some(Self {
            name: symbol.name().ok().filter(|name| !name.is_empty())?,
            address: symbol.address(),
            size: symbol.size(),
            kind: match symbol.kind() {
                _ if symbol.is_undefined() => SymbolKind::Undefined,
                object::SymbolKind::Text => SymbolKind::Function,
                object::SymbolKind::Data => SymbolKind::Data,
                _ => SymbolKind::Other,
            },
            global: symbol.is_global(),
        })
    }
}

/// What is worked out from a whole file at first need, so that preparing every kernel is not
/// quadratic. It borrows nothing, so an [`OwnedObject`] can keep it.
#[derive(Default)]
pub(super) struct Tables {
    /// The symbols in the order of their names.
    by_name: OnceLock<Vec<SymbolIndex>>,
    /// The functions and data that have a size, in the order of their addresses.
    pub by_address: OnceLock<Vec<(u64, SymbolIndex)>>,
    /// The relocations in the order of their addresses.
    pub relocations: OnceLock<Result<Vec<Relocation>>>,
    /// The variables through which kernels name the blocks that they enqueue.
    pub enqueue_handles: OnceLock<HashSet<String>>,
    pub has_variables: OnceLock<bool>,
}

/// The bytes of a code object, with the tables that its look-ups have built.
pub struct OwnedObject {
    bytes: Vec<u8>,
    tables: Arc<Tables>,
}

impl OwnedObject {
    /// Keeps `bytes`, which [`parse`](Self::parse) checks.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self {
            bytes,
            tables: Arc::default(),
        }
    }

    /// The object. Its cost does not grow with the number of symbols.
    pub fn parse(&self) -> Result<CodeObject<'_>> {
        Ok(CodeObject {
            tables: self.tables.clone(),
            ..CodeObject::parse(&self.bytes)?
        })
    }
}

impl fmt::Debug for OwnedObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OwnedObject({} bytes)", self.bytes.len())
    }
}

/// A place in the image that holds the address of another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Relocation {
    /// The place, as an offset from the image's start.
    pub address: u64,
    /// What it points to, likewise.
    pub target: u64,
    /// Which bytes of the little-endian address it holds.
    pub part: std::ops::Range<usize>,
}

/// One target's machine code: a linked or relocatable ELF file, borrowed.
pub struct CodeObject<'a> {
    pub(super) file: ElfFile64<'a, LE>,
    version: CodeObjectVersion,
    target: TargetId,
    pub(super) tables: Arc<Tables>,
}

impl<'a> CodeObject<'a> {
    /// Whether `bytes` start as an ELF file does.
    pub fn has_magic(bytes: &[u8]) -> bool {
        bytes.starts_with(&elf::ELFMAG)
    }

    /// Checks the headers. The rest is read on demand.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if !Self::has_magic(bytes) {
            bail!(
                "expected a code object (an ELF file), found {}",
                describe_start(bytes)
            );
        }
        let header = elf::FileHeader64::<LE>::parse(bytes)?;
        let machine = header.e_machine(LE);
        let ident = header.e_ident();
        if machine != elf::EM_AMDGPU || ident.os_abi.0 != OS_ABI_HSA {
            bail!(
                "expected a code object for {}, found an ELF file for machine {} and OS ABI {}",
                TRIPLE,
                machine.0,
                ident.os_abi.0
            );
        }
        let number = u32::from(ident.abi_version) + 2;
        let version = CodeObjectVersion::from_number(number).ok_or_else(|| {
            error!("expected code object v4, v5 or v6, found v{number}; build it again from source")
        })?;
        let flags = header.e_flags(LE).0;
        let listed = Processor::from_machine(flags as u8);
        let mut object = Self {
            file: ElfFile64::parse(bytes)?,
            version,
            target: listed
                .or(Processor::all().next())
                .expect("the table has rows")
                .into(),
            tables: Arc::default(),
        };
        let processor = listed.or_else(|| object.unlisted_processor()).ok_or_else(|| {
            error!(
                "the code object is for processor number {:#x}, which is not a known one from gfx8 \
                 on; build it for another target, or update amdgpu-object",
                flags as u8
            )
        })?;
        // Two bits each: unsupported, any, off, on.
        let setting =
            |shift: u32| [None, None, Some(false), Some(true)][(flags >> shift) as usize & 3];
        object.target = TargetId::from(processor)
            .with_feature(Feature::Xnack, setting(8))
            .with_feature(Feature::Sramecc, setting(10));
        Ok(object)
    }

    /// This file with another processor's number in its header, where the runtimes look. The caller
    /// knows that the code is the same for both.
    pub fn with_processor(&self, processor: Processor) -> Vec<u8> {
        let mut bytes = self.bytes().to_vec();
        bytes[std::mem::offset_of!(elf::FileHeader64<LE>, e_flags)] = processor.machine();
        bytes
    }

    /// The whole file.
    pub fn bytes(&self) -> &'a [u8] {
        self.file.data()
    }

    /// The ABI version.
    pub fn version(&self) -> CodeObjectVersion {
        self.version
    }

    /// The target that the ELF flags name.
    pub fn target(&self) -> TargetId {
        self.target
    }

    /// Whether this is a shared object, which runtimes load, and not a relocatable one.
    pub fn is_linked(&self) -> bool {
        self.file.elf_header().e_type(LE) == elf::ET_DYN
    }

    /// The named symbols: those of the full table or, in a stripped file, the dynamic ones.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol<'a>> {
        self.elf_symbols().filter_map(Symbol::new)
    }

    pub(super) fn elf_symbols(&self) -> object::read::elf::ElfSymbolIterator64<'a, '_, LE> {
        match self.file.symbol_table() {
            Some(_) => self.file.symbols(),
            None => self.file.dynamic_symbols(),
        }
    }

    fn table(&self) -> Option<ElfSymbolTable64<'a, '_, LE>> {
        self.file
            .symbol_table()
            .or(self.file.dynamic_symbol_table())
    }

    pub(super) fn symbol_by_index(&self, index: SymbolIndex) -> Option<Symbol<'a>> {
        Symbol::new(self.table()?.symbol_by_index(index).ok()?)
    }

    /// The symbol with this name, or else the next in the order of names.
    fn elf_symbol_from(&self, name: &str) -> Option<ElfSymbol64<'a, '_, LE>> {
        let table = self.table()?;
        let name_of = |&index: &SymbolIndex| table.symbol_by_index(index).ok()?.name_bytes().ok();
        let by_name = self.tables.by_name.get_or_init(|| {
            let mut indices: Vec<_> = table.symbols().map(|symbol| symbol.index()).collect();
            indices.sort_by_cached_key(name_of);
            indices
        });
        let wanted = Some(name.as_bytes());
        let found = by_name.get(by_name.partition_point(|index| name_of(index) < wanted))?;
        table.symbol_by_index(*found).ok()
    }

    fn elf_symbol(&self, name: &str) -> Option<ElfSymbol64<'a, '_, LE>> {
        self.elf_symbol_from(name)
            .filter(|found| found.name() == Ok(name))
    }

    /// Whether the name of any symbol starts with `prefix`.
    pub(super) fn has_symbol_like(&self, prefix: &str) -> bool {
        let name = self
            .elf_symbol_from(prefix)
            .and_then(|found| found.name_bytes().ok());
        name.is_some_and(|name| name.starts_with(prefix.as_bytes()))
    }

    /// The symbol called `name`.
    pub fn symbol(&self, name: &str) -> Option<Symbol<'a>> {
        Symbol::new(self.elf_symbol(name)?)
    }

    /// The address and contents of the section called `name`.
    pub fn section(&self, name: &str) -> Option<(u64, &'a [u8])> {
        let section = self.file.section_by_name(name)?;
        Some((section.address(), section.data().ok()?))
    }

    /// The bytes that the symbol called `name` covers.
    pub fn symbol_bytes(&self, name: &str) -> Result<&'a [u8]> {
        self.bytes_at(name, None)
    }

    pub(super) fn bytes_at(&self, name: &str, size: Option<u64>) -> Result<&'a [u8]> {
        let symbol = self.elf_symbol(name);
        let (index, symbol) = symbol
            .and_then(|symbol| Some((symbol.section_index()?, symbol)))
            .ok_or_else(|| error!("the {} code object defines no symbol `{name}`", self.target))?;
        let section = self.file.section_by_index(index)?;
        section
            .data_range(symbol.address(), size.unwrap_or(symbol.size()))?
            .ok_or_else(|| {
                error!(
                    "symbol `{name}` lies outside its section in the {} code object",
                    self.target
                )
            })
    }

    /// The kernel descriptor at `symbol`, which usually ends in `.kd`.
    pub fn descriptor(&self, symbol: &str) -> Result<KernelDescriptor> {
        let bytes = self.descriptor_bytes(symbol)?;
        Ok(KernelDescriptor::parse(&std::array::from_fn(|i| bytes[i])))
    }

    /// That descriptor's place in the file.
    #[doc(hidden)]
    pub fn descriptor_bytes(&self, symbol: &str) -> Result<&'a [u8]> {
        self.bytes_at(symbol, Some(KernelDescriptor::SIZE as u64))
    }
}

impl fmt::Debug for CodeObject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CodeObject({}, {})", self.target, self.version)
    }
}
