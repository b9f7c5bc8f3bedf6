//! The route's last stages, on a unit's one module: optimise, correct, and generate code.

use std::time::Duration;

use super::{Code, ONLY_KERNELS, Work, is_simple};
use crate::cache::Product;
use crate::clang::batch::{self, Form, Run, link_libraries};
use crate::clang::diagnostics::JobResult;
use crate::clang::flags::{NO_PASSES, strings};
use crate::clang::session::Session;
use crate::compile::scan;
use crate::config::Language;
use crate::error::Result;
use crate::ir::correct::{self, BackEnd, early_spills};
use crate::ir::{self, Function, Module, kernels, unused, use_lists};

/// Makes the back end print the optimised module before it does anything else.
const PRINT_OPTIMISED: [&str; 2] = ["-mllvm", "-print-before=pre-isel-intrinsic-lowering"];
/// Makes `__has_builtin` an error, in a run whose cures turn off features that it would miss.
const NO_FEATURE_TESTS: [&str; 2] = ["-Wno-builtin-macro-redefined", "-D__has_builtin(name)=@"];
/// How long a try in one run may take. A fault that we would correct can keep the back end looping.
const PATIENCE: Duration = Duration::from_secs(5);

impl Work<'_> {
    /// Tries the whole route in one run, which also prints the optimised module. Starting clang
    /// once more would add half to the time of a small file.
    pub(super) fn whole(&self, session: &Session) -> JobResult<Option<Run>> {
        let mut more = [self.optimiser_arguments(), strings(&PRINT_OPTIMISED)].concat();
        let Some(cures) = self.likely_cures(session) else {
            return Ok(None);
        };
        more.extend(cures);
        let Code::Module(text) = &self.code else {
            more.extend(strings(&NO_FEATURE_TESTS));
            let run = self.run(session, Form::Object, &more)?;
            return Ok(run.map(|run| run.within(PATIENCE)));
        };
        // These two edits would otherwise be made between the runs.
        let Some(text) = unused::drop_mark(text) else {
            return Ok(None);
        };
        let text = correct::without_features(&text, self.back_end(session)).unwrap_or(text);
        let run = self.run_on(session, &text, Form::Object, &more)?;
        Ok(Some(run.alone_if(self.unit.runs_alone()).within(PATIENCE)))
    }

    /// Keeps that run's object, if its module turned out to need no correction.
    pub(super) fn take_whole(
        &mut self,
        session: &Session,
        result: JobResult<Product>,
    ) -> JobResult<()> {
        // An error will show again in the stages that follow, without the module around it.
        let Ok(Product { bytes, warnings }) = result else {
            return Ok(());
        };
        if let Some((messages, optimised)) = batch::split_printed(&warnings)
            && (matches!(self.code, Code::Source)
                || messages.is_empty() && !unused::has_variables(optimised))
            && correct::optimised(optimised, self.back_end(session)).is_none()
            && Some(self.cures(session, optimised)) == self.likely_cures(session)
            && !early_spills::are_possible(optimised, &bytes, self.back_end(session))
        {
            self.review(session, optimised)?;
            self.warnings += &messages;
            self.keep_last_stages(session, optimised)?;
            self.code = Code::Object(bytes);
        }
        Ok(())
    }

    pub(super) fn optimise(&self, session: &Session) -> JobResult<Option<Run>> {
        self.run(session, Form::Ir, &self.optimiser_arguments())
    }

    fn optimiser_arguments(&self) -> Vec<String> {
        let mut more = Vec::new();
        if !self.has_libraries {
            more = link_libraries(&self.libraries);
        }
        // As under nvcc, a function that no kernel calls is dropped, with any PTX in it.
        if self.unit.is_cuda() {
            more.extend(strings(&ONLY_KERNELS));
        }
        more
    }

    pub(super) fn correct(&mut self, session: &Session) -> JobResult<()> {
        let Code::Module(optimised) = &mut self.code else {
            return Ok(());
        };
        let mut optimised = std::mem::take(optimised);
        if self.unit.has_hip() {
            optimised = unused::drop_mark(&optimised).unwrap_or(optimised);
        }
        self.review(session, &optimised)?;
        let text = match correct::optimised(&optimised, self.back_end(session)) {
            Some(corrected) => use_lists::mend(&optimised, &corrected),
            None => optimised,
        };
        self.keep_last_stages(session, &text)?;
        self.code = Code::Module(text);
        Ok(())
    }

    fn back_end(&self, session: &Session) -> BackEnd {
        BackEnd {
            version: session.toolchain.version(),
            processor: self.unit.lead().flags.target.processor(),
            optimises: self.unit.level != "-O0",
        }
    }

    /// The arguments that cure the back end's faults for an optimised module.
    fn cures(&self, session: &Session, optimised: &str) -> Vec<String> {
        let has_loops = || {
            Module::parse(optimised)
                .functions
                .iter()
                .any(Function::may_loop)
        };
        self.back_end(session).flags(optimised, has_loops)
    }

    /// Those arguments as they can be foreseen, if the code is worth [trying in one run](Self::whole).
    fn likely_cures(&self, session: &Session) -> Option<Vec<String>> {
        match &self.code {
            Code::Source if is_simple(self.unit) => {
                let has_loops = || self.unit.files[0].scan.has_loops;
                Some(self.back_end(session).flags("", has_loops))
            }
            Code::Module(text) if self.unit.has_hip() && self.unit.is_one_source() => {
                scan::is_simple(&Module::parse(text)).then(|| self.cures(session, text))
            }
            _ => None,
        }
    }

    /// The run that generates the code of a corrected module.
    fn generator(&self, session: &Session, text: &str, form: Form, more: &[&str]) -> Result<Run> {
        let mut args = [
            strings(&NO_PASSES),
            self.cures(session, text),
            strings(more),
        ]
        .concat();
        if self.spills_early {
            args.extend(strings(early_spills::cure(self.back_end(session))));
        }
        Ok(self
            .run_on(session, text, form, &args)?
            .alone_if(self.unit.runs_alone()))
    }

    /// Settles, from this target's optimised module, the writes that were left in doubt.
    fn review(&mut self, session: &Session, optimised: &str) -> JobResult<()> {
        if !kernels::has_doubts(&self.writes) {
            return Ok(());
        }
        kernels::settle_doubts(&mut self.writes, &Module::parse(optimised));
        // A signature should not depend on the level, so a copy is optimised for its sake.
        if kernels::has_doubts(&self.writes) && optimised.contains(" optnone ") {
            let copy = ir::with_lasting_writes(&use_lists::remove(optimised))
                .replace(" optnone ", " ")
                .replace(" noinline ", " ");
            let run = self.run_on(session, &copy, Form::Ir, &strings(&["-O2", "-w"]))?;
            let copy = ir::text(run.run(session)?.bytes);
            kernels::settle_doubts(&mut self.writes, &Module::parse(&copy));
        }
        Ok(())
    }

    pub(super) fn generate(&self, session: &Session) -> JobResult<Option<Run>> {
        match &self.code {
            Code::Module(text) => Ok(Some(self.generator(session, text, Form::Object, &[])?)),
            _ => Ok(None),
        }
    }

    pub(super) fn take_object(
        &mut self,
        session: &Session,
        result: JobResult<Product>,
    ) -> JobResult<()> {
        // HIP's driver would go on to link an object.
        let form = match self.unit.lead().flags.language {
            Language::Hip | Language::Cuda => Form::Assembly,
            _ => Form::Object,
        };
        let mut product = self.located(session, result, form)?;
        if let Code::Module(text) = &self.code
            && early_spills::are_possible(text, &product.bytes, self.back_end(session))
        {
            let search =
                self.generator(session, text, Form::Assembly, &early_spills::WHOLE_BLOCKS)?;
            let assembly = search.run(session)?;
            self.spills_early = early_spills::are_in(&ir::text(assembly.bytes));
            if self.spills_early {
                product.bytes = self
                    .generator(session, text, Form::Object, &[])?
                    .run(session)?
                    .bytes;
                self.keep_last_stages(session, text)?;
            }
        }
        self.code = Code::Object(self.take(product));
        Ok(())
    }

    /// Saves the corrected module and its assembly, if intermediates are wanted.
    fn keep_last_stages(&self, session: &Session, text: &str) -> JobResult<()> {
        let keep = &self.unit.lead().keep;
        if keep.are_wanted() {
            keep.save("opt.ll", use_lists::remove(text))?;
            let run = self.generator(session, text, Form::Assembly, &[])?;
            keep.save("s", run.run(session)?.bytes)?;
        }
        Ok(())
    }
}
