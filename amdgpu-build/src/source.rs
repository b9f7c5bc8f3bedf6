//! Sources and their languages.

use std::path::{Path, PathBuf};

use amdgpu_object::TargetId;

use crate::Result;
use crate::error::bail;
use crate::options::{Values, option_methods};
use crate::targets::Selection;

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
    only: Option<Selection>,
    except: Option<Selection>,
    pub(crate) values: Values,
}

impl Source {
    /// A file. Its extension gives its language.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self {
            path: path.as_ref().to_owned(),
            text: None,
            bundle_name: None,
            only: None,
            except: None,
            values: Values::default(),
        }
    }

    /// Source text, built as if it were in a file called `file_name`.
    pub fn string(file_name: &str, text: impl Into<String>) -> Self {
        Self {
            text: Some(text.into()),
            ..Self::file(file_name)
        }
    }

    /// Builds this source only for those of the build's targets that are listed here, by family
    /// (`gfx9`) or by target ID.
    pub fn targets(&mut self, targets: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        self.only = Some(Selection::new(targets));
        self
    }

    /// Leaves this source out for the listed families and target IDs.
    pub fn except(&mut self, targets: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        self.except = Some(Selection::new(targets));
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
        let only = self
            .only
            .as_ref()
            .map_or(Ok(true), |only| only.contains(target))?;
        let except = self
            .except
            .as_ref()
            .map_or(Ok(false), |except| except.contains(target))?;
        Ok(only && !except)
    }
}

impl AsRef<Source> for Source {
    fn as_ref(&self) -> &Source {
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    OpenCl,
    OpenClCpp,
    Hip,
    Ir,
    Assembly,
    /// A code object, a relocatable object or a bundle.
    Prebuilt,
}

impl Language {
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_ascii_lowercase();
        Ok(match &*extension {
            "cl" | "ocl" => Self::OpenCl,
            "clcpp" => Self::OpenClCpp,
            "hip" => Self::Hip,
            "ll" | "bc" => Self::Ir,
            "s" | "asm" => Self::Assembly,
            "co" | "hsaco" | "hipfb" | "o" => Self::Prebuilt,
            _ => bail!(
                Config,
                "the extension of {} names no language; use .cl, .clcpp, .hip, .ll, .bc, .s or .S \
                 for a source, or .co, .hsaco, .o or .hipfb for a prebuilt file",
                path.display()
            ),
        })
    }

    pub fn is_opencl(self) -> bool {
        matches!(self, Self::OpenCl | Self::OpenClCpp)
    }

    /// Whether clang makes LLVM IR of it.
    pub fn is_compiled(self) -> bool {
        !matches!(self, Self::Assembly | Self::Prebuilt)
    }
}
