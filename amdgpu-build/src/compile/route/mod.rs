//! The rest of the route: link, optimise, correct, and generate code.
//!
//! Each stage is applied to a batch of units, whose runs of clang share a process where their
//! arguments are the same. A stage that has nothing to do for a unit passes it on as it is, and
//! one run does several stages where nothing of ours must come between them.

mod back_end;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::units::Unit;
use super::{front_end, parse};
use crate::cache::{Inputs, Product};
use crate::clang::batch::{self, Form, Run, link_libraries, link_modules};
use crate::clang::diagnostics::{Failure, JobResult};
use crate::clang::flags::{self, NO_PASSES, strings};
use crate::clang::session::Session;
use crate::clang::wide_chars;
use crate::error::{Result, bail};
use crate::ir::correct::rows;
use crate::ir::kernels::{self, Writes};
use crate::ir::{
    self, Function, Module, inline, patches, printed_strings, reporting, unused, use_lists,
};
use crate::sys::temporary::Temporary;

/// Makes the optimiser print the module as it is when `printf` is lowered.
const PRINT_UNLOWERED: [&str; 2] = ["-mllvm", "-print-before=amdgpu-printf-runtime-binding"];
/// Makes the optimiser hide all but the kernels, which drops their twins with no patch.
const ONLY_KERNELS: [&str; 2] = ["-mllvm", "-amdgpu-internalize-symbols"];
/// Makes the optimiser keep the body of each `inline` function that it has not inlined everywhere.
const KEEP_INLINES: [&str; 2] = ["-mllvm", "-avail-extern-to-local"];
/// The first clang that links libraries into an input of IR.
const LINKS_INTO_IR: u32 = 18;

/// A unit's code, on its way along the route.
pub(super) enum Code {
    /// The unit's one file, whose front end the next run will do as well.
    Source,
    /// The IR of each file.
    Files(Vec<String>),
    Module(String),
    Object(Vec<u8>),
}

/// What the route makes of a unit.
pub(super) struct Compiled {
    pub object: Product,
    pub writes: Writes,
    /// The files that inline assembly names after the user's steps.
    pub named_by_steps: Vec<Arc<Inputs>>,
}

/// One unit on the route.
pub(super) struct Work<'a> {
    unit: &'a Unit<'a>,
    code: Code,
    /// The code as the linker reads it, just before it is linked.
    bitcode: Vec<Temporary>,
    libraries: Vec<PathBuf>,
    has_libraries: bool,
    /// Whether its code has turned out to have [early spills](ir::correct::early_spills).
    spills_early: bool,
    writes: Writes,
    warnings: String,
}

/// Whether the unit can start at [`Code::Source`], since nothing must see its front end's IR.
pub(super) fn starts_at_source(unit: &Unit<'_>) -> bool {
    unit.is_one_source() && !unit.files[0].scan.is_patched && !unit.lead().is_parsed_once()
}

/// Whether the unit is worth [trying in one run](Work::whole).
pub(super) fn is_simple(unit: &Unit<'_>) -> bool {
    starts_at_source(unit)
        && unit.files[0].scan.is_simple
        && unit.lead().flags.language.is_opencl()
        && unit.printer().is_none()
}

/// Takes each unit to its object.
pub(super) fn run(session: &Session, works: Vec<JobResult<Work<'_>>>) -> Vec<JobResult<Compiled>> {
    let mut batch = Batch { session, works };
    batch.each(Work::prepare_files);
    batch.runs(Work::files_to_bitcode, Work::take_bitcode);
    batch.each(Work::link_files);
    batch.each(Work::lower_reporting);
    batch.runs(Work::find_printed_strings, Work::end_printed_strings);
    batch.runs(Work::lower_printf, Work::take_lowered);
    batch.runs(Work::module_to_bitcode, Work::take_bitcode);
    batch.each(Work::link_libraries_early);
    batch.runs(Work::whole, Work::take_whole);
    batch.runs(Work::optimise, Work::take_module);
    batch.each(Work::correct);
    batch.runs(Work::generate, Work::take_object);
    let finish = |work: JobResult<Work<'_>>| work?.finish(session);
    batch.works.into_iter().map(finish).collect()
}

struct Batch<'a, 'w> {
    session: &'a Session,
    works: Vec<JobResult<Work<'w>>>,
}

