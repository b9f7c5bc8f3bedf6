//! Finding bundles in a file: a code object, a bundle, or a program with bundles in it.

use std::fs;
use std::path::{Path, PathBuf};

use amdgpu_object::{Bundle, CodeObject, TargetId};
use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;

use crate::output::{self, list};

/// How many things that start like a bundle, but are none, a program may hold.
const MAX_FALSE_STARTS: usize = 64;

/// A file's contents.
#[derive(Debug)]
pub struct Input {
    path: PathBuf,
    bytes: Vec<u8>,
}

/// A bundle in a file.
#[derive(Debug)]
pub struct Found<'a> {
    /// Counted from 1.
    pub number: usize,
    pub offset: usize,
    pub bundle: Bundle<'a>,
}

impl Input {
    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = || format!("cannot read `{}`", path.display());
        ensure!(
            fs::metadata(path).with_context(unreadable)?.is_file(),
            "`{}` is not a regular file",
            path.display()
        );
        Ok(Self {
            path: path.to_owned(),
            bytes: fs::read(path).with_context(unreadable)?,
        })
    }

    /// Visits each bundle in turn, so that only one is ever decompressed.
    pub fn each_bundle(&self, mut visit: impl FnMut(Found) -> Result<()>) -> Result<()> {
        let path = self.path.display();
        let mut starts: Vec<_> = Bundle::MAGICS
            .iter()
            .flat_map(|magic| memmem::find_iter(&self.bytes, magic))
            .collect();
        starts.sort_unstable();
        if starts.first() == Some(&0) || CodeObject::parse(&self.bytes).is_ok() {
            let bundle =
                Bundle::parse(&self.bytes).with_context(|| format!("cannot use `{path}`"))?;
            if starts.last().is_none_or(|&last| last < bundle.stored_len()) {
                return visit(Found {
                    number: 1,
                    offset: 0,
                    bundle,
                });
            }
        }

        let (mut number, mut end, mut failures) = (0, 0, Vec::new());
        for offset in starts {
            if offset < end {
                continue;
            }
            match Bundle::parse(&self.bytes[offset..]) {
                Ok(bundle)
                    if bundle.targets().next().is_some()
                        || !bundle.foreign_entries().is_empty() =>
                {
                    (number, end) = (number + 1, offset + bundle.stored_len());
                    visit(Found {
                        number,
                        offset,
                        bundle,
                    })?;
                }
                Ok(_) => {}
                // A program that reads bundles has their magic strings as constants.
                Err(cause) => failures.push(cause),
            }
            ensure!(
                failures.len() <= MAX_FALSE_STARTS,
                "`{path}` has over {MAX_FALSE_STARTS} damaged bundles: {}",
                failures[0]
            );
        }
        match Bundle::parse(&self.bytes) {
            Err(cause) if number == 0 => {
                bail!("`{path}` has no bundle in it, and is not one: {cause}")
            }
            _ => Ok(()),
        }
    }
}

/// The options that pick one code object out of a file.
#[derive(Debug, clap::Args)]
pub struct Selection {
    /// A code object, a bundle, or a program or library with bundles in it
    file: PathBuf,
    /// The target, or the GPU, whose object to take; needed if there are several
    #[arg(short, long)]
    target: Option<TargetId>,
    /// In a program with several bundles, the one that has this kernel
    #[arg(short, long, value_name = "NAME")]
    kernel: Option<String>,
    /// In a program with several bundles, the one with this number in `inspect`
    #[arg(short, long, value_name = "NUMBER")]
    bundle: Option<usize>,
}

impl Selection {
    pub fn object(&self) -> Result<Vec<u8>> {
        let (mut count, mut matches, mut first) = (0, Vec::new(), None);
        Input::read(&self.file)?.each_bundle(|Found { number, bundle, .. }| {
            count = number;
            let has_kernel = |name: &String| {
                let signatures = bundle.signatures()?;
                let mut variants = signatures.kernels().flat_map(|(_, variants)| variants);
                anyhow::Ok(variants.any(|variant| is_called(&variant.signature, name)))
            };
            if self.bundle.is_none_or(|wanted| wanted == number)
                && self.kernel.as_ref().map_or(Ok(true), has_kernel)?
            {
                matches.push(number);
                first.get_or_insert_with(|| self.object_of(&bundle));
            }
            Ok(())
        })?;
        let file = self.file.display();
        ensure!(
            matches.len() <= 1,
            "`{file}` has bundles {}; choose one with --bundle or --kernel",
            list(matches)
        );
        first.with_context(|| {
            format!(
                "none of the {count} bundles in `{file}` fits --bundle and --kernel; \
                 `cargo amdgpu inspect` lists them"
            )
        })?
    }

    fn object_of(&self, bundle: &Bundle) -> Result<Vec<u8>> {
        let targets = list(bundle.targets());
        let Some(wanted) = &self.target else {
            return match bundle.objects().collect::<Vec<_>>()[..] {
                [(_, bytes)] => Ok(bytes.to_vec()),
                [] => bail!(
                    "the bundle has no code for a known AMD GPU, only {}",
                    list(bundle.foreign_entries())
                ),
                _ => bail!("the bundle has code for {targets}; choose one with --target"),
            };
        };
        let (target, bytes) = object_for(bundle, wanted).with_context(|| {
            format!("the bundle has no one object for {wanted}; it has {targets}")
        })?;
        if target != *wanted {
            output::status("Using", format_args!("the {target} object"));
        }
        Ok(bytes.to_vec())
    }
}

/// The object that a GPU of this ID would get, or else the only one for its processor.
pub fn object_for<'a>(bundle: &'a Bundle, wanted: &TargetId) -> Option<(TargetId, &'a [u8])> {
    bundle.best_match(wanted).or_else(|| {
        let mut narrower = bundle.objects().filter(|(target, _)| {
            target.processor() == wanted.processor() && wanted.runs_on(target)
        });
        narrower.next().filter(|_| narrower.next().is_none())
    })
}

/// Whether `name` is the kernel's symbol or its name in the source.
pub fn is_called(signature: &amdgpu_object::signature::Signature, name: &str) -> bool {
    signature.name == name || signature.display_name() == name
}
