//! Compiler options, which a build, a source and a set of targets can each have.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use amdgpu_object::{CodeObjectVersion, TargetId};

use super::targets::Selection;
use crate::error::Result;

/// The number of lanes in a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaveSize {
    /// The default from gfx10 on. Older GPUs do not have it.
    Wave32,
    /// Every GPU has it.
    Wave64,
}

/// What becomes of denormal `float` values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denormals {
    /// They keep their value: the default, except on gfx8.
    Preserve,
    /// They count as zero.
    Flush,
}

/// The version of OpenCL C for `.cl` files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OpenClVersion {
    /// OpenCL C 1.2.
    V1_2,
    /// OpenCL C 2.0. With no version set, a source gets this unless it compiles only as 1.2.
    V2_0,
    /// OpenCL C 3.0.
    V3_0,
}

/// One file's LLVM IR for one target, as [`Build::map_ir`](crate::Build::map_ir) sees it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Ir<'a> {
    /// The module in LLVM's text form.
    pub text: String,
    /// The target that it is being built for.
    pub target: TargetId,
    /// The source that it came from.
    pub source: &'a Path,
}

#[derive(Clone)]
pub(crate) enum IrStep {
    Passes(String),
    Closure(Arc<dyn Fn(&mut Ir<'_>) + Send + Sync>),
}

impl fmt::Debug for IrStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passes(passes) => f.write_str(passes),
            Self::Closure(_) => f.write_str("<closure>"),
        }
    }
}

/// The options that [`Build::for_targets`](crate::Build::for_targets) gives to some targets.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) values: Values,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    pub include_dirs: Vec<PathBuf>,
    pub defines: Vec<(String, Option<String>)>,
    pub symbols: Vec<(String, i64)>,
    pub flags: Vec<std::ffi::OsString>,
    pub opt_level: Option<u32>,
    pub debug: Option<bool>,
    pub wave_size: Option<WaveSize>,
    pub fast_math: Option<bool>,
    pub denormals: Option<Denormals>,
    pub code_object_version: Option<CodeObjectVersion>,
    pub opencl_version: Option<OpenClVersion>,
    pub max_workgroup_size: Option<u32>,
    pub ir_steps: Vec<IrStep>,
    pub pass_plugins: Vec<PathBuf>,
    pub conditional: Vec<(Selection, Values)>,
}

impl Values {
    /// Whether `map_ir` was called, for any target.
    pub fn has_closure(&self) -> bool {
        let is_closure = |step: &IrStep| matches!(step, IrStep::Closure(_));
        self.ir_steps.iter().any(is_closure)
            || self
                .conditional
                .iter()
                .any(|(_, values)| values.has_closure())
    }

    /// Lays `other`, as it is for `target`, over these.
    pub fn overlay(&mut self, other: &Self, target: &TargetId) -> Result<()> {
        self.include_dirs.extend_from_slice(&other.include_dirs);
        for (name, value) in &other.defines {
            self.defines.retain(|(earlier, _)| earlier != name);
            self.defines.push((name.clone(), value.clone()));
        }
        for (name, value) in &other.symbols {
            self.symbols.retain(|(earlier, _)| earlier != name);
            self.symbols.push((name.clone(), *value));
        }
        self.flags.extend_from_slice(&other.flags);
        self.opt_level = other.opt_level.or(self.opt_level);
        self.debug = other.debug.or(self.debug);
        self.wave_size = other.wave_size.or(self.wave_size);
        self.fast_math = other.fast_math.or(self.fast_math);
        self.denormals = other.denormals.or(self.denormals);
        self.code_object_version = other.code_object_version.or(self.code_object_version);
        self.opencl_version = other.opencl_version.or(self.opencl_version);
        self.max_workgroup_size = other.max_workgroup_size.or(self.max_workgroup_size);
        self.ir_steps.extend_from_slice(&other.ir_steps);
        self.pass_plugins.extend_from_slice(&other.pass_plugins);
        for (selection, values) in &other.conditional {
            if selection.contains(target)? {
                self.overlay(values, target)?;
            }
        }
        Ok(())
    }
}

