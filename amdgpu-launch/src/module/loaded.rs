//! A bundle loaded on a device: its life from init to fini, and its kernels and variables.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use amdgpu_object::internal::closest;
use amdgpu_object::internal::cpp::{SourceNames, demangled};
use amdgpu_object::internal::reporting::{ASSERT_VARIABLE, PRINTF_VARIABLE, connect};
use amdgpu_object::signature::{Signature, Signatures};
use amdgpu_object::{
    Bundle, CodeObject, CodeObjectVersion, DESCRIPTOR_SUFFIX, KernelMetadata, Metadata,
    OwnedObject, Segment, Symbol, SymbolKind, TargetId,
};

use super::choose::choose;
use crate::backend::raw::RawModule;
use crate::backend::watch::Watch;
use crate::error::{Error, ErrorKind, Result, bail, error, list};
use crate::launch::command::Command;
use crate::launch::kernel::{LoadedKernel, in_kernel};
use crate::launch::printf::Printing;
use crate::launch::shape::Shape;
use crate::lock::lock;
use crate::memory::lane::Lane;

/// What a module may run by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trust {
    None,
    /// Its init and fini kernels, on the values that its own code left: it is the program's own.
    Embedded,
    /// Those on any values: the caller has vouched for them.
    Vouched,
}

pub(crate) struct LoadedModule {
    /// The default lane of its device, where its init and fini kernels run.
    home: Lane,
    /// What messages call it, such as "bundle `kernels`".
    pub label: String,
    pub target: TargetId,
    object: OwnedObject,
    metadata: Metadata,
    signatures: Signatures,
    /// Each kernel of the metadata, from its first look-up.
    prepared: Vec<OnceLock<Arc<LoadedKernel>>>,
    /// A kernel's position there, by its symbol and by each other name that has found it. No other
    /// lock is taken under this one.
    positions: Mutex<HashMap<String, usize>>,
    /// Its kernels by their C++ names, from the first look-up that needs them.
    kernel_names: OnceLock<SourceNames>,
    printing: Option<Arc<Printing>>,
    /// The report of its assertions, if it has any.
    watch: Option<Watch>,
    /// `None` only during the drop.
    raw: Option<Box<dyn RawModule>>,
    /// The launches of its fini kernels, once its init kernels have run.
    fini: Vec<Command<Arc<LoadedKernel>>>,
    trust: Trust,
}

pub(crate) struct Variable {
    pub address: u64,
    pub size: u64,
    /// Whether kernels may have its first value compiled in.
    pub is_constant: bool,
}

/// Says what most often makes a runtime refuse a sound object.
fn load_failure(cause: Error, label: &str, object: &CodeObject<'_>) -> Error {
    if cause.kind() != ErrorKind::Runtime {
        return cause.within(format_args!("cannot load {label}"));
    }
    let target = object.target();
    let version = object.version();
    let advice = match version {
        _ if target.processor().is_generic() => {
            "A generic target needs code object v6, and ROCm 6.4. Update ROCm, or add \
             the GPU's own target to `.targets([…])` in build.rs"
        }
        CodeObjectVersion::V6 => {
            "Code object v6 needs ROCm 6.2. Update ROCm, or set \
             `.code_object_version(CodeObjectVersion::V4)` in build.rs"
        }
        CodeObjectVersion::V5 => {
            "HIP 5.2 cannot load code object v5. Update ROCm, or set \
             `.code_object_version(CodeObjectVersion::V4)` in build.rs"
        }
        _ => "Run with AMD_LOG_LEVEL=1 or LOADER_ENABLE_LOGGING=1 for the runtime's reason",
    };
    let message = format!(
        "cannot load the {target} object of {label}, which is code object {version}: \
         {cause}\n{advice}."
    );
    Error::new(ErrorKind::InvalidObject, cause.code(), message)
}

