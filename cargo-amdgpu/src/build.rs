//! `build`: sources to a bundle, outside `build.rs`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use amdgpu_build::{Build, Denormals, Language, OpenClVersion, Source, WaveSize};
use amdgpu_object::{Bundle, CodeObjectVersion};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::input::Found;
use crate::inspect::BundleReport;
use crate::output::{self, list};

const LANGUAGES: [(&str, Language); 6] = [
    ("opencl", Language::OpenCl),
    ("clcpp", Language::OpenClCpp),
    ("hip", Language::Hip),
    ("cuda", Language::Cuda),
    ("ir", Language::Ir),
    ("assembly", Language::Assembly),
];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The sources, which are linked together: .cl, .clcpp, .hip, .cu, .ll, .bc, .s, .S or prebuilt
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Where to write the bundle, or with .co or .hsaco, one target's bare code object
    /// [default: the first file's name with .hipfb]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Target IDs or `native` [default: the one that an assembly file states, else AMDGPU_TARGETS,
    /// else all common GPUs]
    #[arg(short, long, visible_alias = "targets", value_name = "LIST")]
    target: Vec<String>,
    /// The language of every source [default: from each one's extension]
    #[arg(short = 'x', long, ignore_case = true, value_parser = one_of(LANGUAGES))]
    language: Option<Language>,
    /// An instance of a kernel template to build, such as 'scale<float, 4>', for one source
    #[arg(long, value_name = "NAME")]
    instance: Vec<String>,
    #[command(flatten)]
    preprocessing: Preprocessing,
    /// The optimisation level [default: 3]
    #[arg(short = 'O', long, value_name = "LEVEL")]
    opt_level: Option<u32>,
    /// Add debug information
    #[arg(short = 'g', long)]
    debug: bool,
    /// The wave size [default: the target's own]
    #[arg(long, value_parser = one_of([("32", WaveSize::Wave32), ("64", WaveSize::Wave64)]))]
    wave_size: Option<WaveSize>,
    /// Allow optimisations that lose precision
    #[arg(long)]
    fast_math: bool,
    /// What becomes of denormal floats
    #[arg(long, value_parser = one_of([("preserve", Denormals::Preserve), ("flush", Denormals::Flush)]))]
    denormals: Option<Denormals>,
    /// The code object version [default: 4, or 6 for generic targets]
    #[arg(long, value_name = "VERSION", value_parser = one_of([("4", CodeObjectVersion::V4), ("5", CodeObjectVersion::V5), ("6", CodeObjectVersion::V6)]))]
    code_object_version: Option<CodeObjectVersion>,
    /// The language version of .cl files [default: 2.0]
    #[arg(long, value_name = "VERSION", value_parser = one_of([("1.2", OpenClVersion::V1_2), ("2.0", OpenClVersion::V2_0), ("3.0", OpenClVersion::V3_0)]))]
    opencl_version: Option<OpenClVersion>,
    /// Compress the bundle
    #[arg(long)]
    compress: bool,
    /// Print what `inspect --json` would
    #[arg(long)]
    json: bool,
    /// More arguments for clang
    #[arg(last = true, value_name = "CLANG ARGUMENTS")]
    flags: Vec<OsString>,
}

/// The options that decide what text a source stands for.
#[derive(Debug, clap::Args)]
pub struct Preprocessing {
    /// A folder to search for included files
    #[arg(short = 'I', long, value_name = "FOLDER")]
    pub include: Vec<PathBuf>,
    /// A preprocessor macro
    #[arg(short = 'D', long, value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// An assembler symbol
    #[arg(long, visible_alias = "defsym", value_name = "NAME=NUMBER", value_parser = symbol)]
    symbol: Vec<(String, i64)>,
}

impl Preprocessing {
    pub fn build(&self) -> Build {
        let mut build = Build::new();
        for folder in &self.include {
            build.include(folder);
        }
        for definition in &self.define {
            let (name, value) = definition.split_once('=').unzip();
            build.define(name.unwrap_or(definition), value);
        }
        for (name, value) in &self.symbol {
            build.symbol(name, *value);
        }
        build
    }
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    let value = move |name: String| {
        choices
            .into_iter()
            .find(|choice| choice.0.eq_ignore_ascii_case(&name))
            .map_or(choices[0].1, |choice| choice.1)
    };
    PossibleValuesParser::new(choices.map(|choice| choice.0)).map(value)
}

