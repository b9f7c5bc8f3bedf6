//! The options of a bundle, as lines of its record.
//!
//! These words are a stored format. An option that is not set has no line, so a new one leaves old
//! records as they are.

use std::fmt::Debug;

use amdgpu_object::TargetId;

use super::portable::Portable;
use crate::config::{Build, IrStep, Source, Values, targets};
use crate::error::{Result, bail};
use crate::sys::env;

/// All but the files' contents that decides the bundle of `sources`, or why a record cannot hold that.
pub(crate) fn options(
    build: &Build,
    sources: &[&Source],
    portable: &Portable,
) -> Result<Vec<String>> {
    for variable in env::CFLAGS.into_iter().chain(env::CC) {
        if env::text(variable).is_some() {
            bail!(
                Config,
                "{variable} is set, and other people's builds lack it; unset it, and give any flags \
                 in the build script and the compiler in AMDGPU_CLANG"
            );
        }
    }
    if build.keep_intermediates {
        bail!(Config, "`keep_intermediates` needs a compiler; turn it off");
    }
    let mut lines = Lines {
        all: Vec::new(),
        portable,
    };
    if let Some(list) = &build.targets {
        if TargetId::split_list(list).any(targets::is_native) {
            bail!(
                Config,
                "the target `native` differs between machines; name the targets"
            );
        }
        let mut names = Vec::from_iter(targets::parse(list)?.iter().map(TargetId::to_string));
        names.sort();
        lines.all.push(format!("targets {}", names.join(" ")));
    }
    lines.values("", &build.values)?;
    for source in sources {
        lines.source(source)?;
    }
    Ok(lines.all)
}

/// How two lists of options differ, if they do.
pub(crate) fn first_difference(recorded: &[String], now: &[String]) -> Option<String> {
    let at = recorded.iter().zip(now).take_while(|(a, b)| a == b).count();
    match (recorded.get(at), now.get(at)) {
        (None, None) => None,
        (Some(old), Some(new)) if !now.contains(old) && !recorded.contains(new) => {
            Some(format!("the option `{old}` is now `{new}`"))
        }
        (_, Some(new)) if !recorded.contains(new) => Some(format!("the option `{new}` is new")),
        (Some(old), _) if !now.contains(old) => Some(format!("the option `{old}` is gone")),
        _ => Some("its options are in another order".into()),
    }
}

struct Lines<'a> {
    all: Vec<String>,
    portable: &'a Portable,
}

impl Lines<'_> {
    /// `escape_default` is used because what `Debug` escapes depends on Rust's version.
    fn quoted(&self, text: impl AsRef<std::ffi::OsStr>) -> String {
        let text = self.portable.text(&text.as_ref().to_string_lossy());
        format!("\"{}\"", text.escape_default())
    }

    fn source(&mut self, source: &Source) -> Result<()> {
        let Source {
            path,
            text,
            bundle_name: _,
            language,
            instances,
            only,
            except,
            values,
        } = source;
        let name = format!("source {}", self.quoted(path));
        let mut own = Vec::new();
        if let Some(text) = text {
            own.push(format!("text {}", self.portable.hash_generated(text)));
        }
        own.extend(setting("language", language));
        for instance in instances {
            own.push(format!("instance {}", self.quoted(instance)));
        }
        for (word, selections) in [("targets", only), ("except", except)] {
            for selection in selections {
                own.push(format!("{word} {}", selection.names()?));
            }
        }
        let scope = format!("{name}: ");
        self.all.push(name);
        self.all.extend(own.iter().map(|line| scope.clone() + line));
        self.values(&scope, values)
    }

    fn values(&mut self, scope: &str, values: &Values) -> Result<()> {
        let Values {
            include_dirs,
            defines,
            symbols,
            flags,
            opt_level,
            debug,
            wave_size,
            fast_math,
            denormals,
            code_object_version,
            opencl_version,
            max_workgroup_size,
            ir_steps,
            pass_plugins,
            conditional,
        } = values;
        let mut own = Vec::new();
        for folder in include_dirs {
            own.push(format!("include {}", self.quoted(folder)));
        }
        for (name, value) in defines {
            let value = value
                .as_ref()
                .map(|value| format!(" {}", self.quoted(value)));
            own.push(format!(
                "define {}{}",
                self.quoted(name),
                value.unwrap_or_default()
            ));
        }
        for (name, value) in symbols {
            own.push(format!("symbol {} {value}", self.quoted(name)));
        }
        for flag in flags {
            own.push(format!("flag {}", self.quoted(flag)));
        }
        let settings = [
            setting("opt_level", opt_level),
            setting("debug", debug),
            setting("wave_size", wave_size),
            setting("fast_math", fast_math),
            setting("denormals", denormals),
            setting("code_object_version", code_object_version),
            setting("opencl_version", opencl_version),
            setting("max_workgroup_size", max_workgroup_size),
        ];
        own.extend(settings.into_iter().flatten());
        for step in ir_steps {
            let IrStep::Passes(pipeline) = step else {
                bail!(
                    Config,
                    "nothing can tell whether the closure of `map_ir` has changed; use `ir_passes`, \
                     keep the changed IR as a source, or give this bundle no `prebuilt_dir`"
                );
            };
            own.push(format!("ir_passes {}", self.quoted(pipeline)));
        }
        for plugin in pass_plugins {
            own.push(format!("pass_plugin {}", self.quoted(plugin)));
        }
        self.all
            .extend(own.iter().map(|line| format!("{scope}{line}")));
        for (selection, values) in conditional {
            self.values(&format!("{scope}for {}: ", selection.names()?), values)?;
        }
        Ok(())
    }
}

fn setting(name: &str, value: &Option<impl Debug>) -> Option<String> {
    Some(format!("{name} {:?}", value.as_ref()?))
}
