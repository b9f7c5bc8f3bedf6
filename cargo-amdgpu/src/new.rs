//! `new`: a crate with a kernel and a test.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{output, process};

const FILES: [(&str, &str); 3] = [
    ("build.rs", include_str!("../template/build.rs")),
    ("kernels/saxpy.cl", include_str!("../template/saxpy.cl")),
    ("src/main.rs", include_str!("../template/main.rs")),
];

const PROFILE: &str = "
# Keeps the simulator fast in `cargo test`.
[profile.dev.package.amdgpu-sim]
opt-level = 3
debug-assertions = false
overflow-checks = false
";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder to make
    folder: PathBuf,
    /// The package's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// Take the amdgpu crates from this checkout [default: the one that this program was built
    /// from, if it is still there, or else crates.io]
    #[arg(long, value_name = "FOLDER")]
    checkout: Option<PathBuf>,
    /// Take the amdgpu crates from this git repository
    #[arg(long, value_name = "URL", conflicts_with = "checkout")]
    git: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let (launch, build) = (
        args.dependency("amdgpu-launch")?,
        args.dependency("amdgpu-build")?,
    );
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo
        .args(["new", "--quiet", "--bin"])
        .args(args.name.iter().flat_map(|name| ["--name", name]));
    process::stdout(cargo.arg("--").arg(&args.folder))?;

    let tables = format!(
        "[dependencies]\n# \"sim\": also runs with no GPU\namdgpu-launch = \
         {{ {launch}, features = [\"sim\"] }}\n\n\
         [build-dependencies]\namdgpu-build = {{ {build} }}"
    );
    let manifest =
        fs::read_to_string(args.folder.join("Cargo.toml"))?.replacen("[dependencies]", &tables, 1)
            + PROFILE;
    fs::create_dir(args.folder.join("kernels"))?;
    for (name, text) in FILES.into_iter().chain([("Cargo.toml", &*manifest)]) {
        output::write(Some(&args.folder.join(name)), text.as_bytes())?;
    }
    output::status(
        "Created",
        format_args!(
            "`{}`; try `cargo run` and `cargo test` in it",
            args.folder.display()
        ),
    );
    Ok(())
}

impl Args {
    /// The key of a dependency's table that says where it comes from.
    fn dependency(&self, package: &str) -> Result<String> {
        // JSON's strings are also TOML's.
        if let Some(url) = &self.git {
            return Ok(format!("git = {}", serde_json::to_string(url)?));
        }
        let own = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(package);
        let folder = self
            .checkout
            .as_ref()
            .map_or(own, |checkout| checkout.join(package));
        if !folder.join("Cargo.toml").is_file() {
            ensure!(
                self.checkout.is_none(),
                "there is no crate in `{}`; --checkout takes the root of a checkout",
                folder.display()
            );
            return Ok(format!("version = \"{}\"", env!("CARGO_PKG_VERSION")));
        }
        let path = serde_json::to_string(&std::path::absolute(folder)?);
        Ok(format!(
            "path = {}",
            path.context("the checkout's path is not valid Unicode")?
        ))
    }
}
