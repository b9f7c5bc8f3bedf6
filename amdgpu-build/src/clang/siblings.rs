//! Siblings are processors for which this LLVM generates the same code, as LLVM itself shows.
//!
//! Its inliner compares processors' features, and inlines both ways only if they have the same. It
//! overlooks a few that tune the code, so a kernel that feels those must also give the same object.

use std::collections::{BTreeSet, HashSet};

use amdgpu_object::{Processor, TRIPLE};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, elf};
use serde::{Deserialize, Serialize};

use super::batch::{self, Form, Run};
use super::diagnostics::JobResult;
use super::flags::{NO_PASSES, strings};
use super::session::Session;
use crate::cache::{Key, Product};
use crate::ir::{self, Module, isa_version};
use crate::sys::files::utf8;
use crate::sys::jobs::alike;

/// Its code depends on the rates of fused and of 64-bit arithmetic, on the kinds of memory access
/// that are allowed, and on the scheduling model.
const KERNEL: &str = "
    typedef struct __attribute__((packed)) { char c; long l; } Unaligned;
    kernel void k(global float *f, global double *d, global Unaligned *u, global short *s,
                  local int *l, int n) {
        int i = __builtin_amdgcn_workitem_id_x();
        Unaligned own[40];
        for (int j = 0; j < n; j++) own[j] = u[i + j];
        for (int j = 0; j < 64; j++) {
            f[j] = f[i + j] * f[n] + f[i] / f[j + 1] + __builtin_sqrtf(f[j + 2]);
            d[j] = d[i + j] * d[n] + (own[l[j]].l << n) * own[n].l;
            s[2 * j] = s[i] * s[n + j];
            if (j == n) break;
        }
    }";

/// The offset in an ELF header of the byte that names the processor.
const MACHINE: usize = 48;

/// What this toolchain makes of one processor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sibling {
    name: String,
    /// The number that it shares with its siblings alone.
    pub family: usize,
    /// The number by which the device libraries know it.
    pub isa_version: i32,
    machine: u8,
}

/// Those of some processors that may have a sibling among the others.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Siblings(Vec<Sibling>);

impl Siblings {
    /// The answer in the cache, or else a new one if that `is_worth_asking` for.
    pub fn among(
        session: &Session,
        processors: &BTreeSet<Processor>,
        is_worth_asking: bool,
    ) -> JobResult<Self> {
        let libraries = session.toolchain.device_libraries()?;
        let mut key = Key::new("siblings").with(session.toolchain.identity);
        for &processor in processors {
            key = key.with(processor.name());
            key = session.memo.with_files(key, [libraries.isa(processor)?])?;
        }
        if !is_worth_asking && session.memo.lookup(&key).is_none() {
            return Ok(Self::default());
        }
        let processors = Vec::from_iter(processors.iter().copied());
        let ask = || ask(session, &processors).map(|all| Product::of(&Self(all)));
        Ok(session.memo.cached(&key, None, ask)?.value()?)
    }

    pub fn get(&self, processor: Processor) -> Option<&Sibling> {
        self.0.iter().find(|each| each.name == processor.name())
    }
}

impl Sibling {
    /// A relocatable object of this processor's, as `other`'s.
    pub fn relabel(&self, object: &[u8], other: &Self) -> Option<Vec<u8>> {
        let [old, new] = [self, other].map(|each| format!("-{}", each.name));
        let header = elf::FileHeader64::<LE>::parse(object).ok()?;
        let sections = header.sections(LE, object).ok()?;
        let (_, note) = sections.section_by_name(LE, b".note")?;
        let start = usize::try_from(note.sh_offset(LE)).ok()?;
        // The metadata's keys are sorted, so the target comes after all that the kernels name.
        let mut windows = note.data(LE, object).ok()?.windows(old.len());
        let at = start + windows.rposition(|text| text == old.as_bytes())?;
        if old.len() != new.len() || object[MACHINE] != self.machine {
            return None;
        }
        let mut object = object.to_vec();
        object[at..at + new.len()].copy_from_slice(new.as_bytes());
        object[MACHINE] = other.machine;
        Some(object)
    }
}

