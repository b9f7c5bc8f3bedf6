//! `printf`: a buffer for the kernel to fill, which is printed when it ends.

use std::sync::{Arc, Mutex};

use amdgpu_object::printf::{self, BLANK, Formats, HEADER_BYTES};

use crate::backend::context::Context;
use crate::backend::location::Place;
use crate::data::host_values::HostValues;
use crate::error::{ErrorKind, Result};
use crate::lock::lock;
use crate::memory::allocation::{Access, Span};
use crate::memory::allocator::Allocator;
use crate::memory::lane::{Lane, Supplies};
use crate::memory::owned::Owned;
use crate::memory::transfer::Transfers;
use crate::sync::timeline::Timeline;

/// The size that AMD's OpenCL runtime uses.
const BUFFER_BYTES: usize = 4 << 20;
const CAPACITY: u32 = (BUFFER_BYTES - HEADER_BYTES) as u32;

/// A module's formats, and the buffer that its launches take turns with.
pub(crate) struct Printing {
    formats: Formats,
    /// Device memory, because its counter needs atomics, which PCIe may lack.
    buffer: Owned<Arc<Allocator>>,
    supplies: Arc<Supplies>,
    /// How many bytes after the header may not be blank. Its lock is a launch's turn.
    dirty: Mutex<usize>,
}

impl Printing {
    pub fn new(home: &Lane, formats: &[String]) -> Result<Self> {
        let allocator = home.supplies.allocator.clone();
        Ok(Self {
            formats: Formats::parse(formats)?,
            buffer: Owned::new(allocator, &home.timeline, BUFFER_BYTES, Place::Device)?,
            supplies: home.supplies.clone(),
            dirty: Mutex::new(CAPACITY as usize),
        })
    }

    /// The buffer, which a kernel may write only inside [`Printing::around`].
    pub fn buffer(&self) -> Access<'_> {
        self.buffer.span().write()
    }

    /// Runs `launch` with an empty buffer, waits for it, and prints. What a kernel printed before
    /// it failed an assertion, or a check of the simulator, is printed too.
    #[cold]
    pub fn around(
        &self,
        timeline: &Arc<Timeline>,
        launch: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let mut dirty = lock(&self.dirty);
        let lane = Lane::new(timeline.clone(), self.supplies.clone());
        lane.write(self.header(), &printf::header(CAPACITY))?;
        lane.fill(self.records(dirty.next_multiple_of(BLANK.len())), &BLANK)?;
        *dirty = CAPACITY as usize;
        let launched = launch();
        let records = self.read_records(&lane, &mut dirty);
        drop(dirty);
        let printed = records.and_then(|records| self.print(&timeline.context, &records));
        timeline.context.assertions.after(launched.and(printed))
    }

    fn header(&self) -> Span<'_> {
        self.buffer.span().part(0..HEADER_BYTES)
    }

    fn records(&self, len: usize) -> Span<'_> {
        self.buffer.span().part(HEADER_BYTES..HEADER_BYTES + len)
    }

    fn read_records(&self, lane: &Lane, dirty: &mut usize) -> Result<Vec<u8>> {
        let read = |to: &mut [u8], from| match lane.read_into(HostValues::new_mut(to), from) {
            Err(cause) if cause.kind() == ErrorKind::Assertion => Ok(()),
            copied => copied,
        };
        let mut header = [0; HEADER_BYTES];
        read(&mut header, self.header())?;
        *dirty = printf::used(header).min(CAPACITY) as usize;
        let mut records = vec![0; *dirty];
        read(&mut records, self.records(*dirty))?;
        Ok(records)
    }

    fn print(&self, context: &Context, records: &[u8]) -> Result<()> {
        let mut text = Vec::new();
        let decoded = self.formats.decode(records, &mut text);
        if !text.is_empty() {
            let printer = lock(&context.printer).clone();
            printer(&String::from_utf8_lossy(&text));
        }
        if records.len() as u64 + self.formats.largest_record() > CAPACITY.into() {
            context.note(format_args!(
                "the printf buffer of {BUFFER_BYTES} bytes is full, so output may be missing"
            ));
        }
        Ok(decoded?)
    }
}
