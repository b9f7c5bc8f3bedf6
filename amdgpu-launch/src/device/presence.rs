//! Whether a machine whose runtimes show no GPU has one all the same. The simulator stands in only
//! where it surely has none, and says so.

use std::sync::Once;

use amdgpu_object::internal::machine::Driver;

use crate::backend::library::Installation;

/// What to do about the GPU, if the machine has one or may have. Call it when no runtime shows one.
pub fn unusable_gpu() -> Option<&'static str> {
    Some(match (Driver::find(), Installation::find()) {
        (_, Installation::Broken) => {
            "ROCm is installed, and does not load. Install what it lacks, or set ROCM_PATH to \
             another installation."
        }
        (Driver::Kfd, Installation::Absent) => {
            "This machine has an AMD GPU, and no runtime for it. Install ROCm's HIP or HSA runtime, \
             or run `cargo amdgpu setup`, or set ROCM_PATH."
        }
        (Driver::Kfd, Installation::Loads) => {
            "This machine has an AMD GPU. Check that this user may open /dev/kfd (the `render` \
             group), and that this ROCm knows the GPU; ROCM_PATH chooses another."
        }
        (Driver::Wsl, _) | (Driver::WslOfOtherMake, Installation::Loads) => {
            "This is WSL2, with a GPU. Install AMD's ROCm for WSL, and before its release 7.13 set \
             HSA_ENABLE_DXG_DETECTION=1."
        }
        (Driver::Windows, Installation::Loads) => {
            "This machine has AMD's driver, whose HIP shows no GPU. Update the driver."
        }
        _ => return None,
    })
}

/// Whether a runtime is worth starting, which is slow, when the simulator would do.
pub(super) fn may_have_gpu() -> bool {
    Driver::find() != Driver::Absent || Installation::find() == Installation::Broken
}

/// Why the machine counts as having no GPU.
pub(super) fn why_none() -> &'static str {
    match Driver::find() {
        Driver::Windows => "this machine has no AMD driver with HIP",
        Driver::WslOfOtherMake => "Windows has no driver for an AMD GPU",
        _ => "this machine has no AMD GPU with a compute driver (there is no /dev/kfd)",
    }
}

/// Tells the user, once, that the simulator was chosen for them.
pub(super) fn announce_simulator() {
    static SAID: Once = Once::new();
    SAID.call_once(|| {
        if !is_test() {
            eprintln!(
                "amdgpu: kernels run on the simulator, on the CPU, because {}. Set \
                 AMDGPU_BACKEND=sim to choose that and silence this.",
                why_none()
            );
        }
    });
}

/// Cargo runs tests and benchmarks from its `deps` folder. A benchmark must be told most of all.
fn is_test() -> bool {
    let program = std::env::current_exe().unwrap_or_default();
    program
        .parent()
        .is_some_and(|folder| folder.ends_with("deps"))
        && !std::env::args_os().any(|argument| argument == "--bench")
}
