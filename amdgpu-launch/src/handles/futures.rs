//! Waiting in a task, under any executor.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::device::Device;
use super::event::Event;
use super::stream::Stream;
use crate::backend::location::Place;
use crate::data::device_data::ReadBack;
use crate::error::{Result, bail};
use crate::launch::arg::Arg;
use crate::launch::passing::SliceArg;
use crate::memory::owned::Owned;
use crate::memory::reading::check_readable;
use crate::memory::transfer::Transfers;
use crate::sync::timeline::Mark;
use crate::sync::waking::Waiter;

/// A future for the end of some work. [`Stream::finished`] makes one, and so does awaiting an
/// [`Event`]. Dropping it leaves the work running.
#[must_use = "the work runs anyway, but only awaiting this waits for it"]
pub struct Completion {
    waiter: Result<Waiter>,
    _device: Device,
}

/// A future for a copy of device memory. [`Stream::download`] makes one.
///
/// It borrows nothing, and may be dropped at any time.
#[must_use = "the values are lost unless this is awaited"]
pub struct Download<T> {
    copied: Completion,
    /// The pinned memory that the values arrive in.
    stage: Option<Owned<Device>>,
    element: PhantomData<fn() -> T>,
}

impl Completion {
    fn new(mark: Result<Mark>, device: Device) -> Self {
        Self {
            waiter: mark.map(Waiter::new),
            _device: device,
        }
    }
}

impl Stream {
    /// A future for the end of all work so far on this stream.
    pub fn finished(&self) -> Completion {
        Completion::new(self.mark("finished", false), self.device())
    }

    /// Starts to copy device memory to the host, as it is after all work so far that writes it.
    pub fn download<T: ReadBack>(&self, from: impl SliceArg<T>) -> Download<T> {
        let arg = Arg::slice(from);
        let mut stage = None;
        let mut start = || {
            let lane = self.lane("download")?;
            let Some(from) = arg.access() else {
                bail!(
                    InvalidArgument,
                    "only device and pinned memory is downloaded; use `slice::to_vec`"
                );
            };
            check_readable(from.span)?;
            let made = Owned::new(self.device(), &lane.timeline, from.span.len, Place::Pinned)?;
            lane.copy(stage.insert(made).span(), from.span)?;
            self.mark("download", false)
        };
        Download {
            copied: Completion::new(start(), self.device()),
            stage,
            element: PhantomData,
        }
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        Completion::new(Ok(self.mark.clone()), self.device.clone())
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        (&self).into_future()
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Result<()>> {
        match &mut self.waiter {
            Ok(waiter) => waiter.poll(task),
            Err(cause) => Poll::Ready(Err(cause.clone())),
        }
    }
}

impl<T: ReadBack> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Result<Vec<T>>> {
        ready!(Pin::new(&mut self.copied).poll(task))?;
        let stage = self.stage.as_ref().expect("a copy that started has one");
        Poll::Ready(stage.keeper.home().read_to_vec(stage.span()))
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Completion")
    }
}

impl<T> fmt::Debug for Download<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Download of {}", std::any::type_name::<T>())
    }
}
