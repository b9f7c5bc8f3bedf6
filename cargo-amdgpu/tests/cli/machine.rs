//! `setup` and `doctor`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::Value;
use test_support::rocm::{Machine, Rocm, Runtime, variable};
use test_support::{fails, succeeds, write_file};

use crate::{Folder, json};

/// `setup` for a new user, on whose `PATH` are only stand-ins for the named programs.
fn setup(folder: &Folder, args: &str, programs: &[(&str, &str)]) -> Command {
    _ = fs::remove_dir_all(folder.path("bin"));
    fs::create_dir(folder.path("bin")).unwrap();
    for (name, stand_in) in programs {
        symlink(stand_in, folder.path("bin").join(name)).unwrap();
    }
    let mut command = folder.command(args);
    command
        .env_clear()
        .env("PATH", folder.path("bin"))
        .env("HOME", folder.path("home"));
    command
}

#[test]
fn setup_does_nothing_when_the_toolchain_is_good() {
    let printed = Folder::new().run("setup");
    assert!(
        printed.trim_start().starts_with("Ready clang") && printed.lines().count() == 1,
        "{printed}"
    );
}

#[test]
fn setup_prefers_conda_forge_to_the_distribution() {
    let folder = Folder::new();
    // Debian's libraries are found, but know no gfx11.
    let printed = succeeds(&mut setup(
        &folder,
        "setup --dry-run",
        &[("mamba", "/bin/true"), ("apt-get", "/bin/true")],
    ));
    let prefix = folder.path("home/.local/share/amdgpu-build/toolchain");
    let expected = format!(
        "mamba create --yes --prefix {} --override-channels --channel conda-forge clang=21",
        prefix.display()
    );
    assert!(
        printed.contains(&expected) && !printed.contains("apt-get") && !prefix.exists(),
        "{printed}"
    );

    let apt = [("apt-get", "/bin/true"), ("apt-cache", "/bin/true")];
    assert!(succeeds(&mut setup(&folder, "setup", &apt)).contains("cannot build for newer GPUs"));
    assert!(
        succeeds(&mut setup(&folder, "setup --force --dry-run", &apt))
            .contains("clang-23 lld-23 llvm-23 rocm-device-libs")
    );
    assert!(fails(&mut setup(&folder, "setup --force", &[])).contains("Install micromamba"));
    assert!(
        fails(setup(&folder, "setup", &apt).env("AMDGPU_CLANG", "/missing"))
            .contains("AMDGPU_CLANG chose it")
    );
}

/// Runs `command` on a machine with a GPU, on which no ROCm is installed but that in the folder.
fn with_gpu<'a>(folder: &Folder, command: &'a mut Command) -> &'a mut Command {
    let machine = Machine::new(Runtime::Hip(Rocm::V6_3), "gfx1103")
        .env(variable::ROOT, folder.path(""))
        .env(variable::LIBRARIES, folder.path("none"));
    machine.apply(command)
}

#[test]
fn setup_installs_a_runtime_for_a_gpu_that_has_none() {
    let folder = Folder::new();
    let run = || {
        let mut command = setup(&folder, "setup --dry-run", &[("micromamba", "/bin/true")]);
        succeeds(with_gpu(&folder, &mut command))
    };
    let printed = run();
    let wanted = "amdgpu-build/runtime --override-channels --channel conda-forge hip-runtime-amd";
    assert!(printed.contains(wanted), "{printed}");

    // This is the package that it would install.
    let installed = folder.path("home/.local/share/amdgpu-build/runtime");
    fs::create_dir_all(&installed).unwrap();
    symlink(Rocm::V6_3.libraries().unwrap(), installed.join("lib")).unwrap();
    assert!(!run().contains(wanted));
}

