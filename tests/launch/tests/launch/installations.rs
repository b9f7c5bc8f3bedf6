//! Finding ROCm wherever it is installed, and what is said when a GPU cannot be used.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use amdgpu_launch::ErrorKind::{InvalidObject, NoMatchingObject};
use launch_tests::kernels::nothing;
use launch_tests::refused;
use tempfile::TempDir;
use test_support::rocm::{Machine, Rocm, variable};
use test_support::{Consumer, fails, succeeds, write_file};

use crate::{HIP, HSA, on_each};

const ROCR: &str = "libhsa-runtime64.so.1";

/// A machine's files, on which nothing is installed at first.
struct Root(TempDir);

impl Root {
    fn new() -> Self {
        Self(TempDir::with_prefix("róot of ").unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Puts ROCm 6.3's libraries in `folder`, and calls its HIP release `major`. No release 7 can be
    /// installed here, and it has the interface of 6.3.
    fn install(&self, folder: &str, major: u32, rocr_version: &str) -> &Self {
        let folder = self.path(folder);
        link_libraries(&folder);
        let hip = |major: u32| folder.join(format!("libamdhip64.so.{major}"));
        fs::rename(hip(6), hip(major)).unwrap();
        if !rocr_version.is_empty() {
            let versioned = format!("{ROCR}.{rocr_version}");
            fs::rename(folder.join(ROCR), folder.join(&versioned)).unwrap();
            symlink(versioned, folder.join(ROCR)).unwrap();
        }
        self
    }

    /// `program` on this machine, which has a GPU.
    fn run(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("XDG_DATA_HOME", self.path("data"));
        let machine = Machine::new(HIP, "gfx1100")
            .env("AMDGPU_BACKEND", "")
            .env(variable::ROOT, self.0.path())
            .env(variable::LIBRARIES, self.path("usr/lib"));
        machine.apply(&mut command);
        command
    }
}

fn link_libraries(folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    let real = Rocm::V6_3.libraries().unwrap();
    for entry in real.read_dir().unwrap().map(Result::unwrap) {
        symlink(entry.path(), folder.join(entry.file_name())).unwrap();
    }
}

/// A program that opens the default device twice, uses it, and prints its runtime.
fn consumer(name: &str, features: &str) -> Consumer {
    let tables = format!(
        "[dependencies]\namdgpu-launch = {{ path = \"$CHECKOUT/amdgpu-launch\", features = [{features}] }}"
    );
    let consumer = Consumer::with_dependencies(name, &tables);
    let main = r#"fn main() -> amdgpu_launch::Result<()> {
        amdgpu_launch::Device::list()?;
        let gpu = amdgpu_launch::Device::open()?;
        assert_eq!(gpu.upload(&[7u32])?.to_vec()?, [7]);
        Ok(println!("{} {}", gpu.properties().backend, gpu.properties().runtime))
    }
    #[test] fn opens() { main().unwrap() }"#;
    consumer.file("src/main.rs", main);
    consumer
}

#[track_caller]
fn assert_says(output: &str, words: &[&str]) {
    assert!(words.iter().all(|word| output.contains(word)), "{output}");
}

#[test]
fn each_layout_is_found_and_the_newest_that_loads_wins() {
    let consumer = consumer("finds-rocm", "");
    let program = consumer.build();
    let root = Root::new();
    let variables = [
        ("CONDA_PREFIX", root.path("conda")),
        ("VIRTUAL_ENV", root.path("venv")),
        ("HIP_PATH", root.path("sdk")),
    ];
    let run = || {
        let mut command = root.run(&program);
        command.envs(variables.clone());
        command
    };
    let tried = [
        "libamdhip64.so.7",
        "the loader's path",
        "/opt/rocm/lib",
        "conda/lib",
    ];
    let output = fails(&mut run());
    assert_says(&output, &tried);
    assert_says(
        &output,
        &["no runtime for it", "cargo amdgpu setup", "`sim` feature"],
    );

    // Each is installed beside all before it, and takes their place.
    let wheel = "venv/lib/python3.12/site-packages/_rocm_sdk_core/lib";
    for (folder, major, rocr) in [
        ("data/amdgpu-build/runtime/lib", 6, "14.9"),
        ("usr/lib", 5, "5.0"),
        ("opt/rocm-6.2.4/lib", 6, "13.0"),
        ("conda/lib", 6, "14.1"),
        ("sdk/lib", 6, "15.0"),
        ("opt/rocm/lib", 7, "18.0"),
        ("opt/rocm/core-7.9/lib", 7, "19.0"),
        ("opt/rocm/core-7.14/lib", 7, "21.0"),
        (wheel, 7, ""),
    ] {
        root.install(folder, major, rocr);
        // A library on the loader's path goes by its bare name.
        let folder = if folder == "usr/lib" {
            " ".into()
        } else {
            format!("{folder}/")
        };
        assert_says(
            &succeeds(&mut run()),
            &[&format!("{folder}libamdhip64.so.{major}")],
        );
        let output = succeeds(run().env("AMDGPU_BACKEND", "hsa"));
        assert_says(&output, &[&format!("{folder}{ROCR}")]);
    }

    let broken = root.path(wheel).join("libamdhip64.so.7");
    fs::remove_file(&broken).unwrap();
    write_file(broken, "not a library");
    assert_says(&succeeds(&mut run()), &["core-7.14/lib/libamdhip64.so.7"]);
    for (variable, value) in [("ROCM_PATH", "conda"), ("LD_LIBRARY_PATH", "conda/lib")] {
        let output = succeeds(run().env(variable, root.path(value)));
        assert_says(&output, &["conda/lib/libamdhip64.so.6"]);
    }
    assert_says(
        &fails(run().env("AMDGPU_BACKEND", "sim")),
        &["`sim` feature"],
    );
}

#[test]
fn the_simulator_stands_in_only_for_no_gpu_and_says_so() {
    let consumer = consumer("may-simulate", "\"sim\"");
    let program = consumer.build();
    let refuses = |command: &mut Command, words: &[&str]| {
        let output = fails(command);
        assert_says(&output, words);
        assert_says(&output, &["set AMDGPU_BACKEND=sim"]);
    };
    let simulates = |command: &mut Command, reason: &str| {
        let output = succeeds(command);
        assert!(
            output.starts_with("sim ") && output.matches(reason).count() == 1,
            "{output}"
        );
    };
    let no_gpu = |root: &Root| {
        let mut command = root.run(&program);
        command.env(variable::TARGETS, "");
        command
    };

    let root = Root::new();
    simulates(&mut no_gpu(&root), "there is no /dev/kfd");
    assert!(!succeeds(no_gpu(&root).env("AMDGPU_BACKEND", "sim")).contains("amdgpu:"));
    let tested = succeeds(
        consumer
            .cargo("test -- --nocapture")
            .env_remove("AMDGPU_BACKEND"),
    );
    assert!(
        tested.contains("1 passed") && !tested.contains("amdgpu:"),
        "{tested}"
    );
    refuses(&mut root.run(&program), &["no runtime for it"]);

    // This copy of the real library needs one that no machine has.
    let alone = root.path(&format!("opt/rocm/lib/{ROCR}"));
    let real = fs::read(Rocm::V6_3.libraries().unwrap().join(ROCR)).unwrap();
    write_file(alone.clone(), renamed(real, "libdrm.so.2", "libdrX.so.2"));
    for mut command in [no_gpu(&root), root.run(&program)] {
        refuses(
            &mut command,
            &["ROCm is installed", "does not load: libdrX.so.2"],
        );
    }
    fs::remove_file(alone).unwrap();

    write_file(root.path("dev/dxg"), "");
    refuses(&mut no_gpu(&root), &["This is WSL2"]);
    let store = root.path("usr/lib/wsl/drivers");
    write_file(store.join("nv_dispi.inf_amd64_1/libcuda.so"), "");
    simulates(&mut no_gpu(&root), "Windows has no driver for an AMD GPU");
    write_file(store.join("u0401234.inf_amd64_2/B401111/amdxc64.so"), "");
    refuses(&mut no_gpu(&root), &["This is WSL2"]);
    root.install("opt/rocm/lib", 6, "");
    let hidden = [("ROCR_VISIBLE_DEVICES", "7")];
    refuses(
        root.run(&program).envs(hidden),
        &["HSA_ENABLE_DXG_DETECTION=1"],
    );
    assert_says(&succeeds(&mut root.run(&program)), &["hip /opt/rocm/lib"]);
}

/// `bytes` with one name in place of another that is as long.
fn renamed(mut bytes: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let places = Vec::from_iter(memchr::memmem::find_iter(&bytes, old));
    assert!(!places.is_empty(), "there is no {old}");
    for at in places {
        bytes[at..at + new.len()].copy_from_slice(new.as_bytes());
    }
    bytes
}

/// ROCr is given another name for gfx1152, so that it reports a GPU that our table lacks.
#[test]
fn a_gpu_that_is_newer_than_the_table_copies_and_is_offered_a_generic_object() {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rocm-of-tomorrow");
    let library = root.join("lib").join(ROCR);
    if test_support::rocm::driver().is_none() {
        _ = fs::remove_dir_all(&root);
        link_libraries(&root.join("lib"));
        let real = fs::read(&library).unwrap();
        fs::remove_file(&library).unwrap();
        write_file(library, renamed(real, "gfx1152", "gfx1159"));
    }
    on_each(
        [Machine::new(HSA, "gfx1152").env("ROCM_PATH", &root)],
        |gpu| {
            assert_eq!(gpu.target().to_string(), "gfx1159");
            refused(
                nothing(gpu.grid(1)),
                NoMatchingObject,
                &["newer than this release", "gfx11-generic"],
            );
            // The object is chosen, and this release of ROCr loads no generic one.
            let generic = include_bytes!(concat!(env!("OUT_DIR"), "/generic.hipfb"));
            refused(
                gpu.load(generic),
                InvalidObject,
                &["the gfx11-generic object", "ROCm 6.4"],
            );

            let mut y = gpu.zeros::<u32>(4)?;
            let graph = gpu.capture(|stream| {
                stream.fill(y.slice_mut(1..), 9)?;
                stream.copy(y.slice_mut(2..), &[1, 2])
            })?;
            assert_eq!(y.to_vec()?, [0; 4]);
            graph.launch(gpu)?;
            assert_eq!(y.to_vec()?, [0, 9, 1, 2]);
            Ok(())
        },
    );
}
