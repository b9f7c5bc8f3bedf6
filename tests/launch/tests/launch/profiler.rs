//! Named ranges, with a stand-in for each profiler's library and with none.

use std::ffi::{CStr, c_char};
use std::path::Path;
use std::process::Command;
use std::{env, fmt, mem, thread};

use amdgpu_launch::ProfilerRange;
use libloading::Library;
use test_support::rocm::{self, Machine, Runtime};
use test_support::succeeds;

#[test]
fn ranges_reach_the_library_that_a_profiler_preloads() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let machines = ["librocprofiler-sdk-roctx.so.1", "libroctx64.so.4"].map(|name| {
        // A profiler preloads a link to the library, whose name has no version.
        let library = folder.join(format!("link-to-{name}"));
        if env::var_os("LD_PRELOAD").is_none() {
            let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/launch/profiler/roctx.c");
            let soname = format!("-Wl,-soname,{name}");
            let arguments = ["-shared", "-fPIC", "-fno-builtin", source, &soname, "-o"];
            succeeds(Command::new("cc").args(arguments).arg(&library));
        }
        Machine::new(Runtime::Sim, "gfx90c").env("LD_PRELOAD", library)
    });
    rocm::on_each(machines, |_| {
        let outer = ProfilerRange::start("outer");
        mem::forget(ProfilerRange::start("forgotten"));
        let inner = ProfilerRange::start(format_args!("layer {}\0rest", 7));
        drop(outer);
        thread::spawn(|| drop(inner)).join().unwrap();

        // SAFETY: it is loaded already, and `calls` gives a static string.
        let calls = unsafe {
            let library = Library::new(env::var_os("LD_PRELOAD").unwrap()).unwrap();
            let calls = library.get::<extern "C" fn() -> *const c_char>("calls");
            CStr::from_ptr(calls.unwrap()())
        };
        assert_eq!(calls, c"+outer +forgotten +layer 7 -1 -3 ");
    });
}

#[test]
fn with_no_profiler_a_name_is_not_formatted() {
    struct Unwanted;
    impl fmt::Display for Unwanted {
        fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
            panic!("the name was formatted")
        }
    }
    drop(ProfilerRange::start(Unwanted));
}