#[test]
fn native_targets_on_wsl_come_from_rocms_listing() {
    let folder = Folder::new();
    write_file(folder.path("dev/dxg"), "");
    let script = "#!/bin/sh\n[ \"$HSA_ENABLE_DXG_DETECTION\" ] && cat <<END\n\
        Agent 1\n  Name:      AMD Ryzen 7\nAgent 2\n  Name:      gfx1151   \n  Marketing Name: Radeon\n\
        Name:  amdgcn-amd-amdhsa--gfx1151\n  Name:  amdgcn-amd-amdhsa--gfx11-generic\nEND\n";
    let tool = write_file(folder.path("sdk/bin/rocminfo"), script);
    fs::set_permissions(tool, fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = folder.command("build tables.cl -t native -o out.hipfb");
    succeeds(with_gpu(&folder, &mut command).env("HIP_PATH", folder.path("sdk")));
    assert!(
        folder
            .run("inspect out.hipfb")
            .contains("Targets: gfx1151 (v4)\n")
    );
}

#[test]
fn a_failed_installation_keeps_the_old_one() {
    let folder = Folder::new();
    let old = "home/.local/share/amdgpu-build/toolchain";
    folder.copy_from(&folder.path(""), old);
    // `ls` answers `--version`, and fails on the rest.
    assert!(
        fails(&mut setup(
            &folder,
            "setup --force",
            &[("micromamba", "/bin/ls")]
        ))
        .contains("nothing was installed")
    );
    assert!(folder.path(old).join("tables.cl").is_file());
}

fn findings(report: &Value, section: &str) -> Vec<String> {
    let all = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["section"] == section);
    all.map(|finding| {
        ["verdict", "subject", "detail"]
            .map(|key| finding[key].as_str().unwrap())
            .join(" | ")
    })
    .collect()
}

#[test]
fn doctor_says_what_is_missing() {
    let folder = Folder::new();
    assert_eq!(json(&mut folder.command("doctor"))["ok"], true);
    let printed = fails(
        folder
            .command("doctor")
            .env("AMDGPU_DEVICE_LIBS", folder.path("")),
    );
    assert!(
        printed.contains("problem device libraries: no ROCm device libraries"),
        "{printed}"
    );
}

#[test]
fn doctor_says_which_object_each_gpu_gets_or_why_none() {
    let folder = Folder::new();
    folder.run("build tables.cl -t gfx90c,gfx90a:xnack+,gfx11-generic --code-object-version 6 -o new.hipfb");
    folder.run("build tables.cl -t gfx90c -o old.hipfb");
    let examine = |rocm: Rocm, gpus, args| {
        let mut command = folder.command(args);
        rocm.apply(gpus, &mut command).unwrap();
        json(&mut command)
    };

    let report = examine(Rocm::V6_3, "gfx90c,gfx1100", "doctor old.hipfb");
    let gpus = findings(&report, "GPUs");
    assert!(
        gpus.len() == 4
            && gpus
                .iter()
                .all(|gpu| gpu.ends_with("gave the right result")),
        "{gpus:#?}"
    );
    let objects = findings(&report, "Objects");
    assert!(
        objects[1].starts_with("ok") && objects[1].contains("gets the gfx90c object"),
        "{objects:#?}"
    );
    assert!(
        objects[2].starts_with("problem")
            && objects[2].contains(r#".targets(["gfx90c", "gfx1100"])"#),
        "{objects:#?}"
    );

    let report = examine(
        Rocm::V5_2,
        "gfx90c",
        "doctor new.hipfb -t gfx1150 -t gfx90a:sramecc+:xnack-",
    );
    let objects = findings(&report, "Objects");
    assert!(
        objects[1].starts_with("problem") && objects[1].contains("code object v6"),
        "{objects:#?}"
    );
    assert!(
        objects[3].contains("gfx1150 | gets the gfx11-generic object"),
        "{objects:#?}"
    );
    assert!(
        objects[4].starts_with("problem") && objects[4].contains("setting of xnack"),
        "{objects:#?}"
    );
}
