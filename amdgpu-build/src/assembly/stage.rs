//! Rewritten copies of a source and all that it includes, for the assembler to read instead.
//!
//! Following includes here also lists the inputs, which the assembler does not.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::job::Job;
use super::legacy::{altmacro, header};
use super::rewrite::{Rewriter, Statements, When, all};
use super::syntax::{self, Line};
use crate::cache::Trace;
use crate::sys::files;

/// How deeply files may include each other.
pub(super) const MAX_INCLUDE_DEPTH: u32 = 64;
/// How many `.include` directives one assembly may carry out.
pub(super) const MAX_INCLUDES: u32 = 10_000;
/// The largest source or included file.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// The file, included first, that holds symbols and generated descriptors and metadata.
pub(super) const PRELUDE: &str = "amdgpu-build-prelude.s";
/// Starts the error by which the assembler asks for an include whose name a macro computed.
const WANTED: &str = "include wanted: ";
const DEPTH: &str = ".Lamdgpu_build.depth";
const INCLUDES: &str = ".Lamdgpu_build.includes";

/// A line in one of the user's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Origin {
    /// An index into [`Stage::paths`].
    pub path: usize,
    /// Counted from 1.
    pub line: usize,
}

#[derive(Debug)]
pub(super) struct StagedLine {
    pub text: Vec<u8>,
    pub origin: Origin,
    /// The user's line, if `text` is not that.
    pub replaces: Option<String>,
    when: When,
    /// Whether it is in a macro, a comment, a descriptor or a document, where a line marker cannot go.
    enclosed: bool,
}

/// What one run of the assembler is given.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pass<'a> {
    pub prelude: &'a str,
    /// The statements to assemble, besides [`When::Always`].
    pub with: &'a [When],
    /// Whether to make debug information name the user's lines. That disturbs diagnostics.
    pub line_markers: bool,
}

/// The copies. The first is the source itself.
#[derive(Debug, Default)]
pub(super) struct Stage {
    pub files: Vec<Vec<StagedLine>>,
    pub paths: Vec<PathBuf>,
    pub trace: Trace,
    /// The wave sizes that `.amdhsa_wavefront_size32` directives ask for.
    pub wave_sizes: BTreeSet<u32>,
    /// The place in `files` of each included file, by canonical path.
    included: HashMap<PathBuf, usize>,
    queue: Vec<(usize, PathBuf, Vec<u8>)>,
}

impl Stage {
    /// Stages `text`, the contents of the job's source or the preprocessor's output for it.
    ///
    /// `computed` are the names that includes in macros have turned out to have.
    pub fn new(job: &Job, text: Vec<u8>, preprocessed: bool, computed: &[String]) -> Self {
        let mut stage = Self {
            files: vec![Vec::new()],
            ..Self::default()
        };
        stage.queue.push((0, job.source.to_owned(), text));
        while let Some((index, path, text)) = stage.queue.pop() {
            let mut file = FileStager {
                stage: &mut stage,
                job,
                computed,
                lines: Vec::new(),
            };
            file.run(path, &text, index == 0, preprocessed && index == 0);
            stage.files[index] = file.lines;
        }
        if stage.mentions(header::SECTION) && stage.mentions(".altmacro") {
            stage.restore_altmacro();
        }
        stage
    }

    fn restore_altmacro(&mut self) {
        let join = |lines: &Vec<StagedLine>| syntax::join(lines.iter().map(|line| &line.text));
        let texts: Vec<_> = self.files.iter().map(join).collect();
        for (file, index, text) in altmacro::changes(&texts) {
            let line = &mut self.files[file][index];
            let old = std::mem::replace(&mut line.text, text);
            line.replaces
                .get_or_insert_with(|| String::from_utf8_lossy(&old).into_owned());
        }
    }

    /// The name of the copy at `index`.
    pub fn file_name(index: usize) -> String {
        format!("amdgpu-build-{index}.s")
    }

    /// Whether the text has `word` anywhere, whatever the conditionals decide.
    pub fn mentions(&self, word: &str) -> bool {
        let has = |line: &StagedLine| String::from_utf8_lossy(&line.text).contains(word);
        self.files.iter().flatten().any(has)
    }

