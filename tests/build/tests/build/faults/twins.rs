//! Kernels whose code clang 21 and later put in a second function, for other kernels to call.

use amdgpu_build::Source;

use super::{Program, for_each_setting};
use crate::project::{Project, assert_mentions, every_clang};

#[test]
fn a_renamed_kernel_runs_or_is_refused() {
    let renamings = [
        "kernel void k(global uint *p) __asm__(\"real\");",
        "#pragma redefine_extname k real",
    ];
    for_each_setting(&["gfx1100"], |setting| {
        for renaming in renamings {
            let text = format!("{renaming}\nkernel void k(global uint *p) {{ p[0] = 42; }}");
            if setting.toolchain.version() <= 20 {
                let mut data = [0u32];
                let program = Program::new(setting, "k.cl", &text);
                program.run("real", [1; 2], &mut data).unwrap();
                assert_eq!(data, [42]);
            } else {
                let result = setting
                    .build(&Project::new())
                    .source(Source::string("k.cl", text))
                    .try_compile("kernels");
                assert_mentions(result.unwrap_err(), &["`real`", "k.cl", "clang 20"]);
            }
        }
        Vec::new()
    });
}

#[test]
fn a_kernel_calls_kernels_of_every_kind() {
    let text = "
        typedef struct { uint words[40]; } Large;
        inline kernel void inlined(global uint *p) { p[0] = 1; }
        __attribute__((weak)) kernel void replaceable(global uint *p) { p[1] = 2; }
        kernel void é(global uint *p) { p[2] = 3; }
        __attribute__((overloadable)) kernel void twice(global uint *p, int n) { p[3] = n; }
        __attribute__((overloadable)) kernel void twice(global uint *p, float n) { p[3] += n; }
        kernel void by_value(global uint *p, Large copy) { p[4] = ++copy.words[p[0]]; }
        kernel void recursive(global uint *p) { if (++p[6] < 7) recursive(p); }
        kernel void k(global uint *p) {
            Large large = { { 0, 4 } };
            inlined(p);
            replaceable(p);
            é(p);
            twice(p, 1);
            twice(p, 3.0f);
            by_value(p, large);
            p[5] = large.words[1];
            recursive(p);
        }";
    for_each_setting(&["gfx1100"], |setting| {
        // Earlier ones have no twins, and cannot compile all of these calls.
        if setting.toolchain.version() <= 20 {
            return Vec::new();
        }
        let mut data = [0u32, 0, 0, 0, 0, 0, 5];
        let result = Program::new(setting, "k.cl", text).run("k", [1; 2], &mut data);
        if result.is_ok() && data == [1, 2, 3, 4, 5, 4, 7] {
            return Vec::new();
        }
        vec![format!("{result:?} {data:?}")]
    });
}

#[test]
fn an_alias_of_a_kernel_is_refused_by_name() {
    let text = "
        uint one(void) { return 1; }
        uint also_one(void) __attribute__((alias(\"one\")));
        kernel void first(global uint *p) { p[0] = also_one(); }";
    let alias = "kernel void second(global uint *p) __attribute__((alias(\"first\")));";
    for toolchain in every_clang() {
        let project = Project::new();
        let compile = |text: String| {
            let mut build = project.build("gfx900");
            build.toolchain(toolchain.clone());
            build.source(Source::string("k.cl", text)).try_compile("k")
        };
        compile(text.to_owned()).unwrap();
        let error = compile(format!("{text}\n{alias}")).unwrap_err();
        assert_mentions(error, &["`second` in k.cl", "alias of the kernel `first`"]);
    }
}
