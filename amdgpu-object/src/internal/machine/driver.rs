//! Whether the system has a driver for an AMD GPU, which is quick to tell.

use std::path::Path;

use super::patterns::expand;

/// The way to a GPU that the system offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// Linux's compute driver, which has found an AMD GPU.
    Kfd,
    /// WSL2's, for a GPU that is or may be AMD's.
    Wsl,
    /// WSL2's, where Windows has only other makers' drivers.
    WslOfOtherMake,
    /// Windows itself, where HIP's library comes with the GPU's driver.
    Windows,
    /// None.
    Absent,
}

impl Driver {
    /// This machine's.
    pub fn find() -> Self {
        if cfg!(windows) {
            return Self::Windows;
        }
        if Path::new("/dev/kfd").exists() {
            return Self::Kfd;
        }
        if !Path::new("/dev/dxg").exists() {
            return Self::Absent;
        }
        // WSL2 shows Windows' drivers here, and a container in it may not.
        let store = Path::new("/usr/lib/wsl/drivers");
        let is_shown = store.read_dir().is_ok_and(|mut all| all.next().is_some());
        let has = |pattern| expand(store, pattern).iter().any(|path| path.exists());
        match !is_shown || has("u0*/B*/amd*") || has("u0*/amd*") {
            true => Self::Wsl,
            false => Self::WslOfOtherMake,
        }
    }
}