fn ask(session: &Session, processors: &[Processor]) -> JobResult<Vec<Sibling>> {
    let mut candidates = Vec::new();
    for group in with_same_features(session, processors)? {
        let first = candidates.len();
        if group.len() > 1 {
            candidates.extend(group.into_iter().map(|processor| (processor, first)));
        }
    }
    let source = session.scratch_file("cl", KERNEL.as_bytes())?;
    let objects = session.pool.map(&candidates, |(processor, _)| {
        let mut args = strings(&["-target", TRIPLE, "-nogpulib", "-cl-no-stdinc", "-O3", "-c"]);
        args.push(format!("-mcpu={processor}"));
        JobResult::Ok(session.clang(&args, &[utf8(&source)?])?.bytes)
    });
    let objects = objects.into_iter().collect::<JobResult<Vec<_>>>()?;
    let versions = isa_versions(session, candidates.iter().map(|(processor, _)| *processor))?;

    let mut siblings: Vec<Sibling> = Vec::new();
    for (index, &(processor, first)) in candidates.iter().enumerate() {
        let (Some(isa_version), Some(&machine)) = (versions[index], objects[index].get(MACHINE))
        else {
            return Ok(Vec::new());
        };
        let mut sibling = Sibling {
            name: processor.name().to_owned(),
            family: index,
            isa_version,
            machine,
        };
        let gives_same = |other: &usize| {
            let relabelled = siblings[*other].relabel(&objects[*other], &sibling);
            relabelled.as_ref() == Some(&objects[index])
        };
        sibling.family = (first..index).find(gives_same).unwrap_or(index);
        siblings.push(sibling);
    }
    Ok(siblings)
}

/// Groups the processors by those whose functions LLVM will not inline into theirs. Each one's own
/// is inlined, so two are in a group only if each inlines the other's.
fn with_same_features(session: &Session, all: &[Processor]) -> JobResult<Vec<Vec<Processor>>> {
    let mut text = "declare void @work()\n".to_owned();
    let calls = all.iter().map(|each| format!("  call void @{each}()\n"));
    let calls: String = calls.collect();
    for processor in all {
        for (name, body) in [("", "  call void @work()\n"), ("in.", &calls)] {
            text += &format!(
                "define void @{name}{processor}() \"target-cpu\"=\"{processor}\" {{\n{body}  ret void\n}}\n"
            );
        }
    }
    let args = strings(&["-target", TRIPLE, "-nogpulib", "-O1", "-w"]);
    let run = Run::on_ir(session, args, Form::PlainIr, &text, "the processors")?;
    let text = ir::text(run.run(session)?.bytes);
    let module = Module::parse(&text);
    let groups = alike(0..all.len(), |index| {
        let caller = module.by_name.get(&*format!("in.{}", all[index]));
        let body = caller.and_then(|at| module.functions[*at].body);
        let called = body
            .unwrap_or_default()
            .split(['@', '('])
            .skip(1)
            .step_by(2);
        let called: HashSet<_> = called.collect();
        let left: Vec<_> = all
            .iter()
            .map(|each| called.contains(each.name()))
            .collect();
        let is_telling = called.contains("work") && !left[index];
        (left, (!is_telling).then_some(index))
    });
    let processors = |group: Vec<usize>| group.into_iter().map(|index| all[index]).collect();
    Ok(groups.into_iter().map(processors).collect())
}

fn isa_versions(
    session: &Session,
    processors: impl Iterator<Item = Processor>,
) -> JobResult<Vec<Option<i32>>> {
    let libraries = session.toolchain.device_libraries()?;
    let mut runs = Vec::new();
    for processor in processors {
        runs.push(printing(utf8(&libraries.isa(processor)?)?));
    }
    let version = |printed: JobResult<Product>| {
        Ok(isa_version::defined_in(&Module::parse(&ir::text(
            printed?.bytes,
        ))))
    };
    batch::run_all(session, &runs)
        .into_iter()
        .map(version)
        .collect()
}

/// The run that prints a file of bitcode as text.
pub(crate) fn printing(path: &str) -> Run {
    let mut args = strings(&["-target", TRIPLE, "-nogpulib", "-w", "-xir"]);
    args.extend(strings(&NO_PASSES));
    Run::on_file(args, Form::Ir, path)
}