    /// Writes the copies into `folder`. A line keeps its number in every pass without markers.
    pub fn write(&self, folder: &Path, pass: Pass) -> io::Result<()> {
        let counters = format!(".set {DEPTH}, 0\n.set {INCLUDES}, 0\n");
        fs::write(folder.join(PRELUDE), counters + pass.prelude)?;
        for (index, lines) in self.files.iter().enumerate() {
            let mut text = Vec::new();
            let mut expected = None;
            for line in lines {
                if pass.line_markers && !line.enclosed && expected != Some(line.origin) {
                    // LLVM undoes no escapes in these.
                    let path = self.paths[line.origin.path]
                        .to_string_lossy()
                        .replace(['"', '\n'], "?");
                    text.extend(format!("# {} \"{path}\"\n", line.origin.line).bytes());
                    expected = Some(line.origin);
                }
                // LLVM keeps one marker for all files, so an include ends its effect.
                let plain = |_: &Origin| line.replaces.is_none();
                expected = expected.filter(plain).map(|at| Origin {
                    line: at.line + 1,
                    ..at
                });
                if line.when == When::Always || pass.with.contains(&line.when) {
                    text.extend(&line.text);
                }
                text.push(b'\n');
            }
            // LLVM has left an included file by the time that it numbers the last line.
            text.extend(b"\n\n");
            fs::write(folder.join(Self::file_name(index)), text)?;
        }
        Ok(())
    }

    fn path_index(&mut self, path: PathBuf) -> usize {
        self.paths
            .iter()
            .position(|known| *known == path)
            .unwrap_or_else(|| {
                self.paths.push(path);
                self.paths.len() - 1
            })
    }
}

/// The computed include names that the assembler's errors ask for.
pub(super) fn wanted_includes(errors: &str) -> impl Iterator<Item = &str> {
    errors
        .lines()
        .filter_map(|line| line.split_once("error: ")?.1.strip_prefix(WANTED))
}

/// Reads a source file, however it was saved.
pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(io::Error::other(format!(
            "expected a regular file of at most {limit} MiB"
        )));
    }
    fs::read(path).map(files::decode)
}

/// Where an included file may be, in order: beside the file that includes it, beside the source,
/// in the include folders, and in the current folder.
pub(super) fn include_places(
    name: &str,
    includer: &Path,
    source: &Path,
    include_dirs: &[PathBuf],
) -> Vec<PathBuf> {
    // A backslash stands between folders in a file from Windows, and elsewhere is part of a name.
    let literal = name.replace("\\\\", "\\");
    let names = [literal.replace('\\', "/"), literal];
    let beside = [includer, source].into_iter().filter_map(Path::parent);
    let folders = beside
        .chain(include_dirs.iter().map(PathBuf::as_path))
        .chain([Path::new("")]);
    let in_folder = |folder: &Path| names.each_ref().map(|name| folder.join(name));
    let mut places: Vec<_> = folders.flat_map(in_folder).collect();
    places.dedup();
    places
}

struct FileStager<'a> {
    stage: &'a mut Stage,
    job: &'a Job<'a>,
    computed: &'a [String],
    lines: Vec<StagedLine>,
}