/// The setters of a type with a `values` field.
macro_rules! option_methods {
    () => {
        /// Adds a folder to search for `#include` and `.include` files.
        pub fn include(&mut self, dir: impl AsRef<std::path::Path>) -> &mut Self {
            self.values.include_dirs.push(dir.as_ref().to_owned());
            self
        }

        /// Defines a preprocessor macro, in place of an earlier one of that name.
        pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
            self.values
                .defines
                .push((name.to_owned(), value.into().map(str::to_owned)));
            self
        }

        /// Defines an assembler symbol, as `-defsym` does.
        pub fn symbol(&mut self, name: &str, value: i64) -> &mut Self {
            self.values.symbols.push((name.to_owned(), value));
            self
        }

        /// Adds one argument for clang. The device libraries follow the flags that concern them.
        pub fn flag(&mut self, flag: impl AsRef<std::ffi::OsStr>) -> &mut Self {
            self.values.flags.push(flag.as_ref().to_owned());
            self
        }

        /// Adds several arguments for clang.
        pub fn flags(
            &mut self,
            flags: impl IntoIterator<Item: AsRef<std::ffi::OsStr>>,
        ) -> &mut Self {
            flags.into_iter().fold(self, Self::flag)
        }

        /// Sets the optimisation level, from 0 to 3. The default is 3 in every Cargo profile.
        pub fn opt_level(&mut self, level: u32) -> &mut Self {
            self.values.opt_level = Some(level);
            self
        }

        /// Adds debug information. It is off in every Cargo profile, as it can change the code.
        pub fn debug(&mut self, debug: bool) -> &mut Self {
            self.values.debug = Some(debug);
            self
        }

        /// Sets the wave size. The default is the target's own.
        pub fn wave_size(&mut self, size: $crate::WaveSize) -> &mut Self {
            self.values.wave_size = Some(size);
            self
        }

        /// Allows optimisations that lose precision and assume no infinities or NaNs.
        pub fn fast_math(&mut self, fast: bool) -> &mut Self {
            self.values.fast_math = Some(fast);
            self
        }

        /// Sets what becomes of denormal `float` values.
        pub fn denormals(&mut self, denormals: $crate::Denormals) -> &mut Self {
            self.values.denormals = Some(denormals);
            self
        }

        /// Sets the code object version. The default is v4, which every runtime loads, and v6 for
        /// generic targets, which need it.
        pub fn code_object_version(&mut self, version: $crate::CodeObjectVersion) -> &mut Self {
            self.values.code_object_version = Some(version);
            self
        }

        /// Sets the language version of `.cl` files.
        pub fn opencl_version(&mut self, version: $crate::OpenClVersion) -> &mut Self {
            self.values.opencl_version = Some(version);
            self
        }

        /// Sets the most work-items that a group may have, up to 1024, for kernels that do not say.
        /// The default is 256 in OpenCL and 1024 in HIP. Larger groups leave fewer registers.
        pub fn max_workgroup_size(&mut self, size: u32) -> &mut Self {
            self.values.max_workgroup_size = Some(size);
            self
        }

        /// Runs `opt -passes=PIPELINE` over each file's IR, before it is linked and optimised.
        pub fn ir_passes(&mut self, pipeline: &str) -> &mut Self {
            self.values
                .ir_steps
                .push($crate::config::options::IrStep::Passes(pipeline.to_owned()));
            self
        }

        /// Loads an LLVM pass plug-in, both into [`ir_passes`](Self::ir_passes) and into clang's
        /// own pipeline.
        pub fn pass_plugin(&mut self, library: impl AsRef<std::path::Path>) -> &mut Self {
            self.values.pass_plugins.push(library.as_ref().to_owned());
            self
        }

        /// Lets a closure read or change each file's IR, before it is linked and optimised.
        /// Closures and [`ir_passes`](Self::ir_passes) run in the order given.
        pub fn map_ir(
            &mut self,
            edit: impl Fn(&mut $crate::Ir<'_>) + Send + Sync + 'static,
        ) -> &mut Self {
            self.values
                .ir_steps
                .push($crate::config::options::IrStep::Closure(
                    std::sync::Arc::new(edit),
                ));
            self
        }

        /// Sets options for some targets only: families such as `gfx9`, or target IDs.
        pub fn for_targets(
            &mut self,
            targets: impl IntoIterator<Item: AsRef<str>>,
            set: impl FnOnce(&mut $crate::Options) -> &mut $crate::Options,
        ) -> &mut Self {
            let values = set(&mut $crate::Options::default()).values.clone();
            self.values
                .conditional
                .push(($crate::config::targets::Selection::new(targets), values));
            self
        }
    };
}
pub(crate) use option_methods;

impl Options {
    option_methods!();
}
