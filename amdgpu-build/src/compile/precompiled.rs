//! Precompiled headers, for the prelude and the toolchain's headers that a source starts with.
//!
//! They are nine tenths of a small HIP file. Precompiling them takes a little longer than parsing
//! them, so it is done only for headers that several sources want, or that are wanted a second time.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::dependencies::{listed_run, searching_key};
use super::part::Part;
use crate::cache::{Digest, Inputs, Key, Product, digest};
use crate::clang::diagnostics::JobResult;
use crate::clang::flags::strings;
use crate::clang::includes::Includes;
use crate::clang::preamble::{self, Include};
use crate::clang::session::Session;
use crate::error::Result;
use crate::sys::files::{self, utf8};
use crate::sys::jobs::alike;
use crate::sys::temporary::Temporary;

/// A precompiled header holds the paths of its files, and ours are in each project's output folder.
/// So clang is shown them in a folder that exists only for it.
const SHOWN: &str = "/amdgpu-build-precompiled";
const SHOWN_HEADERS: &str = "/amdgpu-build-precompiled/include";
const SHOWN_PREAMBLE: &str = "/amdgpu-build-precompiled/preamble/.h";
/// So many sources repay a header of their own, even if one with fewer includes is at hand.
const MANY_SOURCES: usize = 6;
/// A source that reads so many files beyond its precompiled header would gain from a longer one.
const MANY_FILES: usize = 20;

/// A precompiled header on disk.
struct Header {
    path: PathBuf,
    inputs: Inputs,
    view: View,
    /// The file at `path`, if the cache did not take it.
    _scratch: Option<Temporary>,
}

/// How one source starts.
#[derive(Clone, Default)]
pub(super) struct Start {
    /// The header, and how many bytes of the source it stands for.
    header: Option<(Arc<Header>, usize)>,
    /// The key that asks the next build for a header of the whole preamble, if this is not one.
    wish: Option<Key>,
}

impl Start {
    /// A part's `args`, made to use the header if there is one.
    pub fn arguments(&self, session: &Session, args: &[String]) -> Option<Vec<String>> {
        let (header, skipped) = self.header.as_ref()?;
        let skip = format!("-preamble-bytes={skipped},1");
        let own = ["-include-pch", header.path.to_str()?, &skip].map(|arg| ["-Xclang", arg]);
        Some([header.view.apply(session, args), strings(&own.concat())].concat())
    }

    /// The files that a run with the header read, and those that the header was made of.
    pub fn with_own_files(&self, session: &Session, read: BTreeSet<String>) -> BTreeSet<String> {
        let mut all = real_paths(session, read);
        if let Some((header, _)) = &self.header {
            let own = header.inputs.read.keys();
            all.extend(own.map(|path| session.memo.local(path)));
        }
        all
    }

    /// Notes how many files the source turned out to read.
    pub fn has_read(&self, session: &Session, count: usize) {
        let header = self.header.as_ref();
        let covered = header.map_or(0, |(header, _)| header.inputs.read.len());
        if let Some(wish) = &self.wish
            && count >= covered + MANY_FILES
        {
            session.memo.store(wish, None, &Product::default());
        }
    }
}

/// Whether a message names a file by a path that only clang sees.
pub(super) fn is_named_in(messages: &str) -> bool {
    messages.contains(SHOWN)
}

/// A header that could be made: some includes, with the arguments of a part.
#[derive(Clone, Copy)]
struct Recipe<'a> {
    part: &'a Part<'a>,
    includes: &'a [Include],
}

