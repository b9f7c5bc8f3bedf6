//! Recording work once, and replaying it.

use std::fmt;
use std::sync::{Arc, Mutex};

use super::device::Device;
use super::stream::{Kind, Stream};
use crate::error::{Result, bail};
use crate::graph::node::Spare;
use crate::graph::record::{Recorder, Recording};
use crate::graph::replay::Replay;
use crate::lock::lock;

/// Launches, copies and fills that [`Device::capture`] has recorded.
///
/// A replay has the effect of making those calls again. Operations whose memory does not conflict
/// may run side by side. The graph keeps its memory and its code alive and borrows nothing, so
/// buffers can be written and read between replays, and dropped at any time.
pub struct Graph {
    replay: Mutex<Replay>,
    /// Dropped last: unloading a module needs the device.
    device: Device,
}

impl Device {
    /// Records what `record` puts on the stream that it is lent, and runs none of it.
    ///
    /// Host slices are read now. A buffer that is allocated on that stream keeps its address in
    /// every replay, but not what was written to it outside the graph. Pinned memory, reading back,
    /// waiting and events are errors there.
    ///
    /// An unsafe launch that is recorded must be sound in every replay, whatever its buffers then hold.
    pub fn capture(&self, record: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        let replay = Replay::new(self.recording(Vec::new(), record)?, self.home())?;
        Ok(Graph {
            replay: Mutex::new(replay),
            device: self.clone(),
        })
    }

    fn recording(
        &self,
        former: Vec<Spare>,
        record: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<Recording> {
        let stream = Stream {
            kind: Kind::Recording(Box::new(Recorder::new(self.home(), former))),
            open: self.open.clone(),
        };
        record(&stream)?;
        Ok(stream
            .target()
            .err()
            .map(Recorder::finish)
            .unwrap_or_default())
    }
}

impl Stream {
    /// Calls `work` with this stream. In a graph, what it records gets a name for
    /// [`Graph::update_part`].
    pub fn part<R>(&self, name: &str, work: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        match self.target() {
            Ok(_) => work(self),
            Err(recorder) => recorder.part(name, || work(self)),
        }
    }
}

impl Graph {
    /// Replays it on a stream of its device, and returns without waiting.
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        let lane = stream.lane("Graph::launch")?;
        if !Arc::ptr_eq(&stream.open, &self.device.open) {
            bail!(
                InvalidArgument,
                "the graph was recorded on {}, and the stream is on another device, {}; record it \
                 there too",
                self.device,
                stream.device()
            );
        }
        // SAFETY: the device was checked.
        unsafe { lock(&self.replay).launch(lane) }
    }

    /// Records all of it again, for later replays. That is cheap when only scalars and grids have
    /// changed. After an error the graph is as it was, once the buffers that `record` allocated
    /// are dropped.
    pub fn update(&mut self, record: impl FnOnce(&Stream) -> Result<()>) -> Result<()> {
        let mut replay = lock(&self.replay);
        let new = self.device.recording(replay.lend(None), record)?;
        replay.replace_all(new);
        Ok(())
    }

    /// Records again only what [`Stream::part`] gave this name.
    pub fn update_part(
        &mut self,
        name: &str,
        record: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<()> {
        let mut replay = lock(&self.replay);
        let index = replay.find_part(name)?;
        let new = self.device.recording(replay.lend(Some(index)), record)?;
        replay.replace_part(index, new);
        Ok(())
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let len = lock(&self.replay).len();
        write!(f, "Graph of {len} operations on {}", self.device)
    }
}
