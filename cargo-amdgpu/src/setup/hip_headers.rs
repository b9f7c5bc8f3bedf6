//! Installs HIP's headers. conda-forge has none, so they come from a distribution's package.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::steps::{as_root, data_folder, package_manager, replace, step};
use crate::{output, process};

const PACKAGE: &str = "libamdhip64-dev";

/// A distribution that uses apt, and its suite with the latest packages.
struct Distribution {
    keyring: &'static str,
    suite: &'static str,
    component: &'static str,
}

/// Ubuntu can have Debian's keyring too, so it comes first.
const DISTRIBUTIONS: [Distribution; 2] = [
    Distribution {
        keyring: "/usr/share/keyrings/ubuntu-archive-keyring.gpg",
        suite: "devel",
        component: "universe",
    },
    Distribution {
        keyring: "/usr/share/keyrings/debian-archive-keyring.gpg",
        suite: "testing",
        component: "main",
    },
];

pub fn install(dry_run: bool) -> Result<()> {
    let line = match package_manager() {
        Some("apt-get") => return unpack_latest(dry_run),
        Some("dnf") => "dnf install --assumeyes rocm-hip-devel",
        Some("pacman") => "pacman --sync --needed --noconfirm hip-runtime-amd",
        Some(_) => "zypper --non-interactive install rocm-hip-devel",
        None => bail!("found no known package manager; install ROCm or the HIP SDK"),
    };
    output::status(
        "Installing",
        "this distribution's HIP headers, which needs root",
    );
    as_root(line, dry_run)
}

/// Unpacks the headers of the distribution's next release for this user. A stable release's are
/// too old. Apt checks the signatures, and keeps all of its state in a temporary folder.
fn unpack_latest(dry_run: bool) -> Result<()> {
    let mut known = DISTRIBUTIONS.iter();
    let Distribution {
        keyring,
        suite,
        component,
    } = known
        .find(|distribution| Path::new(distribution.keyring).is_file())
        .context("this system has neither Debian's nor Ubuntu's archive keyring")?;
    let mirror = mirror()?;
    let folder = data_folder()?.join("hip");
    output::status(
        "Installing",
        format_args!(
            "HIP's headers from the suite `{suite}` into {}",
            folder.display()
        ),
    );

    let work = tempfile::tempdir().context("cannot make a temporary folder")?;
    let work = work.path();
    let source =
        format!("deb [signed-by={keyring} target=Packages] {mirror} {suite} {component}\n");
    fs::write(work.join("sources.list"), source)?;
    fs::write(work.join("status"), "")?;
    fs::create_dir_all(work.join("lists/partial"))?;
    // The system's own hooks would act on the system.
    let settings = "#clear APT::Update;\nAPT::Sandbox::User \"root\";\n";
    fs::write(work.join("apt.conf"), settings)?;
    for action in [&["update", "--error-on=any"][..], &["download", PACKAGE]] {
        let mut apt = Command::new("apt-get");
        apt.current_dir(work)
            .args(["-qq", "-c", "apt.conf"])
            .args(action);
        for (option, name) in [
            ("Dir::Etc::SourceList", "sources.list"),
            ("Dir::Etc::SourceParts", "none"),
            ("Dir::State::Lists", "lists"),
            ("Dir::State::Status", "status"),
            ("Dir::Cache", ""),
        ] {
            apt.arg(format!("-o{option}={}", work.join(name).display()));
        }
        match dry_run {
            true => step(&mut apt, true)?,
            false => process::run(&mut apt)?,
        }
    }
    if dry_run {
        return Ok(());
    }

    let mut files = fs::read_dir(work)?.flatten().map(|entry| entry.path());
    let package = files
        .find(|path| path.extension().is_some_and(|extension| extension == "deb"))
        .with_context(|| format!("apt-get did not download {PACKAGE}"))?;
    replace(&folder, || {
        process::run(
            Command::new("dpkg-deb")
                .arg("--extract")
                .arg(package)
                .arg(&folder),
        )?;
        Ok(fs::rename(
            folder.join("usr/include"),
            folder.join("include"),
        )?)
    })
}

/// The mirror from which this system takes its own release.
fn mirror() -> Result<String> {
    let system = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let format = ["--format", "$(RELEASE) $(REPO_URI)"];
    let mut apt = Command::new("apt-get");
    let sources = process::stdout(apt.args(["indextargets", "--no-release-info"]).args(format))?;
    for (release, mirror) in sources.lines().filter_map(|line| line.split_once(' ')) {
        // Other publishers' repositories have the release's name too, but no `-updates` beside it.
        let is_own = system.contains(&format!("CODENAME={release}\n"))
            && sources.contains(&format!("{release}-updates {mirror}\n"));
        if is_own || ["testing", "unstable", "sid"].contains(&release) {
            return Ok(mirror.to_owned());
        }
    }
    let first = sources.lines().find_map(|line| line.split_once(' '));
    Ok(first.context("apt has no sources")?.1.to_owned())
}
