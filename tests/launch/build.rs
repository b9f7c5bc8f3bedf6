//! Compiles the kernels that the suite launches.

use amdgpu_build::{Build, CodeObjectVersion, OpenClVersion, Source};

fn main() {
    let source = |file: &str, bundle: &str| {
        let mut source = Source::file(format!("kernels/{file}"));
        source.bundle_name(bundle);
        source
    };
    Build::new()
        .targets(["gfx90c", "gfx1030", "gfx1100"])
        .opencl_version(OpenClVersion::V2_0)
        .source(source("kernels.cl", "kernels"))
        .source(source("echo.cl", "echo"))
        .source(source("shapes.cl", "shapes_v4"))
        .source(source("shapes.cl", "shapes_v5").code_object_version(CodeObjectVersion::V5))
        .source(source("shapes.cl", "shapes_unoptimised").opt_level(0))
        .source(source("recursive.hip", "recursive_v4"))
        .source(source("recursive.hip", "recursive_v5").code_object_version(CodeObjectVersion::V5))
        .source(source("managed.hip", "managed"))
        .source(source("printing.cl", "printing"))
        .source(source("lifecycle.cl", "lifecycle"))
        .source(source("shared.hip", "shared"))
        .source(source("reporting.hip", "reporting"))
        .source(source("cooperative.hip", "cooperative"))
        .source(source("cooperative.hip", "cooperative_unoptimised").opt_level(0))
        .source(source("enqueue.cl", "enqueue"))
        .source(source("enqueue.cl", "enqueue_unoptimised").opt_level(0))
        .source(source("constants.cl", "constants"))
        .source(source("constants.hip", "hip_constants"))
        .source(source("variables.hip", "variables"))
        .source(source("opaque.s", "opaque"))
        .source(source("tuned.cl", "tuned"))
        .source(source("tuned.cl", "retyped").define("RETYPED", None))
        .source(source("tuned.cl", "overwriting").define("OVERWRITING", None))
        .compile_each();
    // Only tests load this one, so that its targets have no say in the choice of a device.
    Build::new()
        .targets([
            "gfx90c",
            "gfx90a:xnack+",
            "gfx1100",
            "gfx11-generic",
            "gfx1201",
        ])
        .code_object_version(CodeObjectVersion::V6)
        .file("kernels/tuned.cl")
        .compile("generic");
    Build::new()
        .targets(["gfx942", "gfx1100", "gfx1201"])
        .file("kernels/limits.cl")
        .compile("limits");
    Build::new()
        .targets(["gfx90a", "gfx1100"])
        // HIP's occupancy takes every group to stay on one compute unit.
        .flag("-mcumode")
        .file("kernels/occupancy.cl")
        .compile("occupancy");
}