impl FileStager<'_> {
    fn run(&mut self, path: PathBuf, text: &[u8], is_root: bool, preprocessed: bool) {
        let mut origin = Origin {
            path: self.stage.path_index(path),
            line: 1,
        };
        if is_root {
            self.push(
                all(When::Always, [format!(".include \"{PRELUDE}\"")]),
                origin,
                "",
                false,
            );
        }
        let mut rewriter = Rewriter::default();
        let mut nesting = 0;
        let mut in_descriptor = false;
        for line in syntax::lines(text) {
            if let Some((number, path)) = line_marker(line.raw) {
                // A marker in plain assembly would throw the numbering of diagnostics off.
                origin = match preprocessed {
                    true => Origin {
                        path: self.stage.path_index(path),
                        line: number,
                    },
                    false => Origin {
                        line: origin.line + 1,
                        ..origin
                    },
                };
                continue;
            }
            if line.word() == ".amdhsa_wavefront_size32" {
                self.stage
                    .wave_sizes
                    .insert(if line.operands() == "0" { 64 } else { 32 });
            }
            let is_statement = rewriter.expects_statement();
            let enclosed = nesting > 0 || in_descriptor || line.starts_in_comment || !is_statement;
            let statements = match line.keyword().as_str() {
                ".include" | ".incbin" if is_statement => self.include(&line, origin, nesting > 0),
                _ => rewriter.rewrite(&line, nesting > 0, self.job),
            };
            match statements {
                Some(statements) => {
                    let labels = if is_statement { line.labels() } else { "" };
                    let before = [if line.starts_in_comment { "*/" } else { "" }, labels].concat();
                    let before = all(When::Always, Some(before).filter(|text| !text.is_empty()));
                    let after = all(When::Always, line.ends_in_comment.then(|| "/*".into()));
                    let original = String::from_utf8_lossy(line.raw);
                    self.push(
                        [before, statements, after].concat(),
                        origin,
                        &original,
                        enclosed,
                    );
                }
                None => self.lines.push(StagedLine {
                    text: line.raw.to_vec(),
                    origin,
                    replaces: None,
                    when: When::Always,
                    enclosed,
                }),
            }
            match line.word() {
                ".amdhsa_kernel" => in_descriptor = true,
                ".end_amdhsa_kernel" => in_descriptor = false,
                _ => {}
            }
            nesting = 0.max(nesting + line.body_nesting());
            origin.line += 1;
        }
        origin.line = origin.line.saturating_sub(1).max(1);
        self.push(rewriter.finish(), origin, "", true);
    }

    fn push(&mut self, statements: Statements, origin: Origin, original: &str, enclosed: bool) {
        self.lines
            .extend(statements.into_iter().map(|(when, text)| StagedLine {
                text: text.into_bytes(),
                origin,
                replaces: Some(original.to_owned()),
                when,
                enclosed,
            }));
    }

    fn include(&mut self, line: &Line, origin: Origin, in_body: bool) -> Option<Statements> {
        let (name, rest) = line.string_operand()?;
        let computed = self.computed;
        let mut named = |name: &str| {
            let statements = self
                .find(name, origin)
                .and_then(|path| match &*line.keyword() {
                    ".include" => self.queue(path).map(guarded_include),
                    _ => Ok(vec![format!(
                        ".incbin {}{rest}",
                        syntax::quote(path.as_os_str().as_encoded_bytes())
                    )]),
                });
            // The directive may be in a branch that is not taken, so only the assembler may fail.
            statements.unwrap_or_else(|why| vec![syntax::error(&why)])
        };
        if !(in_body && name.replace("\\\\", "").contains('\\')) {
            return Some(all(When::Always, named(name)));
        }
        let mut statements = Vec::new();
        for known in computed {
            statements.push(format!(".ifeqs \"{name}\", \"{known}\""));
            statements.extend(named(known));
            statements.push(".else".into());
        }
        statements.push(format!(".error \"{WANTED}{name}\""));
        statements.extend(computed.iter().map(|_| ".endif".into()));
        Some(all(When::Always, statements))
    }

    fn find(&mut self, name: &str, origin: Origin) -> Result<PathBuf, String> {
        let Job {
            source,
            include_dirs,
            ..
        } = self.job;
        let places = include_places(name, &self.stage.paths[origin.path], source, include_dirs);
        for path in &places {
            let text = path.to_string_lossy().into_owned();
            if path.is_file() {
                self.stage.trace.read.insert(text);
                return Ok(path.clone());
            }
            self.stage.trace.places.insert(text);
        }
        let tried: Vec<_> = places
            .iter()
            .map(|path| format!("`{}`", path.display()))
            .collect();
        Err(format!(
            "cannot find `{name}`, tried {}; add its folder with `include`",
            tried.join(", ")
        ))
    }

    /// The index of the copy of `path`.
    fn queue(&mut self, path: PathBuf) -> Result<usize, String> {
        let unreadable = |cause| format!("cannot read `{}`: {cause}", path.display());
        let canonical = path.canonicalize().map_err(unreadable)?;
        if let Some(&index) = self.stage.included.get(&canonical) {
            return Ok(index);
        }
        let (index, text) = (self.stage.files.len(), read(&path).map_err(unreadable)?);
        self.stage.files.push(Vec::new());
        self.stage.included.insert(canonical, index);
        self.stage.queue.push((index, path, text));
        Ok(index)
    }
}

pub(super) fn too_many_includes() -> String {
    format!(
        "includes nest over {MAX_INCLUDE_DEPTH} deep or number over {MAX_INCLUDES}; \
         if a file includes itself, guard it with .ifndef"
    )
}

/// The assembler has no limit of its own, and a file that includes itself would exhaust memory.
fn guarded_include(index: usize) -> Vec<String> {
    vec![
        format!(".set {DEPTH}, {DEPTH} + 1"),
        format!(".set {INCLUDES}, {INCLUDES} + 1"),
        // An `.if` would be reported as left open by the `.end`.
        format!(".rept ({DEPTH} > {MAX_INCLUDE_DEPTH} || {INCLUDES} > {MAX_INCLUDES}) & 1"),
        syntax::error(&too_many_includes()),
        ".end".into(),
        ".endr".into(),
        format!(".include \"{}\"", Stage::file_name(index)),
        format!(".set {DEPTH}, {DEPTH} - 1"),
    ]
}

/// Reads the preprocessor's `# 12 "file"`.
fn line_marker(line: &[u8]) -> Option<(usize, PathBuf)> {
    let (number, quoted) = str::from_utf8(line.strip_prefix(b"# ")?)
        .ok()?
        .split_once(" \"")?;
    let mut escaped = &quoted.as_bytes()[..quoted.rfind('"')?];
    let mut path = Vec::new();
    loop {
        let byte;
        (byte, escaped) = match escaped {
            [
                b'\\',
                a @ b'0'..=b'3',
                b @ b'0'..=b'7',
                c @ b'0'..=b'7',
                rest @ ..,
            ] => ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => break,
        };
        path.push(byte);
    }
    let number = number.parse::<u32>().ok()? as usize;
    Some((number, String::from_utf8_lossy(&path).into_owned().into()))
}