impl<'w> Batch<'_, 'w> {
    fn each(&mut self, stage: impl Fn(&mut Work<'w>, &Session) -> JobResult<()>) {
        for slot in &mut self.works {
            if let Ok(work) = slot
                && let Err(failure) = stage(work, self.session)
            {
                *slot = Err(failure);
            }
        }
    }

    /// Does the runs that `plan` gives for each unit, and lets `take` have each one's result.
    fn runs<Runs: IntoIterator<Item = Run>>(
        &mut self,
        plan: impl Fn(&Work<'w>, &Session) -> JobResult<Runs>,
        take: impl Fn(&mut Work<'w>, &Session, JobResult<Product>) -> JobResult<()>,
    ) {
        let mut runs = Vec::new();
        let mut owners = Vec::new();
        for (index, slot) in self.works.iter_mut().enumerate() {
            match slot.as_ref().map(|work| plan(work, self.session)) {
                Ok(Ok(own)) => runs.extend(own),
                Ok(Err(failure)) => *slot = Err(failure),
                Err(_) => {}
            }
            owners.resize(runs.len(), index);
        }
        for (index, result) in owners.into_iter().zip(batch::run_all(self.session, &runs)) {
            if let Ok(work) = &mut self.works[index]
                && let Err(failure) = take(work, self.session, result)
            {
                self.works[index] = Err(failure);
            }
        }
    }
}

impl<'a> Work<'a> {
    /// `warnings` are those of the stages so far.
    pub fn new(unit: &'a Unit<'a>, code: Code, libraries: Vec<PathBuf>, warnings: String) -> Self {
        Self {
            unit,
            code,
            bitcode: Vec::new(),
            libraries,
            has_libraries: false,
            spills_early: false,
            writes: unit.files[0].scan.writes.clone(),
            warnings,
        }
    }

    /// A run on the code as it now is, with `more` arguments. `None` once it is an object.
    fn run(&self, session: &Session, form: Form, more: &[String]) -> JobResult<Option<Run>> {
        let lead = self.unit.lead();
        let run = match &self.code {
            Code::Source => {
                let args = self.source_arguments(session, more);
                Run::on_file(args, form, &lead.path).expecting(&self.unit.files[0].scan.warnings)
            }
            Code::Module(text) => self.run_on(session, text, form, more)?,
            Code::Files(_) | Code::Object(_) => return Ok(None),
        };
        Ok(Some(run.alone_if(self.unit.runs_alone())))
    }

    /// The arguments that optimise the unit's one source as its patched IR would be.
    fn source_arguments(&self, session: &Session, more: &[String]) -> Vec<String> {
        let scan = &self.unit.files[0].scan;
        let mut args = [&self.unit.lead().arguments(&[]), more].concat();
        if scan.has_twins {
            args.extend(strings(&ONLY_KERNELS));
        }
        args.extend(self.optimiser_flags(session));
        args
    }

    /// The arguments that the unit's code needs of the optimiser.
    fn optimiser_flags(&self, session: &Session) -> Vec<String> {
        let mut flags = self.inline_flags(session);
        if self
            .unit
            .files
            .iter()
            .any(|file| file.scan.has_partial_rows)
        {
            flags.extend(strings(&rows::OPTIMISER_FLAGS));
        }
        flags
    }

    /// The arguments that keep the bodies of `inline` functions, where no patch must.
    fn inline_flags(&self, session: &Session) -> Vec<String> {
        match self.unit.files[..] {
            [file]
                if file.scan.has_inlines
                    && session.toolchain.version() >= inline::KEPT_BY_OPTION =>
            {
                strings(&KEEP_INLINES)
            }
            _ => Vec::new(),
        }
    }

    fn run_on(&self, session: &Session, text: &str, form: Form, more: &[String]) -> Result<Run> {
        let mut args = [&self.unit.back_end(), more].concat();
        args.extend(self.optimiser_flags(session));
        if self.unit.has_steps() && session.toolchain.version() >= 17 {
            args.push("-fverify-intermediate-code".into());
        }
        Run::on_ir(
            session,
            args,
            form,
            &use_lists::local(text),
            &self.unit.name(),
        )
    }

    fn take(&mut self, product: Product) -> Vec<u8> {
        self.warnings += &product.warnings;
        product.bytes
    }

    fn take_module(&mut self, session: &Session, result: JobResult<Product>) -> JobResult<()> {
        let product = self.located(session, result, Form::Ir)?;
        self.code = Code::Module(ir::text(self.take(product)));
        Ok(())
    }

    /// The result of a run that made `form`, with its messages on the source's lines.
    ///
    /// A run on IR knows neither those lines nor the source's pragmas. So if it has anything to
    /// say, clang is taken from the source to the same point, for its messages alone.
    fn located(
        &self,
        session: &Session,
        result: JobResult<Product>,
        form: Form,
    ) -> JobResult<Product> {
        let is_quiet = result.as_ref().is_ok_and(|made| made.warnings.is_empty());
        if is_quiet || matches!(self.code, Code::Source) || !self.unit.is_one_source() {
            return result;
        }
        let lead = self.unit.lead();
        let args = self.source_arguments(session, &link_libraries(&self.libraries));
        let from_source = match lead.is_parsed_once() {
            true => parse::run_again(session, self.unit.files[0], args, form),
            false => Run::on_file(args, form, &lead.path).run(session),
        };
        match (result, from_source) {
            (Ok(Product { bytes, .. }), Ok(Product { warnings, .. })) => {
                Ok(Product { bytes, warnings })
            }
            (Err(failure), Ok(_)) | (Err(_), Err(failure)) => Err(failure),
            (Ok(_), Err(Failure::Rejected { text, .. })) if text.contains("[-Werror") => {
                Err(Failure::compile(text))
            }
            // The source fails for a fault that we have corrected.
            (Ok(product), Err(_)) => Ok(product),
        }
    }

    /// Keeps the files' `inline` functions. A lone file is then the unit's module.
    fn prepare_files(&mut self, session: &Session) -> JobResult<()> {
        let Code::Files(files) = &mut self.code else {
            return Ok(());
        };
        let mut files = std::mem::take(files);
        let is_defined = |name: &str| self.unit.files.iter().any(|file| file.scan.defines(name));
        for (text, file) in files.iter_mut().zip(&self.unit.files) {
            if file.scan.has_inlines
                && self.inline_flags(session).is_empty()
                && let Some(kept) = inline::keep_bodies(text, is_defined)
            {
                *text = kept;
            }
        }
        // A step's text is linked too, to put it in the form that clang prints and we can read.
        self.code = match &files[..] {
            [file] if !self.unit.has_steps() => Code::Module(patches::linked(file)),
            _ => Code::Files(files),
        };
        Ok(())
    }

    fn files_to_bitcode(&self, session: &Session) -> JobResult<Vec<Run>> {
        let Code::Files(files) = &self.code else {
            return Ok(Vec::new());
        };
        let run = |text: &String| self.to_bitcode(session, text);
        files.iter().map(run).collect()
    }

    fn to_bitcode(&self, session: &Session, text: &str) -> JobResult<Run> {
        let run = self.run_on(session, text, Form::Bitcode, &strings(&NO_PASSES))?;
        Ok(run.alone_if(self.unit.runs_alone()))
    }

    fn take_bitcode(&mut self, session: &Session, result: JobResult<Product>) -> JobResult<()> {
        let bitcode = self.take(result?);
        self.bitcode.push(session.scratch_file("bc", &bitcode)?);
        Ok(())
    }

    /// Makes one module of the files, and finds what its kernels write, since no scan saw it so.
    fn link_files(&mut self, session: &Session) -> JobResult<()> {
        if !self.bitcode.is_empty() {
            let text = patches::linked(&self.link(session, &[])?);
            self.writes = kernels::writes(&Module::parse(&text));
            self.code = Code::Module(text);
        }
        Ok(())
    }

    /// Links the bitcode and `libraries` into an empty file, which every clang can do.
    fn link(&mut self, session: &Session, libraries: &[PathBuf]) -> JobResult<String> {
        let files = std::mem::take(&mut self.bitcode);
        let paths: Vec<_> = files.iter().map(|file| file.to_path_buf()).collect();
        let mut args = flags::empty_module(&self.unit.lead().flags.target, self.unit.controls);
        args.extend(wide_chars::flag(session));
        args.extend(link_modules(&paths));
        args.extend(link_libraries(libraries));
        let linked = Run::on_file(args, Form::Ir, "-").run(session)?;
        Ok(ir::text(self.take(linked)))
    }

    /// Puts our `assert` and `printf` in the place of HIP's, and drops what is left unused.
    fn lower_reporting(&mut self, _: &Session) -> JobResult<()> {
        if let Code::Module(text) = &mut self.code
            && self.unit.has_hip()
        {
            for edit in [reporting::lower, unused::drop_functions] {
                if let Some(edited) = edit(text) {
                    *text = edited;
                }
            }
        }
        Ok(())
    }

    /// Asks which strings `printf` will store. The optimiser finds some through variables.
    fn find_printed_strings(&self, session: &Session) -> JobResult<Option<Run>> {
        if !self.unit.files.iter().any(|file| file.scan.prints_strings) {
            return Ok(None);
        }
        let more = [&PRINT_UNLOWERED[..], &[self.printf_level()]].concat();
        self.run(session, Form::Bitcode, &strings(&more))
    }

    /// Goes on from the module that this run printed, if a string in it would get no NUL.
    fn end_printed_strings(
        &mut self,
        session: &Session,
        result: JobResult<Product>,
    ) -> JobResult<()> {
        // An error will show again in the next stage, without the module around it.
        if let Ok(Product { warnings, .. }) = result
            && let Some((messages, module)) = batch::split_printed(&warnings)
            && let Some(ended) = printed_strings::terminate(&session.memo.restored(module))
        {
            if matches!(self.code, Code::Source) {
                self.warnings += &messages;
            }
            self.code = Code::Module(ended);
        }
        Ok(())
    }

    /// `printf` is not lowered at `-O0`.
    fn printf_level(&self) -> &str {
        match self.unit.level {
            "-O0" => "-O1",
            level => level,
        }
    }

    /// The optimiser turns OpenCL's `printf` into calls to the libraries, so it must run before they are
    /// linked. They have a stub of that name, which would stop it.
    fn lower_printf(&self, session: &Session) -> JobResult<Option<Run>> {
        let Some(file) = self.unit.printer() else {
            return Ok(None);
        };
        if session.toolchain.version() == 15 {
            bail!(
                Toolchain,
                "{} calls printf, which {} would silently leave out; choose a later clang with \
                 AMDGPU_CLANG, or remove the calls",
                file.part.name(),
                session.toolchain
            );
        }
        self.run(session, Form::Ir, &strings(&[self.printf_level()]))
    }

    /// Takes that run's module, and the whole libraries if it calls what nobody foresaw.
    fn take_lowered(&mut self, session: &Session, result: JobResult<Product>) -> JobResult<()> {
        self.take_module(session, result)?;
        let Code::Module(text) = &self.code else {
            return Ok(());
        };
        let foreseen: HashSet<_> = self.unit.calls().collect();
        let is_new = |function: &Function<'_>| {
            function.body.is_none()
                && !function.name.starts_with("llvm.")
                && !foreseen.contains(function.name)
        };
        if Module::parse(text).functions.iter().any(is_new) {
            self.libraries = self.unit.libraries(session, None)?;
        }
        Ok(())
    }

    /// Prepares to link the libraries early, where a run on IR cannot. Such a run has no language,
    /// and so would not give their functions the attributes of fast arithmetic.
    fn module_to_bitcode(&self, session: &Session) -> JobResult<Option<Run>> {
        let controls = self.unit.controls;
        let is_fast = controls.unsafe_math || controls.finite_only;
        match &self.code {
            Code::Module(text) if is_fast || session.toolchain.version() < LINKS_INTO_IR => {
                self.to_bitcode(session, text).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn link_libraries_early(&mut self, session: &Session) -> JobResult<()> {
        if !self.bitcode.is_empty() {
            self.has_libraries = true;
            self.code = Code::Module(self.link(session, &self.libraries.clone())?);
        }
        Ok(())
    }

    fn finish(self, session: &Session) -> JobResult<Compiled> {
        let Code::Object(bytes) = self.code else {
            unreachable!("the last stage makes an object of every unit that has not failed");
        };
        let keep = &self.unit.lead().keep;
        if keep.are_wanted() {
            keep.save("o", &bytes)?;
            for file in &self.unit.files {
                let made = front_end::run(file, Form::PlainIr).run(session)?;
                file.part.keep.save("ll", made.bytes)?;
            }
        }
        let warnings = self.warnings;
        Ok(Compiled {
            object: Product { bytes, warnings },
            writes: self.writes,
            named_by_steps: Vec::new(),
        })
    }
}
