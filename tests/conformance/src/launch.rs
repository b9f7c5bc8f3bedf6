//! A kernel launch as plain data, which the simulator and OpenCL implementations all run.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// One argument of a [`Launch`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Argument {
    /// Passed by value.
    Value(Vec<u8>),
    /// A buffer with these first contents.
    Buffer(Vec<u8>),
    /// A `local` pointer to this many bytes.
    Local(usize),
    /// A null pointer.
    Null,
}

/// A kernel with its sizes and arguments. Sizes have one entry for each dimension.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// The grid, in work-items.
    pub grid: Vec<u64>,
    /// The work-group, unless the runtime is to choose.
    pub workgroup: Option<Vec<u64>>,
    /// The first global ID, unless it is zero.
    pub offset: Option<Vec<u64>>,
    /// The arguments, in order.
    pub arguments: Vec<Argument>,
}

/// What a [`Launch`] left behind.
#[derive(Debug)]
pub struct Finished {
    /// The contents of each argument; empty for those that are not buffers.
    pub buffers: Vec<Vec<u8>>,
    /// From submitting the kernel to its end, without any copy.
    pub time: Time,
}

/// How long something took.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    /// By the clock.
    pub wall: Duration,
    /// Summed over the process's threads, which other load on the machine hardly changes.
    pub cpu: Duration,
}

impl Time {
    /// Times `work`.
    pub fn of(work: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<Self> {
        let (wall, cpu) = (Instant::now(), cpu_time::ProcessTime::now());
        work()?;
        Ok(Self {
            wall: wall.elapsed(),
            cpu: cpu.elapsed(),
        })
    }
}

/// A compiled program on some device.
pub trait Runner {
    /// Runs one of its kernels on fresh buffers.
    fn run(&self, launch: &Launch) -> anyhow::Result<Finished>;
}
