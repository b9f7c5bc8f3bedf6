//! A device: opening it, and making its streams and modules.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use amdgpu_object::{Bundle, TargetId};

use super::module::Module;
use super::stream::{Kind, Stream};
use crate::backend::context::Context;
use crate::backend::priority::Priority;
use crate::backend::properties::{Backend, Properties};
use crate::backend::raw::RawStream;
use crate::device::discovery;
use crate::device::open::OpenDevice;
use crate::error::Result;
use crate::lock::lock;
use crate::memory::allocator::{Allocator, MemoryUse};
use crate::memory::lane::Lane;
use crate::memory::owned::HasAllocator;
use crate::module::bundle::EmbeddedBundle;
use crate::module::loaded::{LoadedModule, Trust};
use crate::module::substitute;

const BYTES_LABEL: &str = "the bundle";

/// A GPU, real or simulated. It dereferences to its default [`Stream`], which has the methods to
/// allocate, copy and launch.
///
/// Clones are cheap and are the same device, as is the same GPU opened again. It closes when the
/// last of them and of its buffers, streams and modules is dropped, which waits for its work.
pub struct Device(Stream);

impl Device {
    /// Opens the first device that the program's kernels can run on, or else the first of all.
    ///
    /// The back end is the one that `AMDGPU_BACKEND` names; or else HIP, then HSA; or, with the
    /// `sim` feature on a machine that has no AMD GPU, the simulator.
    pub fn open() -> Result<Self> {
        let devices = Self::list()?;
        OpenDevice::shared(discovery::preferred(&devices)).map(Self::new)
    }

    /// Opens the device at this position in [`Device::list`].
    pub fn open_index(index: usize) -> Result<Self> {
        OpenDevice::shared(discovery::nth(&Self::list()?, index)?).map(Self::new)
    }

    /// The devices of the back end that [`Device::open`] uses. There is at least one.
    pub fn list() -> Result<Vec<Properties>> {
        discovery::default_devices()
    }

    #[inline]
    pub(crate) fn new(open: Arc<OpenDevice>) -> Self {
        let kind = Kind::Default;
        Self(Stream { kind, open })
    }

    #[inline]
    pub(super) fn home(&self) -> &Lane {
        &self.open.home
    }

    pub(super) fn context(&self) -> &Arc<Context> {
        &self.home().timeline.context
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
        self.stream_with_priority(Priority::Normal)
    }

    /// A new stream whose work starts before, or after, that of the others.
    pub fn stream_with_priority(&self, priority: Priority) -> Result<Stream> {
        let raw = self
            .allocator()
            .with_room(|| self.context().raw.stream(priority))?;
        Ok(self.stream_on(raw))
    }

    pub(super) fn stream_on(&self, raw: Box<dyn RawStream>) -> Stream {
        let home = self.home();
        let lane = Lane::new(home.timeline.sibling(raw), home.supplies.clone());
        Stream {
            kind: Kind::Own(Box::new(lane)),
            open: self.open.clone(),
        }
    }

    /// Blocks until all work so far is done, on every stream.
    pub fn synchronize(&self) -> Result<()> {
        let waited = self.home().timeline.synchronize_device();
        self.context().assertions.after(waited)
    }

    /// How much of its memory is used, held for reuse, and free.
    pub fn memory(&self) -> MemoryUse {
        self.allocator().memory_use()
    }

    /// Gives all dropped memory back to the runtime, once the work that uses it is done. A failed
    /// allocation does this by itself; call it before another library needs the room.
    pub fn release_memory(&self) {
        self.allocator().release();
    }

    /// Sets the most dropped memory that is held for reuse. By default that is a quarter of the
    /// device's, and less as the device fills.
    pub fn set_pool_limit(&self, bytes: usize) {
        self.allocator().set_limit(bytes);
    }

    /// The module of an embedded bundle: the one that the functions of `kernel!` launch from.
    pub fn module(&self, bundle: EmbeddedBundle) -> Result<Module> {
        Ok(Module {
            loaded: self.open.embedded.module(self.home(), &bundle)?,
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
    /// These are launches: those kernels must touch only the module's own memory, with any values
    /// that the program gives its variables.
    pub unsafe fn load_and_init(&self, bytes: &[u8]) -> Result<Module> {
        self.load_bundle(
            BYTES_LABEL.to_owned(),
            &Bundle::parse(bytes)?,
            Trust::Vouched,
        )
    }

    fn load_bundle(&self, label: String, bundle: &Bundle<'_>, trust: Trust) -> Result<Module> {
        Ok(Module {
            loaded: Arc::new(LoadedModule::load(self.home(), label, bundle, trust)?),
            device: self.clone(),
        })
    }

    /// Sends what this device's kernels print with `printf` to `printer`, in place of
    /// standard output. It is called on the launching thread, before the launch returns.
    pub fn on_printf(&self, printer: impl Fn(&str) + Send + Sync + 'static) {
        let former = std::mem::replace(&mut *lock(&self.context().printer), Arc::new(printer));
        drop(former);
    }
}

impl Backend {
    /// Opens the device at this position in [`Backend::devices`], whatever `AMDGPU_BACKEND` says.
    pub fn open(self, index: usize) -> Result<Device> {
        OpenDevice::shared(discovery::nth(&self.devices()?, index)?).map(Device::new)
    }
}

impl HasAllocator for Device {
    #[inline]
    fn allocator(&self) -> &Allocator {
        &self.home().supplies.allocator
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
        Arc::ptr_eq(&self.open, &other.open)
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
