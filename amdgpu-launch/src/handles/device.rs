//! An open device.

use std::ffi::c_void;
use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use amdgpu_object::{Bundle, TargetId};

use crate::backend::context::Context;
use crate::backend::{Driver, Queue};

use crate::device::discovery as select;
use crate::lock::lock;
use crate::memory::retired::Heap;
use crate::module::embedded;
use crate::module::loaded::{Program, Trust};
use crate::module::substitute;
use crate::sync::timeline::Timeline;
use crate::{EmbeddedBundle, Module, Properties, Result, Stream};

const BYTES_LABEL: &str = "the bundle";

/// A GPU, real or simulated. It dereferences to its default [`Stream`], which has the methods to
/// allocate, copy and launch.
///
/// Clones are cheap and are the same device, as is the same GPU opened again. It closes when the
/// last of them and of its buffers, streams and modules is dropped, which waits for its work.
pub struct Device(Stream);

pub(crate) struct Shared {
    pub embedded: embedded::Loaded,
    pub heap: Heap,
    pub default: Arc<Timeline>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.heap.free_all();
        // Fini kernels run on the default stream.
        drop(std::mem::take(&mut self.embedded));
        self.default.close();
    }
}

impl Device {
    /// Opens the first device that the program's kernels can run on, or else the first of all.
    ///
    /// The back end is the one that `AMDGPU_BACKEND` names; or else HIP, then HSA; or, with the
    /// `sim` feature on a machine that has no AMD GPU, the simulator.
    pub fn open() -> Result<Self> {
        let devices = Self::list()?;
        select::open(select::preferred(&devices))
    }

    /// Opens the device at this position in [`Device::list`].
    pub fn open_index(index: usize) -> Result<Self> {
        select::open(select::nth(&Self::list()?, index)?)
    }

    /// The devices of the back end that [`Device::open`] uses. There is at least one.
    pub fn list() -> Result<Vec<Properties>> {
        select::default_devices()
    }

    pub(crate) fn new(driver: Box<dyn Driver>, properties: Properties) -> Result<Self> {
        let target = properties.target_id()?;
        let queue = driver
            .queue()
            .map_err(|cause| cause.reword(|cause| format!("cannot open {properties}: {cause}")))?;
        let context = Context::new(driver, properties, target);
        if context.trace {
            context.note(format_args!("open {}", context.properties));
        }
        let default = Timeline::new(&context, queue);
        Ok(Self::of(Arc::new(Shared {
            embedded: Default::default(),
            heap: Heap::default(),
            default,
        })))
    }

    pub(crate) fn of(shared: Arc<Shared>) -> Self {
        Self(Stream {
            timeline: shared.default.clone(),
            shared,
        })
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.timeline.context
    }

    /// Its name, back end and limits.
    pub fn properties(&self) -> &Properties {
        &self.context().properties
    }

    /// Its processor and feature settings.
    pub fn target(&self) -> TargetId {
        self.context().target
    }

    /// A new stream.
    pub fn stream(&self) -> Result<Stream> {
        self.context()
            .driver
            .queue()
            .map(|queue| self.stream_on(queue))
    }

    /// A stream that puts its work on another library's `hipStream_t`, and never destroys it.
    ///
    /// # Safety
    /// `stream` must be null or a stream of this device, and must outlive the result and the events
    /// recorded on that. The result must not be leaked.
    pub unsafe fn stream_from_hip(&self, stream: *mut c_void) -> Result<Stream> {
        // SAFETY: the caller's promise.
        unsafe { self.context().driver.adopt_hip_stream(stream) }.map(|queue| self.stream_on(queue))
    }

    fn stream_on(&self, queue: Box<dyn Queue>) -> Stream {
        Stream {
            timeline: Timeline::new(self.context(), queue),
            shared: self.shared.clone(),
        }
    }

    /// Blocks until all work so far is done, on every stream.
    pub fn synchronize(&self) -> Result<()> {
        self.context().synchronize()?;
        self.shared.heap.free_all();
        Ok(())
    }

    /// The module of an embedded bundle: the one that the functions of `kernel!` launch from.
    pub fn module(&self, bundle: EmbeddedBundle) -> Result<Module> {
        Ok(Module {
            program: embedded::program(&self.shared, &bundle)?,
            device: self.clone(),
        })
    }

    /// Loads an offload bundle, plain or compressed, or one code object. Each call makes a new
    /// module, with its own variables.
    ///
    /// An object with global constructors or destructors needs [`Device::load_and_init`].
    pub fn load(&self, bytes: &[u8]) -> Result<Module> {
        self.load_bundle(BYTES_LABEL.to_owned(), &Bundle::parse(bytes)?, Trust::None)
    }

    /// Loads a file as [`Device::load`] loads bytes.
    pub fn load_file(&self, path: impl AsRef<Path>) -> Result<Module> {
        let (label, bundle) = substitute::read_bundle(path.as_ref())?;
        self.load_bundle(label, &bundle, Trust::None)
    }

    /// Loads as [`Device::load`] does, and runs the object's init kernels. Unloading the module
    /// runs its fini kernels.
    ///
    /// # Safety
    /// These are launches: those kernels must touch only the module's own memory.
    pub unsafe fn load_and_init(&self, bytes: &[u8]) -> Result<Module> {
        self.load_bundle(
            BYTES_LABEL.to_owned(),
            &Bundle::parse(bytes)?,
            Trust::Constructors,
        )
    }

    fn load_bundle(&self, label: String, bundle: &Bundle<'_>, trust: Trust) -> Result<Module> {
        Ok(Module {
            program: Arc::new(Program::load(&self.timeline, label, bundle, trust)?),
            device: self.clone(),
        })
    }

    /// Sends what this device's kernels print with OpenCL's `printf` to `printer`, in place of
    /// standard output. It is called on the launching thread, before the launch returns.
    pub fn on_printf(&self, printer: impl Fn(&str) + Send + Sync + 'static) {
        let former = std::mem::replace(&mut *lock(&self.context().printer), Arc::new(printer));
        drop(former);
    }
}

impl Deref for Device {
    type Target = Stream;

    #[inline]
    fn deref(&self) -> &Stream {
        &self.0
    }
}

impl Clone for Device {
    fn clone(&self) -> Self {
        self.0.device()
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.properties().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
