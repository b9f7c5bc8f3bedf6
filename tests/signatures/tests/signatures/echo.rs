use std::collections::BTreeSet;

use signature_tests::echo::{cases, source};
use test_support::Consumer;
use test_support::rocm::{self, Machine, Runtime};

#[allow(
    dead_code,
    unused_imports,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]
mod generated_cases {
    amdgpu_launch::kernel!(mod generated);
    include!(concat!(env!("OUT_DIR"), "/echo.rs"));

    pub fn run(gpu: &amdgpu_launch::Device, count: usize) {
        RUNS.iter().take(count).for_each(|run| run(gpu));
    }
}

#[test]
fn every_field_comes_back_unchanged() {
    rocm::on_each(Machine::all(), |machine| {
        let count = if machine.runtime == Runtime::Sim {
            usize::MAX
        } else {
            8
        };
        generated_cases::run(&amdgpu_launch::Device::open().unwrap(), count);
    });
}

#[test]
fn changing_one_type_or_the_order_of_fields_fails_to_compile() {
    let (mut main, mut wrong) = (
        "#![allow(unused)] fn main() {}\n".to_owned(),
        BTreeSet::new(),
    );
    let mut line = 1;
    for case in cases() {
        for (index, variant) in [case.clone()].into_iter().chain(case.mutants()).enumerate() {
            line += 1;
            main += &format!("mod line{line} {{ {} }}\n", variant.declarations());
            if index > 0 {
                wrong.insert(line);
            }
        }
    }
    let consumer = Consumer::new("mutants");
    consumer.file("echo.cl", source()).file("src/main.rs", main);
    consumer.build_script(r#"Build::new().targets(["gfx90c"]).file("echo.cl").compile("echo");"#);
    let found = consumer.diagnostics("check");
    let other = found
        .iter()
        .find(|error| !error.rendered.contains("wrong type for parameter"));
    assert!(other.is_none(), "{}", other.unwrap().rendered);
    assert_eq!(
        found
            .iter()
            .map(|error| error.line)
            .collect::<BTreeSet<_>>(),
        wrong
    );
    assert!(wrong.len() > 300);
}
