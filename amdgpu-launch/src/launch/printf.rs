//! OpenCL's `printf`: a buffer for the kernel to fill, which is printed when it ends.

use std::sync::{Arc, Mutex};

use amdgpu_object::printf::{self, BLANK, Formats, HEADER_BYTES};

use crate::Result;
use crate::backend::Place;
use crate::backend::context::Context;
use crate::data::host_values::Host;
use crate::lock::lock;
use crate::memory::allocation::{Allocation, Span};
use crate::memory::transfer;
use crate::sync::timeline::Timeline;

/// As in AMD's OpenCL runtime.
const BUFFER_BYTES: usize = 4 << 20;
const CAPACITY: u32 = (BUFFER_BYTES - HEADER_BYTES) as u32;

/// A module's formats, and the buffer that its launches take turns with.
pub(crate) struct Printing {
    formats: Formats,
    /// On the device, because its counter needs atomics, which PCIe may lack.
    buffer: Mutex<Records>,
}

struct Records {
    memory: Allocation,
    /// How many bytes after the header may not be blank.
    dirty: usize,
}

impl Printing {
    pub fn new(context: &Arc<Context>, formats: &[String]) -> Result<Self> {
        let formats = Formats::parse(formats)?;
        Ok(Self {
            formats,
            buffer: Mutex::new(Records {
                memory: Allocation::new(context, BUFFER_BYTES, Place::Device)?,
                dirty: CAPACITY as usize,
            }),
        })
    }

    /// Runs `launch` with an empty buffer, waits for it, and prints. What a kernel printed before
    /// it failed a check of the simulator is printed too.
    #[cold]
    pub fn around(
        &self,
        timeline: &Arc<Timeline>,
        launch: &mut dyn FnMut(Span<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = lock(&self.buffer);
        let Records { memory, dirty } = &mut *buffer;
        let header_bytes = memory.span().part(0..HEADER_BYTES);
        let record_bytes = |len| memory.span().part(HEADER_BYTES..HEADER_BYTES + len);
        let mut header = printf::header(CAPACITY);
        transfer::write(timeline, header_bytes, &header)?;
        transfer::fill(
            timeline,
            record_bytes(dirty.next_multiple_of(BLANK.len())),
            &BLANK,
        )?;
        *dirty = CAPACITY as usize;
        let launched = launch(memory.span());
        let records = transfer::read_into(timeline, Host::new_mut(&mut header), header_bytes)
            .and_then(|()| {
                *dirty = printf::used(header).min(CAPACITY) as usize;
                transfer::read_to_vec(timeline, record_bytes(*dirty))
            });
        drop(buffer);
        let printed = records.and_then(|records| self.print(&timeline.context, &records));
        launched.and(printed)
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
