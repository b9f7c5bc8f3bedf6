//! A source, with the options and targets that are its own.

use std::path::{Path, PathBuf};

use amdgpu_object::TargetId;

use super::language::Language;
use super::options::{Values, option_methods};
use super::targets::Selection;
use crate::error::Result;

/// A file or a string to build, with options and targets of its own.
///
/// ```no_run
/// use amdgpu_build::{Build, Source};
///
/// Build::new()
///     .source(Source::file("kernels/sum_gfx8.s").targets(["gfx8"]))
///     .source(Source::file("kernels/sum_gfx9.s").targets(["gfx9"]).symbol("UNROLL", 4))
///     .source(Source::file("kernels/sum.cl").except(["gfx8", "gfx9"]))
///     .compile("sum");
/// ```
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) path: PathBuf,
    pub(crate) text: Option<String>,
    pub(crate) bundle_name: Option<String>,
    pub(crate) language: Option<Language>,
    pub(crate) instances: Vec<String>,
    pub(crate) only: Vec<Selection>,
    pub(crate) except: Vec<Selection>,
    pub(crate) values: Values,
}

impl Source {
    /// A file. Its extension gives its language.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self {
            path: path.as_ref().to_owned(),
            text: None,
            bundle_name: None,
            language: None,
            instances: Vec::new(),
            only: Vec::new(),
            except: Vec::new(),
            values: Values::default(),
        }
    }

    /// Source text, built as if it were in a file called `file_name`.
    ///
    /// The script then runs again when any file of the package changes, since the text may have
    /// come from one.
    pub fn string(file_name: &str, text: impl Into<String>) -> Self {
        Self {
            text: Some(text.into()),
            ..Self::file(file_name)
        }
    }

    /// States the language, whatever the extension.
    pub fn language(&mut self, language: Language) -> &mut Self {
        self.language = Some(language);
        self
    }

    /// Builds these instances of the kernel templates in a HIP or CUDA source. Each is written as
    /// it would be at the end of the file.
    ///
    /// ```
    /// # use amdgpu_build::Source;
    /// Source::file("kernels/scale.cu").instances(["scale<float, 4>", "scale<half, 8>"]);
    /// ```
    pub fn instances(&mut self, names: impl IntoIterator<Item: Into<String>>) -> &mut Self {
        self.instances.extend(names.into_iter().map(Into::into));
        self
    }

    /// Builds this source only for those of the build's targets that are listed here, by family
    /// (`gfx9`) or by target ID. Each call adds to the list.
    pub fn targets(&mut self, targets: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        self.only.push(Selection::new(targets));
        self
    }

    /// Leaves this source out for the listed families and target IDs. Each call adds to the list.
    pub fn except(&mut self, targets: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        self.except.push(Selection::new(targets));
        self
    }

    /// Names its bundle in [`compile_each`](crate::Build::compile_each), in place of the file's
    /// stem. Sources that are given the same name share a bundle.
    pub fn bundle_name(&mut self, name: &str) -> &mut Self {
        self.bundle_name = Some(name.to_owned());
        self
    }

    option_methods!();

    pub(crate) fn is_for(&self, target: &TargetId) -> Result<bool> {
        let mut is_listed = self.only.is_empty();
        for selection in &self.only {
            is_listed |= selection.contains(target)?;
        }
        for selection in &self.except {
            is_listed &= !selection.contains(target)?;
        }
        Ok(is_listed)
    }
}

impl AsRef<Source> for Source {
    fn as_ref(&self) -> &Source {
        self
    }
}
