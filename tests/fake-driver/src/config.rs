//! The machine that the environment asks for.

use std::env;
use std::sync::LazyLock;
use std::time::Duration;

use amdgpu_object::TargetId;
use test_support::rocm::{Driver, variable};

use crate::fatal;

/// One fake GPU.
pub struct Gpu {
    /// Its place in [`GPUS`].
    pub index: usize,
    pub target: TargetId,
    pub vram: u64,
}

impl Gpu {
    /// KFD's name for it. Real ones are hashes, so code that takes it for an index must fail.
    pub fn id(&self) -> u32 {
        0xa3d0 + self.index as u32
    }

    /// Its node in the topology, after those of the CPUs.
    pub fn node(&self) -> usize {
        *CPU_NODES + self.index
    }

    /// The CPU node that it is attached to.
    pub fn cpu_node(&self) -> usize {
        self.index % *CPU_NODES
    }

    pub fn render_minor(&self) -> u32 {
        128 + self.index as u32
    }
}

pub static CPU_NODES: LazyLock<usize> =
    LazyLock::new(|| number(variable::CPU_NODES).unwrap_or(1).max(1) as usize);

/// How the host reaches device memory, if it does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LargeBar {
    Pcie,
    Xgmi,
}

pub static LARGE_BAR: LazyLock<Option<LargeBar>> = LazyLock::new(|| {
    Some(match env::var(variable::LARGE_BAR).ok()?.as_str() {
        "pcie" => LargeBar::Pcie,
        "xgmi" => LargeBar::Xgmi,
        other => fatal(format_args!(
            "{} must be pcie or xgmi, not {other:?}",
            variable::LARGE_BAR
        )),
    })
});

pub static GPUS: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
    let targets = env::var(variable::TARGETS)
        .unwrap_or_else(|error| fatal(format_args!("{}: {error}", variable::TARGETS)));
    let vram = number(variable::VRAM_BYTES).unwrap_or(16 << 30);
    let gpu = |(index, target): (usize, &str)| Gpu {
        index,
        target: target.parse().unwrap_or_else(|error| fatal(error)),
        vram,
    };
    TargetId::split_list(&targets)
        .enumerate()
        .map(gpu)
        .collect()
});

pub static CONTROLS: LazyLock<Driver> = LazyLock::new(|| {
    let controls = Driver::default();
    let delay = number(variable::DELAY_US).unwrap_or(0);
    controls.set_delay(Duration::from_micros(delay));
    controls.set_skip_kernels(number(variable::SKIP_KERNELS).unwrap_or(0) != 0);
    controls
});

/// The other end of `test_support::rocm::driver`.
#[unsafe(no_mangle)]
extern "C" fn fake_driver_controls() -> &'static Driver {
    &CONTROLS
}

pub fn gpu_with_id(id: u32) -> Result<&'static Gpu, crate::Errno> {
    GPUS.iter().find(|gpu| gpu.id() == id).ok_or(libc::EINVAL)
}

fn number(name: &str) -> Option<u64> {
    let text = env::var_os(name)?;
    let number = text.to_str().and_then(|text| text.trim().parse().ok());
    Some(number.unwrap_or_else(|| fatal(format_args!("{name} must be a number, not {text:?}"))))
}