/// Finds or makes the headers for `parts`, whose sources must have been hashed already.
pub(super) fn prepare(session: &Session, parts: &[&Part<'_>]) -> Vec<Start> {
    let preambles = session.pool.map(parts, |part| preamble(session, part));
    let usable = (0..parts.len()).filter(|index| preambles[*index].is_some());
    let whole = |index: usize| Recipe {
        part: parts[index],
        includes: preambles[index].as_deref().unwrap_or_default(),
    };
    let groups = alike(usable, |index| parts[index].header_arguments());
    let chosen = session.pool.map(&groups, |group| {
        choose(session, &Vec::from_iter(group.iter().copied().map(whole)))
    });

    let mut starts: Vec<_> = parts.iter().map(|_| Start::default()).collect();
    let mut wanted = Vec::new();
    for (&index, choice) in groups.iter().flatten().zip(chosen.into_iter().flatten()) {
        let whole = whole(index);
        if choice.as_ref().map(|(len, _)| *len) != Some(whole.includes.len()) {
            starts[index].wish = Some(whole.wish(session));
        }
        match choice {
            Some((len, Some(header))) => starts[index].header = Some((header, whole.end_of(len))),
            Some((len, None)) => wanted.push((index, whole.first(len))),
            None => {}
        }
    }
    let same = alike(0..wanted.len(), |at| wanted[at].1.key(session).finish());
    let make = |same: &Vec<usize>| wanted[same[0]].1.make(session).ok()?.map(Arc::new);
    for (same, header) in same.iter().zip(session.pool.map(&same, make)) {
        for &(index, recipe) in same.iter().map(|at| &wanted[*at]) {
            let end = recipe.end_of(recipe.includes.len());
            starts[index].header = header.clone().map(|header| (header, end));
        }
    }
    starts
}

/// The includes at the start of a part's source that seem to be the toolchain's. `None` if a flag
/// puts something before the source.
fn preamble(session: &Session, part: &Part<'_>) -> Option<Vec<Include>> {
    let settings = &part.settings;
    if !settings.forced_headers.is_empty() || settings.has_precompiled_code {
        return None;
    }
    let mut includes = preamble::includes(&files::read(&part.path).ok()?);
    let folders = settings.user_folders.iter().map(Path::new);
    let folders: Vec<_> = folders
        .filter(|folder| !is_toolchains(session, part, folder))
        .collect();
    let is_users = |include: &Include| {
        // The header is made elsewhere, so a file beside the source would not be found for it.
        let beside = Path::new(&part.path).parent();
        let beside = beside.filter(|_| include.is_quoted());
        let mut folders = folders.iter().copied().chain(beside);
        include.name().contains("..") || folders.any(|folder| folder.join(include.name()).exists())
    };
    includes.truncate(includes.iter().position(is_users).unwrap_or(usize::MAX));
    Some(includes)
}

/// Whether a path is among our headers, HIP's or the system's. Those leave no pragma open, which a
/// precompiled header could forget.
fn is_toolchains(session: &Session, part: &Part<'_>, path: &Path) -> bool {
    let flags = session.toolchain.hip_header_flags().iter();
    let hip = flags.filter_map(|flag| flag.strip_prefix("-isystem"));
    let system = part.settings.system_folders.iter().map(String::as_str);
    let mut folders = hip.chain(system).chain([session.headers.folder()]);
    folders.any(|folder| path.starts_with(folder))
}

/// For each of some sources with the same arguments, how many includes its header is to have, and
/// that header if the cache has it.
fn choose(session: &Session, sources: &[Recipe<'_>]) -> Vec<Option<(usize, Option<Arc<Header>>)>> {
    let mut users = HashMap::new();
    for source in sources {
        for len in 0..=source.includes.len() {
            *users.entry(source.first(len).text()).or_insert(0) += 1;
        }
    }
    let mut cached = HashMap::new();
    let mut choices = Vec::new();
    for source in sources {
        let mut find = |len: usize| {
            let recipe = source.first(len);
            let found = cached.entry(recipe.text());
            let found = found.or_insert_with(|| recipe.find(session).map(Arc::new));
            Some((len, Some(found.clone()?)))
        };
        let all = source.includes.len();
        let found = (0..=all).rev().find_map(&mut find);
        let enough = match found {
            Some(_) => MANY_SOURCES,
            None => sources.len().div_ceil(2).clamp(2, MANY_SOURCES),
        };
        let is_wished = session.memo.has_room_for_files()
            && session.memo.lookup(&source.wish(session)).is_some();
        let is_worth_making =
            |len: &usize| *len == all && is_wished || users[&source.first(*len).text()] >= enough;
        let shortest = found.as_ref().map_or(0, |(len, _)| len + 1);
        let longer = (shortest..=all).rev().find(is_worth_making);
        choices.push(longer.map(|len| (len, None)).or(found));
    }
    choices
}

impl Recipe<'_> {
    fn first(self, len: usize) -> Self {
        Self {
            includes: &self.includes[..len],
            ..self
        }
    }

    /// The offset in the source at which the first `len` includes end.
    fn end_of(self, len: usize) -> usize {
        self.includes[..len].last().map_or(0, |last| last.end)
    }

    fn text(self) -> String {
        let line = |include: &Include| format!("#include {}\n", include.spelling);
        self.includes.iter().map(line).collect()
    }

    fn key(self, session: &Session) -> Key {
        let key = session.key("precompiled header", &self.part.header_arguments());
        let key = self.part.settings.inputs.extend(key);
        searching_key(session, self.part, key).with(self.text())
    }

    fn wish(self, session: &Session) -> Key {
        self.key(session).with("wished for")
    }

    fn find(self, session: &Session) -> Option<Header> {
        let (product, inputs) = session.memo.recall(&self.key(session))?;
        let path = session.memo.file(&Digest::try_from(product.bytes).ok()?)?;
        Some(Header {
            path,
            inputs,
            view: View::new(session, &self.text()).ok()?,
            _scratch: None,
        })
    }

    /// The header, unless clang has anything to say of it or read a file of the user's for it.
    fn make(self, session: &Session) -> JobResult<Option<Header>> {
        let part = self.part;
        let key = self.key(session);
        let refusal = key.clone().with("refused");
        if session.memo.recall(&refusal).is_some() {
            return Ok(None);
        }
        let view = View::new(session, &self.text())?;
        let mut args = view.apply(session, &part.header_arguments());
        args.extend(strings(&["-include", SHOWN_PREAMBLE]));
        args.extend(strings(&["-S", "-emit-llvm", "-Xclang", "-emit-pch"]));
        // The cache knows the files by their contents.
        args.extend(strings(&["-Xclang", "-fno-pch-timestamp"]));
        // Otherwise each source instantiates all that the headers use, which is most of its time.
        args.push("-fpch-instantiate-templates".to_owned());
        let (made, read) = listed_run(session, &args, "-");
        let read = real_paths(session, read?);
        let is_fixed = |path: &String| is_toolchains(session, part, Path::new(path));
        let made = made.ok().filter(|made| made.warnings.is_empty());
        let made = made.filter(|_| read.iter().all(is_fixed));
        let includes = Includes::new(
            &session.probes,
            &session.headers.prelude(),
            read,
            &part.settings,
        );
        let trace = includes.with_probes(session, &part.macros());
        let Some(Product { bytes, .. }) = made else {
            session.memo.remember(&refusal, &Product::default(), &trace);
            return Ok(None);
        };
        let digest = digest(&bytes);
        let mut scratch = None;
        let path = match session.memo.store_file(&digest, &bytes) {
            Some(path) => path,
            None => scratch
                .insert(session.scratch_file("pch", &bytes)?)
                .to_path_buf(),
        };
        Ok(Some(Header {
            path,
            inputs: session.memo.remember(&key, &digest.to_vec().into(), &trace),
            view,
            _scratch: scratch,
        }))
    }
}

/// The files that show clang our headers and a preamble under [`SHOWN`].
struct View {
    overlay: Temporary,
    _preamble: Temporary,
}

impl View {
    fn new(session: &Session, preamble: &str) -> Result<Self> {
        let preamble = session.scratch_file("h", preamble.as_bytes())?;
        let entry = |kind: &str, name: &str, real: &str| {
            let real = real.replace('\\', "\\\\").replace('"', "\\\"");
            format!(r#"{{"type": "{kind}", "name": "{name}", "external-contents": "{real}"}}"#)
        };
        let overlay = format!(
            r#"{{"version": 0, "use-external-names": false, "roots": [{}, {}]}}"#,
            entry("directory-remap", SHOWN_HEADERS, session.headers.folder()),
            entry("file", SHOWN_PREAMBLE, utf8(&preamble)?),
        );
        Ok(Self {
            overlay: session.scratch_file("yaml", overlay.as_bytes())?,
            _preamble: preamble,
        })
    }

    /// `args`, with our headers in the place where they are shown.
    fn apply(&self, session: &Session, args: &[String]) -> Vec<String> {
        let real = session.headers.folder();
        let shown = args.iter().map(|arg| arg.replace(real, SHOWN_HEADERS));
        let mut args: Vec<_> = shown.collect();
        let in_macros = real.replacen(&session.out_dir, ".", 1);
        args.push(format!("-fmacro-prefix-map={SHOWN_HEADERS}={in_macros}"));
        args.extend(strings(&["-ivfsoverlay", &self.overlay.to_string_lossy()]));
        args
    }
}

/// The files on disk that clang has read by these paths.
fn real_paths(session: &Session, mut read: BTreeSet<String>) -> BTreeSet<String> {
    read.remove(SHOWN_PREAMBLE);
    let real = |path: String| match path.strip_prefix(SHOWN_HEADERS) {
        Some(rest) => format!("{}{rest}", session.headers.folder()),
        None => path,
    };
    read.into_iter().map(real).collect()
}
