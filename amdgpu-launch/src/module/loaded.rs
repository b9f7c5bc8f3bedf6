//! A bundle loaded on a device: choosing the object, and its life from init to fini.

use std::sync::Arc;

use amdgpu_object::internal::closest;
use amdgpu_object::signature::{Signature, Signatures};
use amdgpu_object::{
    Bundle, CodeObject, CodeObjectVersion, KernelMetadata, Metadata, Segment, Symbol, SymbolKind,
    TargetId,
};

use crate::backend::Executable;
use crate::backend::context::Context;
use crate::error::{bail, error, list};
use crate::launch::kernel::Plan;
use crate::launch::printf::Printing;
use crate::launch::run::{self as launch, in_kernel};
use crate::launch::shape::Shape;
use crate::sync::timeline::Timeline;
use crate::{Backend, Error, ErrorKind, Result, env};

/// What a module may run by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trust {
    None,
    /// Its init and fini kernels: it is the program's own, or the caller has vouched for them.
    Constructors,
}

pub(crate) struct Program {
    context: Arc<Context>,
    /// What messages call it, such as "bundle `kernels`".
    pub label: String,
    pub target: TargetId,
    elf: Vec<u8>,
    pub metadata: Metadata,
    pub signatures: Signatures,
    printing: Option<Arc<Printing>>,
    /// `None` only during the drop.
    executable: Option<Box<dyn Executable>>,
    initialised: bool,
}

/// The target of the object that `device` would get from `bundle`, or the error that loading
/// would give. No device is opened.
pub fn object_for(bundle: &Bundle<'_>, device: TargetId) -> Result<TargetId> {
    Ok(choose(bundle, "the bundle", device)?.0)
}

/// The object that suits `device`, or an error that says how to get one.
pub(crate) fn choose<'a>(
    bundle: &'a Bundle<'_>,
    label: &str,
    device: TargetId,
) -> Result<(TargetId, &'a [u8])> {
    bundle.best_match(&device).ok_or_else(|| {
        let mut targets: Vec<_> = bundle.targets().collect();
        let mut message = format!(
            "{label} has no code for {device}; it has code for {}.",
            list(&targets)
        );
        let mut wanted = TargetId::from(device.processor());
        for target in targets
            .iter()
            .filter(|target| target.covers_processor(&device))
        {
            if let Some(feature) = target.conflicting_feature(&device) {
                message += &format!(
                    "\n{target} needs another setting of {} than the device has.",
                    feature.name()
                );
            }
            // A bundle cannot have one processor with a feature both set and left open.
            for feature in amdgpu_object::Feature::ALL {
                if target.processor() == device.processor() && target.feature(feature).is_some() {
                    wanted = wanted.with_feature(feature, device.feature(feature));
                }
            }
        }
        targets.push(wanted);
        let line = list(targets.iter().map(|target| format!("\"{target}\"")));
        let overridden = env::mention(&["HSA_OVERRIDE_GFX_VERSION"]);
        error!(
            NoMatchingObject,
            "{message}\nAdd the device's target in build.rs: .targets([{line}]){overridden}"
        )
    })
}

/// Says what most often makes a runtime refuse a sound object.
fn load_failure(cause: Error, label: &str, object: &CodeObject<'_>) -> Error {
    let (target, version) = (object.target(), object.version());
    let advice = match version {
        _ if cause.kind() != ErrorKind::Runtime => {
            return cause.reword(|cause| format!("cannot load {label}: {cause}"));
        }
        _ if target.processor().is_generic() => {
            "A generic target needs code object v6, and HIP 6.4 or ROCr 6.2. Update ROCm, or add the GPU's own target to `.targets([…])` in build.rs"
        }
        CodeObjectVersion::V6 => {
            "Code object v6 needs ROCm 6.2. Update ROCm, or set `.code_object_version(CodeObjectVersion::V4)` in build.rs"
        }
        CodeObjectVersion::V5 => {
            "HIP 5.2 cannot load code object v5. Update ROCm, or set `.code_object_version(CodeObjectVersion::V4)` in build.rs"
        }
        _ => "Run with AMD_LOG_LEVEL=1 or LOADER_ENABLE_LOGGING=1 for the runtime's reason",
    };
    let message = format!(
        "cannot load the {target} object of {label}, which is code object {version}: {cause}\n{advice}."
    );
    Error::new(ErrorKind::InvalidObject, cause.code(), message)
}

