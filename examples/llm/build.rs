use amdgpu_build::{Build, Source};

const TYPES: [&str; 3] = ["float", "__half", "__nv_bfloat16"];

fn main() {
    let mut source = Source::file("kernels/llama.cu");
    for ty in TYPES {
        let kernels = ["embed", "rms_norm", "rope", "append", "swiglu", "add"];
        source.instances(kernels.map(|kernel| format!("{kernel}<{ty}>")));
        source.instances([64, 128].map(|head_size| format!("attend<{ty}, {head_size}>")));
        for out in TYPES {
            source.instances(["convert", "matvec"].map(|kernel| format!("{kernel}<{ty}, {out}>")));
        }
    }
    Build::new()
        .targets(["gfx90c", "gfx942", "gfx1100", "gfx1201"])
        .source(source)
        .compile("kernels");
}
