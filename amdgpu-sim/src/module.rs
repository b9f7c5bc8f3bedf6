//! Loaded code objects and their kernels.

use std::sync::{Arc, OnceLock};

use amdgpu_object::{CodeObject, KernelDescriptor, SymbolKind, TargetId};

use crate::check::atomic_code::AtomicCode;
use crate::isa::Isa;
use crate::memory::{Memory, Region};
use crate::program::Program;
use crate::source_line::source_line;
use crate::{Error, Result};

const PAGE: usize = 4096;
const MAX_IMAGE_BYTES: u64 = 2 << 30;

/// A code object in memory, with its global variables. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Module(Arc<Loaded>);

/// A kernel of a [`Module`], which it keeps alive. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Kernel {
    module: Module,
    index: usize,
}

struct Loaded {
    isa: Isa,
    elf: Vec<u8>,
    /// Reached only through `base`, as kernels write to it.
    _image: Vec<u8>,
    base: u64,
    segments: Vec<Region<'static>>,
    kernels: Vec<LoadedKernel>,
    atomic_code: AtomicCode,
}

struct LoadedKernel {
    name: String,
    descriptor: KernelDescriptor,
    address: u64,
    /// The offsets of the arguments that point to global memory.
    pointers: Vec<u32>,
    program: OnceLock<Program>,
}

impl std::fmt::Debug for Loaded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list()
            .entries(self.kernels.iter().map(|kernel| &kernel.name))
            .finish()
    }
}

impl Module {
    pub(crate) fn load(isa: Isa, device: &TargetId, elf: &[u8]) -> Result<Self> {
        let object = CodeObject::parse(elf)?;
        let target = object.target();
        if !target.covers_processor(device) {
            return Err(Error::invalid(format!(
                "the code object is for {target}, but the simulator plays {device}"
            )));
        }
        let size = object.image_size();
        let mut image = Vec::new();
        if size > MAX_IMAGE_BYTES || image.try_reserve_exact(size as usize + PAGE).is_err() {
            return Err(Error::invalid(format!(
                "the code object takes {size} bytes of memory; the simulator loads at most \
                 {MAX_IMAGE_BYTES}, if they are free"
            )));
        }
        image.resize(size as usize + PAGE, 0);
        let padding = (image.as_ptr() as usize).wrapping_neg() % PAGE;
        let base = image.as_mut_ptr() as u64 + padding as u64;
        object.load_image(&mut image[padding..][..size as usize], base)?;
        let base = image.as_mut_ptr() as u64 + padding as u64;
        let segments = object.segments().map(|segment| {
            let (address, len, writable) = (base + segment.address, segment.size, segment.writable);
            let name = if writable {
                "the module's variables"
            } else {
                "the module's code and constants"
            };
            Region {
                address,
                host: address,
                len,
                writable,
                name,
            }
        });
        let mut symbols: Vec<_> = object
            .symbols()
            .map(|symbol| (symbol.name, symbol.address))
            .collect();
        symbols.sort_unstable();
        let segments: Vec<_> = segments.collect();
        // SAFETY: the segments lie in `image`, which outlives `memory`.
        let memory = unsafe { Memory::new(&segments, [&[], &[]]) };
        let kernels = object.metadata()?.kernels.into_iter().map(|kernel| {
            let found = symbols.binary_search_by_key(&kernel.symbol.as_str(), |&(name, _)| name);
            let address = found.map(|index| base.wrapping_add(symbols[index].1));
            let descriptor = address
                .ok()
                .and_then(|address| Some((address, read_descriptor(&memory, address)?)));
            let (address, descriptor) = descriptor.ok_or_else(|| {
                Error::invalid(format!(
                    "the code object lacks the descriptor `{}` that its metadata names",
                    kernel.symbol
                ))
            })?;
            let pointers = kernel
                .args
                .iter()
                .filter(|arg| arg.value_kind == "global_buffer");
            Ok(LoadedKernel {
                pointers: pointers.map(|arg| arg.offset).collect(),
                name: kernel.name,
                descriptor,
                address,
                program: OnceLock::new(),
            })
        });
        let kernels = kernels.collect::<Result<_>>()?;
        Ok(Self(Arc::new(Loaded {
            isa,
            elf: elf.to_vec(),
            _image: image,
            base,
            segments,
            kernels,
            atomic_code: AtomicCode::new(&object, base),
        })))
    }

