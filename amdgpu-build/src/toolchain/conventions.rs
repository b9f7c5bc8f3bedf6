//! The compiler, wrapper and flags that `cc`'s variables give for this target.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use amdgpu_object::TRIPLE;

use crate::error::{Result, error};
use crate::sys::env;

/// A compiler, with what goes before and after it on a command line.
#[derive(Clone, Debug)]
pub(super) struct Invocation {
    pub wrapper: Option<OsString>,
    pub compiler: PathBuf,
    pub args: Vec<OsString>,
}

impl From<PathBuf> for Invocation {
    fn from(compiler: PathBuf) -> Self {
        Self {
            wrapper: None,
            compiler,
            args: Vec::new(),
        }
    }
}

/// Asks `cc`, which is shown `variables` but not the host's `CC` and `CFLAGS`. `None` if none of
/// them is set, since `cc` would start a compiler to learn nothing.
fn ask(variables: [&str; 2], compiler: Option<&Path>) -> Result<Option<cc::Tool>> {
    if variables.iter().all(|name| env::text(name).is_none()) {
        return Ok(None);
    }
    let shown = variables
        .into_iter()
        .chain(env::CC_SYNTAX)
        .chain(["PATH", "RUSTC_WRAPPER"]);
    let mut build = cc::Build::new();
    build.set_envs_snapshot(shown.filter_map(|name| Some((name, env::var(name)?))));
    build
        .target(TRIPLE)
        .host(TRIPLE)
        .opt_level(0)
        .debug(false)
        .no_default_flags(true)
        .inherit_rustflags(false);
    build.cargo_metadata(false).cargo_warnings(false);
    if let Some(compiler) = compiler {
        build.compiler(compiler);
    }
    let tool = build.try_get_compiler();
    tool.map(Some)
        .map_err(|cause| error!(Toolchain, "{} cannot be used: {cause}", variables[1]))
}

pub(super) fn compiler() -> Result<Option<Invocation>> {
    Ok(ask(env::CC, None)?.map(|tool| {
        let command = tool.to_command();
        let wrapper =
            (command.get_program() != tool.path()).then(|| command.get_program().to_owned());
        let own_args = command
            .get_args()
            .take(command.get_args().len() - tool.args().len());
        let args = own_args
            .skip(usize::from(wrapper.is_some()))
            .map(OsString::from)
            .collect();
        Invocation {
            wrapper,
            compiler: tool.path().to_owned(),
            args,
        }
    }))
}

pub(super) fn flags(compiler: &Path) -> Result<Vec<OsString>> {
    Ok(ask(env::CFLAGS, Some(compiler))?.map_or_else(Vec::new, |tool| tool.args().to_vec()))
}
