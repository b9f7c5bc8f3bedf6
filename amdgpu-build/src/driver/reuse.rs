//! A build with a `prebuilt_dir`: it takes the bundles that are up to date, and compiles the rest.

use std::path::Path;

use super::output::Output;
use super::package::{self, Entry};
use super::pipeline::{Pipeline, bundle_path};
use super::plan::{self, Plan};
use crate::compile::Prebuilt;
use crate::config::{Build, Source};
use crate::error::{Error, ErrorKind, Result, bail, error, list};
use crate::record::{self, Files, Portable, Record, Shelf, Task};
use crate::sys::{env, files};

const POLICY: &str = "AMDGPU_PREBUILT";
const REFRESH: &str = "After a change to the package, run `cargo amdgpu prebuild` in it";

type Group<'a> = (String, Vec<&'a Source>);

pub(super) struct Reuse<'a> {
    build: &'a Build,
    folder: &'a Path,
    out_dir: &'a Path,
    portable: Portable,
    /// Whether one bundle is the whole build.
    whole: bool,
}

impl<'a> Reuse<'a> {
    pub fn new(build: &'a Build, folder: &'a Path, out_dir: &'a Path, whole: bool) -> Self {
        Self {
            build,
            folder,
            out_dir,
            portable: Portable::new(out_dir),
            whole,
        }
    }