fn symbol(text: &str) -> Result<(String, i64)> {
    let (name, number) = text.split_once('=').context("expected NAME=NUMBER")?;
    let value = number
        .strip_prefix("0x")
        .map_or(number.parse(), |digits| i64::from_str_radix(digits, 16));
    Ok((name.to_owned(), value?))
}

pub fn run(args: &Args) -> Result<()> {
    let default = Path::new(args.files[0].file_name().unwrap_or_default()).with_extension("hipfb");
    let path = args.output.as_ref().unwrap_or(&default);
    let existing = path.canonicalize().ok();
    let is_source = |file: &PathBuf| existing.is_some() && file.canonicalize().ok() == existing;
    ensure!(
        !args.files.iter().any(is_source),
        "`{}` is one of the sources; name another output with -o",
        path.display()
    );

    output::status(
        "Compiling",
        list(args.files.iter().map(|file| file.display())),
    );
    let started = Instant::now();
    let mut build = args.configure();
    let bytes =
        compile(build.on_progress(|progress| output::progress(progress.done, progress.total)));
    let bytes = bytes.map_err(|cause| match cause.to_string() {
        // The library's advice is for a build script.
        text if text.contains("Source::file(") => {
            anyhow!("{text}\nOn the command line, name its targets with --target.")
        }
        _ => cause,
    })?;
    let bundle = Bundle::parse(&bytes)?;
    let targets = list(bundle.targets());
    let is_bare = path
        .extension()
        .is_some_and(|extension| extension == "co" || extension == "hsaco");
    match bundle.objects().collect::<Vec<_>>()[..] {
        [(_, object)] if is_bare => output::write(Some(path), object)?,
        _ if is_bare => bail!(
            "a bare code object is for one target, not {targets}; choose one with --target, or \
             write a .hipfb"
        ),
        _ => output::write(Some(path), &bytes)?,
    }
    output::status(
        "Finished",
        format_args!(
            "{} for {targets} in {:.2?}",
            path.display(),
            started.elapsed()
        ),
    );
    if args.json {
        let report = BundleReport::new(
            &Found {
                number: 1,
                offset: 0,
                bundle,
            },
            None,
            None,
        )?;
        output::print_json(&serde_json::json!({ "bundles": [report] }))?;
    }
    Ok(())
}

/// Runs `build`, shows its warnings and gives the bundle.
pub fn compile(build: &mut Build) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let compiled = build
        .out_dir(folder.path())
        .cargo_metadata(false)
        .try_compile("kernels");
    output::end_progress();
    let compiled = compiled?;
    compiled
        .warnings()
        .iter()
        .for_each(|warning| output::warning(warning.trim_end()));
    Ok(std::fs::read(compiled.path())?)
}

/// Runs a build for one target, and gives its code object.
pub fn only_object(build: &mut Build) -> Result<Vec<u8>> {
    let bytes = compile(build)?;
    let bundle = Bundle::parse(&bytes)?;
    Ok(bundle
        .objects()
        .next()
        .context("nothing was built")?
        .1
        .to_vec())
}

impl Args {
    fn configure(&self) -> Build {
        let mut build = self.preprocessing.build();
        for file in &self.files {
            let mut source = Source::file(file);
            self.language.map(|language| source.language(language));
            build.source(source.instances(&self.instance));
        }
        build
            .flags(&self.flags)
            .debug(self.debug)
            .fast_math(self.fast_math)
            .compress(self.compress);
        let is_assembly = |file: &&PathBuf| {
            file.extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("s"))
        };
        let stated = self
            .files
            .iter()
            .filter(is_assembly)
            .find_map(|file| amdgpu_build::internal::stated_target(file).ok().flatten());
        if !self.target.is_empty() {
            build.targets(&self.target);
        } else if let Some(target) = stated {
            build.targets([target.to_string()]);
        } else if let Some(list) = std::env::var("AMDGPU_TARGETS")
            .ok()
            .filter(|list| !list.trim().is_empty())
        {
            build.targets([list]);
        }
        self.opt_level.map(|level| build.opt_level(level));
        self.wave_size.map(|size| build.wave_size(size));
        self.denormals.map(|denormals| build.denormals(denormals));
        self.code_object_version
            .map(|version| build.code_object_version(version));
        self.opencl_version
            .map(|version| build.opencl_version(version));
        build
    }
}