impl Program {
    /// Loads the object for the timeline's device, and runs its init kernels there.
    pub fn load(
        timeline: &Arc<Timeline>,
        label: String,
        bundle: &Bundle<'_>,
        trust: Trust,
    ) -> Result<Self> {
        let context = &timeline.context;
        let (target, elf) = choose(bundle, &label, context.target)?;
        let unreadable =
            |cause: amdgpu_object::Error| error!(InvalidObject, "cannot load {label}: {cause}");
        let object = CodeObject::parse(elf).map_err(unreadable)?;
        if !object.is_linked() {
            bail!(
                InvalidObject,
                "cannot load {label}: it is a relocatable object; link it with `ld.lld -shared`"
            );
        }
        // HIP 5 aborts on an object for another GPU.
        if !object.target().runs_on(&context.target) {
            bail!(
                InvalidObject,
                "{label} is damaged: its {target} entry holds code for {}",
                object.target()
            );
        }
        if let Some(name) = object
            .managed_variables()
            .next()
            .filter(|_| context.properties.backend != Backend::Hip)
        {
            bail!(
                Unsupported,
                "{label} has the `__managed__` variable `{name}`, which only HIP sets up; set AMDGPU_BACKEND=hip, or make it `__device__`"
            );
        }
        let metadata = object.metadata().map_err(unreadable)?;
        if trust == Trust::None && !metadata.kernels.iter().all(KernelMetadata::is_normal) {
            bail!(
                Unsupported,
                "{label} has global constructors or destructors, which run as kernels; load it with `Device::load_and_init`"
            );
        }
        let signatures = bundle.signatures().map_err(unreadable)?;
        let printing = match &metadata.printf[..] {
            [] => None,
            formats => Some(Arc::new(Printing::new(context, formats)?)),
        };
        if context.trace {
            context.note(format_args!(
                "load {label} object {target} {} of {} bytes",
                object.version(),
                elf.len()
            ));
        }
        let executable = context
            .driver
            .load(&object)
            .map_err(|cause| load_failure(cause, &label, &object))?;
        let mut program = Self {
            context: context.clone(),
            label,
            target,
            elf: elf.to_vec(),
            metadata,
            signatures,
            printing,
            executable: Some(executable),
            initialised: false,
        };
        program.run_all("init", timeline)?;
        program.initialised = true;
        Ok(program)
    }

    fn executable(&self) -> &dyn Executable {
        self.executable.as_deref().expect("it has not been dropped")
    }

    fn kernels_of_kind(&self, kind: &str) -> impl Iterator<Item = &KernelMetadata> {
        self.metadata
            .kernels
            .iter()
            .filter(move |kernel| kernel.kind.as_deref() == Some(kind))
    }

    fn run_all(&self, kind: &str, timeline: &Arc<Timeline>) -> Result<()> {
        self.kernels_of_kind(kind).try_for_each(|kernel| {
            let plan = self.plan_for(kernel)?;
            // SAFETY: these kernels take no arguments, and are part of loading the object.
            let launched = unsafe { launch::on_timeline(&plan, timeline, &Shape::new(1), &[]) };
            launched
                .and_then(|()| timeline.synchronize())
                .map_err(|cause| in_kernel(&kernel.name, cause))
        })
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

    /// Prepares the kernel with this symbol, or with this name in its source.
    pub fn plan(&self, name: &str) -> Result<Plan> {
        if let Some(kernel) = self
            .metadata
            .kernel(name)
            .filter(|kernel| kernel.is_normal())
        {
            return self.plan_for(kernel);
        }
        let Self { label, target, .. } = self;
        let found: Vec<_> = self
            .kernels()
            .filter(|(known, _)| *known == name)
            .map(|(_, kernel)| kernel)
            .collect();
        let elsewhere = self
            .signatures
            .variants(name)
            .iter()
            .flat_map(|variant| &variant.targets);
        match found[..] {
            [kernel] => self.plan_for(kernel),
            [] if elsewhere.clone().next().is_some() => bail!(
                NotFound,
                "{label} has the kernel `{name}` for {}, but not for {target}; build its source for that target too",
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
                list(found.iter().map(|kernel| &kernel.name))
            ),
        }
    }

    fn plan_for(&self, kernel: &KernelMetadata) -> Result<Plan> {
        let stored = self.signatures.get(&kernel.name, &self.target).cloned();
        let signature = stored.unwrap_or_else(|| Signature::from_metadata(kernel));
        let name = signature.display_name().to_owned();
        let (object, device) = (CodeObject::parse(&self.elf)?, &self.context.properties);
        let entry = self.executable().kernel(&object, kernel);
        let plan = entry.and_then(|entry| {
            Plan::new(
                &object,
                kernel,
                signature,
                entry,
                self.printing.as_ref(),
                device,
            )
        });
        plan.map_err(|cause| in_kernel(&name, cause))
    }

    /// The address and size of a global variable.
    pub fn variable(&self, name: &str) -> Result<(u64, u64)> {
        let is_descriptor = |name| {
            self.metadata
                .kernels
                .iter()
                .any(|kernel| kernel.symbol == name)
        };
        let object = CodeObject::parse(&self.elf)?;
        let variables = || {
            object
                .symbols()
                .filter(|symbol| symbol.global && symbol.kind == SymbolKind::Data)
        };
        match variables().find(|symbol| symbol.name == name && !is_descriptor(name)) {
            Some(_) if object.is_managed(name) => bail!(
                Unsupported,
                "`{name}` is a `__managed__` variable; make it `__device__` to reach it from Rust"
            ),
            Some(symbol)
                if !object
                    .segments()
                    .any(|segment| is_inside(&symbol, &segment)) =>
            {
                bail!(
                    InvalidObject,
                    "variable `{name}` claims {} bytes, which go beyond {}; correct its `.size`",
                    symbol.size,
                    self.label
                )
            }
            Some(symbol) => Ok((self.executable().variable(name)?, symbol.size)),
            None => {
                let names = variables()
                    .map(|symbol| symbol.name)
                    .filter(|&name| !is_descriptor(name));
                bail!(
                    NotFound,
                    "{} exports no variable `{name}`; {}",
                    self.label,
                    suggestion(name, names)
                )
            }
        }
    }

    /// Waits for the work in flight, then runs the fini kernels.
    fn finish(&self) -> Result<()> {
        self.context.synchronize()?;
        if !self.initialised || self.kernels_of_kind("fini").next().is_none() {
            return Ok(());
        }
        self.run_all("fini", &self.context.default_timeline())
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

impl Drop for Program {
    fn drop(&mut self) {
        if self.finish().is_err() {
            // Its code may still be running.
            std::mem::forget(self.executable.take());
        }
    }
}