    pub fn run(&self, pipeline: &mut Pipeline<'_>, groups: &[Group<'_>]) -> Result<Vec<Output>> {
        pipeline.watched.variable(POLICY);
        pipeline.watched.variable(record::REQUEST_VARIABLE);
        let task = record::asked()?;
        let outputs = self.carry_out(task, pipeline, groups);
        if let (Some(_), Err(cause)) = (task, &outputs) {
            record::answer_failure(cause)?;
        }
        outputs
    }

    fn carry_out(
        &self,
        task: Option<Task>,
        pipeline: &mut Pipeline<'_>,
        groups: &[Group<'_>],
    ) -> Result<Vec<Output>> {
        let policy = env::text(POLICY).map(|word| word.to_lowercase());
        let is_required = match (task, policy.as_deref()) {
            (Some(Task::Refresh), _) => return self.refresh(pipeline, groups),
            (Some(Task::Check), _) | (_, Some("require")) => true,
            (_, Some("ignore")) => return pipeline.run(groups, self.whole),
            (_, None) => false,
            (_, Some(other)) => bail!(
                Config,
                "{POLICY} is `{other}`; set it to `ignore` to compile from source, or to `require` \
                 never to compile, or unset it"
            ),
        };

        let mut outputs = Vec::new();
        let mut stale = Vec::new();
        let mut reasons = Vec::new();
        for group in groups {
            let output = self.take(pipeline, group);
            match &output {
                // Compiling would give the same code.
                Err(cause) if cause.kind() == ErrorKind::Resources => return Err(cause.clone()),
                Err(cause) => {
                    let name = &group.0;
                    reasons.push(format!(
                        "the prebuilt bundle `{name}` cannot be used: {cause}"
                    ));
                    stale.push(group.clone());
                }
                Ok(_) if task.is_some() => record::answer(self.folder, &group.0, None)?,
                Ok(_) => {}
            }
            outputs.push(output.ok());
        }
        let mut compiled = Vec::new();
        if !stale.is_empty() {
            let all = reasons.join("\n");
            if is_required {
                let unless = if task.is_none() {
                    format!(". To compile it, unset {POLICY}")
                } else {
                    String::new()
                };
                bail!(Config, "{all}\n{REFRESH}{unless}");
            }
            compiled = pipeline
                .run(&stale, self.whole)
                .map_err(|cause| match cause.kind() {
                    ErrorKind::Toolchain => error!(
                        Toolchain,
                        "{all}\n{REFRESH}. The bundle cannot be compiled here, because {cause}"
                    ),
                    _ => cause,
                })?;
        }
        for (output, reason) in compiled.iter_mut().zip(reasons) {
            let warning = format!("{reason}. It was compiled instead. {REFRESH}");
            output.warnings.push(warning);
        }
        let mut compiled = compiled.into_iter();
        let outputs = outputs.into_iter();
        Ok(outputs
            .filter_map(|output| output.or_else(|| compiled.next()))
            .collect())
    }

    /// Writes a bundle from the stored one, or says why that will not do.
    fn take(&self, pipeline: &mut Pipeline<'_>, (name, sources): &Group<'_>) -> Result<Output> {
        let shelf = Shelf::new(self.folder, name);
        let watched = &mut pipeline.watched;
        for path in [&shelf.record, &shelf.bundle] {
            if !path.is_file() {
                watched.absent([files::utf8(path)?.to_owned()]);
                bail!(Config, "there is no {}", path.display());
            }
            watched.file(path);
        }
        let text = String::from_utf8_lossy(&files::read(&shelf.record)?).into_owned();
        let record = Record::parse(&text)?;
        let options = record::options(self.build, sources, &self.portable)?;
        let difference = record::first_difference(&record.options, &options)
            .or_else(|| record.files.first_difference(&self.portable));
        if let Some(difference) = difference {
            bail!(Config, "{difference}");
        }
        let bytes = files::read(&shelf.bundle)?;
        if record::seal(&text, &bytes) != record.bundle {
            let path = shelf.bundle.display();
            bail!(Config, "{path} is not the file that its record describes");
        }
        record
            .files
            .present(&self.portable)
            .for_each(|path| watched.file(path));
        watched.absent(record.files.absent(&self.portable));

        let prebuilt = Prebuilt::parse(&shelf.bundle, &bytes)?;
        let mut targets = Vec::from_iter(prebuilt.targets());
        if plan::overriding_targets(self.build).is_some() {
            let named = plan::named_targets(self.build)?;
            let plan = Plan::new(
                name.clone(),
                sources,
                named.as_deref(),
                self.whole,
                self.out_dir,
            )?;
            let wanted = plan.targets.iter();
            let lacking =
                Vec::from_iter(wanted.filter(|&target| prebuilt.object_for(target).is_none()));
            if !lacking.is_empty() {
                let [lacking, held] = [list(lacking), list(&targets)];
                bail!(
                    Config,
                    "AMDGPU_TARGETS asks for {lacking}, and it has only {held}"
                );
            }
            targets = plan.targets;
        }
        let entries = targets
            .into_iter()
            .map(|target| Entry::prebuilt(target, &prebuilt));
        let entries = entries.collect::<Result<Vec<_>>>()?;
        let path = bundle_path(self.out_dir, name);
        package::write(self.build, name, &path, entries.iter().collect())
    }

    /// Compiles every bundle, and hands it to the command with its record.
    fn refresh(&self, pipeline: &mut Pipeline<'_>, groups: &[Group<'_>]) -> Result<Vec<Output>> {
        let cannot = |name: &str, cause: Error| {
            Error::new(
                cause.kind(),
                format_args!("cannot prebuild `{name}`: {cause}"),
            )
        };
        let mut options = Vec::new();
        for (name, sources) in groups {
            if plan::overriding_targets(self.build).is_some() {
                let cause = error!(Config, "AMDGPU_TARGETS would leave targets out; unset it");
                return Err(cannot(name, cause));
            }
            let lines = record::options(self.build, sources, &self.portable);
            options.push(lines.map_err(|cause| cannot(name, cause))?);
        }
        pipeline.prebuilding = Some(Default::default());
        let outputs = pipeline.run(groups, self.whole)?;
        let mut noted = pipeline.prebuilding.take().unwrap_or_default();
        for (((name, sources), options), output) in groups.iter().zip(options).zip(&outputs) {
            let on_disk = sources.iter().filter(|source| source.text.is_none());
            let paths = on_disk.map(|source| files::utf8(&source.path));
            let reads = noted.reads.remove(name).unwrap_or_default();
            let files = Files::new(&reads, &paths.collect::<Result<Vec<_>>>()?, &self.portable);
            let record = Record {
                bundle: String::new(),
                maker: format!(
                    "amdgpu-build {}{}",
                    env!("CARGO_PKG_VERSION"),
                    noted.compiler
                ),
                options,
                files: files.map_err(|cause| cannot(name, cause))?,
            };
            let answered = record::answer(self.folder, name, Some((&output.path, &record)));
            answered.map_err(|cause| cannot(name, cause))?;
        }
        Ok(outputs)
    }
}
