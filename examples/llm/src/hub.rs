//! Downloads a model from Hugging Face, or from the hub that `HF_ENDPOINT` names.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

/// Gives a folder in the user's cache that has these files of the model.
pub fn fetch(model: &str, files: &[&str]) -> Result<PathBuf> {
    let cache = match env::var_os("XDG_CACHE_HOME") {
        Some(folder) if !folder.is_empty() => PathBuf::from(folder),
        _ => env::home_dir().context("HOME is not set")?.join(".cache"),
    };
    let folder = cache.join("amdgpu-llm").join(model);
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;

    #[allow(deprecated, reason = "ring builds far faster than the default, AWS-LC")]
    let ciphers = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(ciphers.into())
        .root_certs(RootCerts::PlatformVerifier)
        .build();
    let agent = Agent::config_builder().tls_config(tls).build().new_agent();

    let hub = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    for file in files {
        let (url, path) = (
            format!("{hub}/{model}/resolve/main/{file}"),
            folder.join(file),
        );
        if !path.exists() {
            eprintln!("downloading {url} to {}", folder.display());
            download(&agent, &url, &path)
                .with_context(|| format!("cannot download {url}; name a copy with --folder"))?;
        }
    }
    Ok(folder)
}

/// The file gets its name only once it is whole.
fn download(agent: &Agent, url: &str, path: &Path) -> Result<()> {
    let mut body = agent.get(url).call()?.into_body().into_reader();
    let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    io::copy(&mut body, &mut file)?;
    file.persist(path)?;
    Ok(())
}
