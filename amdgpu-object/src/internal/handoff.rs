//! How a build script tells `kernel!` about its bundles.
//!
//! Each bundle is one `cargo:rustc-env` variable. Cargo forgets those whenever it runs the script
//! again, so a file that an earlier run left in `OUT_DIR` is never picked up.

use crate::error::{Result, bail, error};

const PREFIX: &str = "AMDGPU_BUNDLE_";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const STAND_IN: &str = "stand-in";

/// One bundle of the package being built.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handoff {
    /// The name given to `compile`.
    pub name: String,
    /// The file, or `None` for the stand-in of a documentation build with no compiler.
    pub file: Option<BundleFile>,
}

/// A bundle on disk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BundleFile {
    /// The absolute path.
    pub path: String,
    /// A cryptographic hash of the contents, cut to 128 bits.
    pub hash: u128,
}

impl Handoff {
    /// The variable's name. Bundle names are free text, so it holds them in hexadecimal.
    pub fn variable(&self) -> String {
        self.name.bytes().fold(PREFIX.to_owned(), |text, byte| {
            text + &format!("{byte:02X}")
        })
    }

    /// The line for the build script to print.
    pub fn cargo_line(&self) -> Result<String> {
        // Cargo trims the line, so the free text goes between fixed fields.
        let value = match &self.file {
            Some(BundleFile { path, .. }) if path.contains(['\n', '\r']) => {
                bail!("Cargo cannot pass on the path {path:?}; use one with no line break")
            }
            Some(BundleFile { path, hash }) => format!("{path};{hash:032x}"),
            None => STAND_IN.to_owned(),
        };
        Ok(format!(
            "cargo:rustc-env={}={VERSION};{value}",
            self.variable()
        ))
    }

    /// Reads an environment variable back. `None` if it is not about a bundle.
    pub fn from_variable(name: &str, value: &str) -> Option<Result<Self>> {
        let hex = name.strip_prefix(PREFIX)?;
        let bytes = (0..hex.len())
            .step_by(2)
            .map(|i| u8::from_str_radix(hex.get(i..i + 2)?, 16).ok());
        let name = String::from_utf8(bytes.collect::<Option<_>>()?).ok()?;
        let (version, rest) = value.split_once(';')?;
        if version != VERSION {
            return Some(Err(error!(
                "bundle `{name}` comes from amdgpu-build {version}, but this is amdgpu-launch \
                 {VERSION}; give both the same version in Cargo.toml"
            )));
        }
        let file = match rest.rsplit_once(';') {
            Some((path, hash)) => Some(BundleFile {
                path: path.to_owned(),
                hash: u128::from_str_radix(hash, 16).ok()?,
            }),
            None if rest == STAND_IN => None,
            None => return None,
        };
        Some(Ok(Self { name, file }))
    }
}
