//! What the package being compiled calls `amdgpu-launch`. A derive, unlike `kernel!`, has no
//! `$crate`. The usual crate for this, `proc-macro-crate`, adds a tenth to a user's clean build.

use std::path::{Path, PathBuf};

use toml_span::Value;

const PACKAGE: &str = "amdgpu-launch";

/// The name of the crate in Rust code.
pub(crate) fn launch_crate() -> String {
    let folder = std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from);
    let name = folder.and_then(|folder| renamed(&folder));
    name.as_deref().unwrap_or(PACKAGE).replace('-', "_")
}

fn renamed(folder: &Path) -> Option<String> {
    let read = |folder: &Path| std::fs::read_to_string(folder.join("Cargo.toml")).ok();
    let is_ours =
        |entry: &Value<'_>| entry.pointer("/package").and_then(Value::as_str) == Some(PACKAGE);
    let is_ours_in_workspace = |name: &str| {
        let place = format!("/workspace/dependencies/{name}");
        folder
            .ancestors()
            .filter_map(read)
            .find_map(|text| Some(is_ours(toml_span::parse(&text).ok()?.pointer(&place)?)))
    };

    let text = read(folder)?;
    let manifest = toml_span::parse(&text).ok()?;
    let targets = manifest
        .pointer("/target")
        .and_then(Value::as_table)
        .into_iter()
        .flat_map(|targets| targets.values());
    let tables = std::iter::once(&manifest)
        .chain(targets)
        .flat_map(|section| {
            ["/dependencies", "/dev-dependencies"].map(|table| section.pointer(table)?.as_table())
        });
    let found = tables.flatten().flatten().find(|(key, entry)| {
        is_ours(entry)
            || entry.has_key("workspace") && is_ours_in_workspace(&key.name) == Some(true)
    });
    found.map(|(key, _)| key.name.to_string())
}

#[test]
fn a_renamed_dependency_is_found_in_each_form() {
    let root = tempfile::tempdir().unwrap();
    let member = root.path().join("member");
    std::fs::create_dir(&member).unwrap();
    let workspace = "[workspace.dependencies]\nlog = '1'\nshared = { package = 'amdgpu-launch' }";
    std::fs::write(root.path().join("Cargo.toml"), workspace).unwrap();
    for (manifest, name) in [
        (
            "[dependencies]\namdgpu-launch = '0.1'\nlog.workspace = true",
            None,
        ),
        (
            "\u{feff}[dependencies.gpu]\r\npackage = 'amdgpu-launch'\r\n",
            Some("gpu"),
        ),
        (
            "[target.'cfg(unix)'.dev-dependencies]\ngpu = {\n package = 'amdgpu-launch',\n}",
            Some("gpu"),
        ),
        (
            "[dependencies]\nlog.workspace = true\nshared.workspace = true",
            Some("shared"),
        ),
    ] {
        std::fs::write(member.join("Cargo.toml"), manifest).unwrap();
        assert_eq!(renamed(&member).as_deref(), name, "{manifest}");
    }
}