impl LoadedModule {
    /// Loads the object on the device whose default lane is `home`, and runs its init kernels.
    pub fn load(home: &Lane, label: String, bundle: &Bundle<'_>, trust: Trust) -> Result<Self> {
        let allocator = &home.supplies.allocator;
        let context = &home.timeline.context;
        let (target, elf) = choose(bundle, &label, context.target)?;
        let unreadable =
            |cause: amdgpu_object::Error| error!(InvalidObject, "cannot load {label}: {cause}");
        let object = CodeObject::parse(elf).map_err(unreadable)?;
        let metadata = object.metadata().map_err(unreadable)?;
        object.check_loadable(&metadata).map_err(unreadable)?;
        // HIP 5 aborts on an object for another GPU.
        if !object.target().runs_on(&context.target) {
            bail!(
                InvalidObject,
                "{label} is damaged: its {target} entry holds code for {}",
                object.target()
            );
        }
        if !context.capabilities.has_managed_variables
            && let Some(name) = object.managed_variables().next()
        {
            bail!(
                Unsupported,
                "{label} has the `__managed__` variable `{name}`, which only HIP sets up; set \
                 AMDGPU_BACKEND=hip, or make it `__device__`"
            );
        }
        if trust == Trust::None && !metadata.kernels.iter().all(KernelMetadata::is_normal) {
            bail!(
                Unsupported,
                "{label} has global constructors or destructors, which run as kernels; load it \
                 with `Device::load_and_init`"
            );
        }
        let signatures = bundle.signatures().map_err(unreadable)?;
        let mut elf = elf.to_vec();
        let has_hip_printf = object.symbol(PRINTF_VARIABLE).is_some();
        let mut printing = None;
        if has_hip_printf || !metadata.printf.is_empty() {
            let made = printing.insert(Arc::new(Printing::new(home, &metadata.printf)?));
            if has_hip_printf {
                let address = made.buffer().span.start().address;
                connect(&mut elf, PRINTF_VARIABLE, address).map_err(unreadable)?;
            }
        }
        let mut watch = None;
        if object.symbol(ASSERT_VARIABLE).is_some() {
            let made = watch.insert(allocator.with_room(|| Watch::new(context, &elf))?);
            connect(&mut elf, ASSERT_VARIABLE, made.address()).map_err(unreadable)?;
        }
        let owned = OwnedObject::new(elf);
        let object = owned.parse().map_err(unreadable)?;
        if context.trace {
            context.note(format_args!(
                "load {label} object {target} {} of {} bytes",
                object.version(),
                object.bytes().len()
            ));
        }
        let raw = allocator
            .with_room(|| context.raw.load(&object))
            .map_err(|cause| load_failure(cause, &label, &object))?;
        let mut positions = HashMap::with_capacity(metadata.kernels.len());
        for (position, kernel) in metadata.kernels.iter().enumerate() {
            if kernel.is_normal() {
                positions.entry(kernel.name.clone()).or_insert(position);
            }
        }
        let mut module = Self {
            home: Lane::new(home.timeline.clone(), home.supplies.clone()),
            label,
            target,
            object: owned,
            prepared: vec![OnceLock::new(); metadata.kernels.len()],
            positions: Mutex::new(positions),
            metadata,
            signatures,
            kernel_names: OnceLock::new(),
            printing,
            watch,
            raw: Some(raw),
            fini: Vec::new(),
            trust,
        };
        let init = module.commands_of_kind("init")?;
        let fini = module.commands_of_kind("fini")?;
        if !init.is_empty() {
            context.assertions.after(module.run_all(init))?;
        }
        module.fini = fini;
        Ok(module)
    }

    /// Whether it has destructors that nobody has promised to be sound for what the host writes.
    pub fn trusts_its_variables(&self) -> bool {
        self.trust != Trust::Vouched && !self.fini.is_empty()
    }

    fn raw(&self) -> &dyn RawModule {
        self.raw.as_deref().expect("it has not been dropped")
    }

    /// A launch of one work-item for each kernel of this kind.
    fn commands_of_kind(&self, kind: &str) -> Result<Vec<Command<Arc<LoadedKernel>>>> {
        let mut commands = Vec::new();
        for metadata in &self.metadata.kernels {
            if metadata.kind.as_deref() == Some(kind) {
                let command = Command::new(Arc::new(self.prepare(metadata)?), &Shape::new(1), &[]);
                commands.extend(command.map_err(|cause| in_kernel(&metadata.name, cause))?);
            }
        }
        Ok(commands)
    }

    fn run_all(&self, commands: Vec<Command<Arc<LoadedKernel>>>) -> Result<()> {
        for mut command in commands {
            // SAFETY: these kernels take no arguments, and whoever loaded the object trusts them.
            let launched = unsafe { command.submit(&self.home.timeline, std::iter::empty()) };
            launched
                .and_then(|()| self.home.timeline.synchronize())
                .map_err(|cause| in_kernel(&command.kernel().info.name, cause))?;
        }
        Ok(())
    }

    /// The kernels that users launch, with the names that their source has.
    pub fn kernels(&self) -> impl Iterator<Item = (&str, &KernelMetadata)> {
        self.metadata
            .kernels
            .iter()
            .filter(|kernel| kernel.is_normal())
            .map(|kernel| {
                let signature = self.signatures.get(&kernel.name, &self.target);
                (
                    signature.map_or(kernel.name.as_str(), Signature::display_name),
                    kernel,
                )
            })
    }

    /// The one copy of the kernel with this symbol, or with this name in its source.
    pub fn kernel_named(&self, name: &str) -> Result<Arc<LoadedKernel>> {
        let position = self.position(name)?;
        let cell = &self.prepared[position];
        if let Some(kernel) = cell.get() {
            return Ok(kernel.clone());
        }
        let kernel = self.prepare(&self.metadata.kernels[position])?;
        Ok(cell.get_or_init(|| Arc::new(kernel)).clone())
    }

    fn position(&self, name: &str) -> Result<usize> {
        if let Some(&position) = lock(&self.positions).get(name) {
            return Ok(position);
        }
        let position = self.position(self.symbol_of(name)?)?;
        lock(&self.positions).insert(name.to_owned(), position);
        Ok(position)
    }