    /// The kernel with this `.name`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let mut names = self.0.kernels.iter().map(|kernel| kernel.name.as_str());
        match names.position(|other| other == name) {
            Some(index) => Ok(Kernel {
                module: self.clone(),
                index,
            }),
            None => Err(Error::invalid(format!(
                "the code object has no kernel `{name}`, only {:?}",
                self.0
            ))),
        }
    }

    /// The address and size of a global variable. The host may access it between launches.
    pub fn variable(&self, name: &str) -> Option<(u64, u64)> {
        let symbol = CodeObject::parse(&self.0.elf).ok()?.symbol(name)?;
        let address = self.0.base.wrapping_add(symbol.address);
        self.0
            .segments
            .iter()
            .find_map(|segment| segment.locate(address, symbol.size, false))?;
        Some((address, symbol.size))
    }
}

pub(crate) fn read_descriptor(memory: &Memory<'_>, address: u64) -> Option<KernelDescriptor> {
    let mut bytes = [0; KernelDescriptor::SIZE];
    (memory.read_some(address, &mut bytes) == bytes.len()).then(|| KernelDescriptor::parse(&bytes))
}

impl Kernel {
    fn loaded(&self) -> &LoadedKernel {
        &self.module.0.kernels[self.index]
    }

    pub(crate) fn name(&self) -> &str {
        &self.loaded().name
    }

    /// The address of its descriptor.
    pub(crate) fn address(&self) -> u64 {
        self.loaded().address
    }

    pub(crate) fn segments(&self) -> &[Region<'static>] {
        &self.module.0.segments
    }

    pub(crate) fn atomic_code(&self) -> &AtomicCode {
        &self.module.0.atomic_code
    }

    pub(crate) fn program(&self) -> &Program {
        let kernel = self.loaded();
        kernel.program.get_or_init(|| {
            // SAFETY: the segments lie in the image, which lives as long as `self`.
            let memory = unsafe { Memory::new(self.segments(), [&[], &[]]) };
            Program::new(
                self.module.0.isa,
                kernel.descriptor,
                kernel.address,
                &memory,
                kernel.pointers.clone(),
            )
        })
    }

    /// The name of its last `local` argument, which ends the LDS, and where the arguments hold that.
    pub(crate) fn last_local_argument(&self) -> Option<(Option<String>, u32)> {
        let metadata = CodeObject::parse(&self.module.0.elf)
            .ok()?
            .metadata()
            .ok()?;
        let arg = metadata
            .kernel(self.name())?
            .args
            .iter()
            .rfind(|arg| arg.address_space.as_deref() == Some("local"))?;
        Some((arg.name.clone(), arg.offset))
    }

    /// An instruction's function, its address as a disassembler shows it, and its source line.
    pub(crate) fn describe(&self, address: u64) -> String {
        let address = address.wrapping_sub(self.module.0.base);
        let Ok(object) = CodeObject::parse(&self.module.0.elf) else {
            return format!("{address:#x}");
        };
        let functions = object
            .symbols()
            .filter(|symbol| symbol.kind == SymbolKind::Function && symbol.address <= address);
        let place = match functions.max_by_key(|symbol| symbol.address) {
            Some(function) => format!(
                "{}+{:#x}, address {address:#x}",
                function.name,
                address - function.address
            ),
            None => format!("address {address:#x}"),
        };
        match source_line(&object, address) {
            Some(line) => format!("{line} ({place})"),
            None if object.section(".debug_line").is_some() => place,
            None => format!("{place} (build with `.debug(true)` for the source line)"),
        }
    }
}