    /// The symbol of the kernel with this name in its source.
    fn symbol_of(&self, name: &str) -> Result<&str> {
        let Self { label, target, .. } = self;
        let names = self.kernel_names.get_or_init(|| {
            let mut names = SourceNames::default();
            for (name, kernel) in self.kernels() {
                names.insert(name, &kernel.name);
            }
            names
        });
        let found = names.find(name);
        let elsewhere = self
            .signatures
            .variants(name)
            .iter()
            .flat_map(|variant| &variant.targets);
        match found {
            [symbol] => Ok(symbol),
            [] if elsewhere.clone().next().is_some() => bail!(
                NotFound,
                "{label} has the kernel `{name}` for {}, but not for {target}; build its \
                 source for that target too",
                list(elsewhere)
            ),
            [] => bail!(
                NotFound,
                "{label} has no kernel `{name}`; {}",
                suggestion(name, self.kernels().map(|(name, _)| name))
            ),
            _ => bail!(
                NotFound,
                "`{name}` names several kernels of {label}; use one of {}",
                list(found)
            ),
        }
    }

    fn prepare(&self, kernel: &KernelMetadata) -> Result<LoadedKernel> {
        let stored = self.signatures.get(&kernel.name, &self.target).cloned();
        let signature = stored.unwrap_or_else(|| Signature::from_metadata(kernel));
        let name = signature.display_name().to_owned();
        let object = self.object.parse()?;
        let printing = self.printing.as_ref();
        LoadedKernel::new(
            &self.home.timeline.context,
            self.raw(),
            &object,
            &self.metadata,
            kernel,
            signature,
            printing,
        )
        .map_err(|cause| in_kernel(&name, cause))
    }

    /// The exported variable with this symbol, or with this name in its source.
    pub fn variable(&self, name: &str) -> Result<Variable> {
        let label = &self.label;
        let object = self.object.parse()?;
        let is_variable = |symbol: &Symbol<'_>| {
            symbol.global
                && symbol.kind == SymbolKind::Data
                && !symbol.name.ends_with(DESCRIPTOR_SUFFIX)
        };
        let symbols: Vec<_> = object.symbols().filter(is_variable).collect();
        let symbol = find_variable(&symbols, name, label)?;
        if object.is_managed(symbol.name) {
            bail!(
                Unsupported,
                "`{name}` is a `__managed__` variable; make it `__device__` to reach it from Rust"
            );
        }
        if !object.segments().any(|segment| is_inside(symbol, &segment)) {
            bail!(
                InvalidObject,
                "variable `{name}` claims {} bytes, which go beyond {label}; correct its `.size`",
                symbol.size
            );
        }
        Ok(Variable {
            address: self.raw().variable(symbol.name)?,
            size: symbol.size,
            is_constant: match self.signatures.is_const(symbol.name) {
                Some(is_const) => is_const,
                None => object.is_constant(&self.metadata, symbol)?,
            },
        })
    }
}

fn find_variable<'s, 'a>(
    symbols: &'s [Symbol<'a>],
    name: &str,
    label: &str,
) -> Result<&'s Symbol<'a>> {
    if let Some(symbol) = symbols.iter().find(|symbol| symbol.name == name) {
        return Ok(symbol);
    }
    let mut names = SourceNames::default();
    let mut written = Vec::new();
    for symbol in symbols {
        let name = demangled(symbol.name).unwrap_or_else(|| symbol.name.to_owned());
        names.insert(&name, symbol.name);
        written.push(name);
    }
    match names.find(name) {
        [symbol] => find_variable(symbols, symbol, label),
        [] => bail!(
            NotFound,
            "{label} exports no variable `{name}`; {}",
            suggestion(name, written.iter().map(String::as_str))
        ),
        several => bail!(
            NotFound,
            "`{name}` names several variables of {label}; use one of {}",
            list(several)
        ),
    }
}

/// The runtimes take a symbol's size on trust.
fn is_inside(symbol: &Symbol<'_>, segment: &Segment) -> bool {
    let end = symbol
        .address
        .checked_sub(segment.address)
        .and_then(|offset| offset.checked_add(symbol.size));
    end.is_some_and(|end| end <= segment.size)
}

fn suggestion<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> String {
    const SHOWN: usize = 20;
    let names: Vec<_> = names.collect();
    match closest(typed, names.iter().copied()) {
        Some(guess) => format!("did you mean `{guess}`?"),
        None if names.len() > SHOWN => format!(
            "it has {} and {} more",
            list(&names[..SHOWN]),
            names.len() - SHOWN
        ),
        None => format!("it has {}", list(names)),
    }
}

impl Drop for LoadedModule {
    fn drop(&mut self) {
        let fini = std::mem::take(&mut self.fini);
        let finished = self.home.timeline.synchronize_device();
        // A runtime's graphs go before the code that they name.
        self.home.supplies.allocator.reaper.finish();
        if finished.and_then(|()| self.run_all(fini)).is_err() {
            // Its code may still be running.
            std::mem::forget((self.raw.take(), self.watch.take()));
        }
    }
}
