//! The command line: from text to tokens, and back.

mod hub;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use amdgpu_launch::Device;
use anyhow::{Context, Error, Result};
use clap::{Parser, ValueEnum};
use half::{bf16, f16};
use llm::{Config, Float, Model, Session};
use tokenizers::{DecodeOptions, EncodeOptions};

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

/// Continues a text with SmolLM2-135M, always by the likeliest token.
#[derive(Parser)]
struct Args {
    #[arg(default_value = "The capital of France is")]
    prompt: String,
    /// The most tokens to add
    #[arg(long, default_value_t = 10)]
    tokens: u16,
    /// The type of the weights and activations
    #[arg(long, default_value = "bf16")]
    dtype: DType,
    /// A folder with config.json, tokenizer.json and model.safetensors, in place of the download
    #[arg(long)]
    folder: Option<PathBuf>,
}

#[derive(Clone, ValueEnum)]
enum DType {
    F32,
    F16,
    Bf16,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let gpu = Device::open()?;
    let folder = match &args.folder {
        Some(folder) => folder.clone(),
        None => hub::fetch("HuggingFaceTB/SmolLM2-135M", &FILES)?,
    };
    match args.dtype {
        DType::F32 => generate::<f32>(&gpu, &folder, &args),
        DType::F16 => generate::<f16>(&gpu, &folder, &args),
        DType::Bf16 => generate::<bf16>(&gpu, &folder, &args),
    }
}

fn generate<T: Float>(gpu: &Device, folder: &Path, args: &Args) -> Result<()> {
    let start = Instant::now();
    let [config, tokenizer, weights] = FILES.map(|name| {
        let path = folder.join(name);
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    });
    let config = Config::parse(&config?).context("cannot use config.json")?;
    let end_of_text = config.eos_token_id;
    let tokenizer = tokenizers::from_bytes(tokenizer?)
        .map_err(Error::from_boxed)
        .context("cannot use tokenizer.json")?;
    let encodings = tokenizer
        .encode(args.prompt.as_str(), &EncodeOptions::default())
        .wait()
        .map_err(Error::from_boxed)?;
    let prompt = encodings[0].ids();
    let (&last, earlier) = prompt.split_last().context("the prompt is empty")?;

    let model =
        Model::<T>::load(gpu, config, &weights?).context("cannot load model.safetensors")?;
    let mut session = Session::new(gpu, &model, earlier.len() + usize::from(args.tokens))?;
    session.record(gpu)?;
    gpu.synchronize()?;
    eprintln!("{gpu}: loaded in {:.1?}", start.elapsed());

    let (start, mut out) = (Instant::now(), io::stdout());
    let mut decoder = tokenizer.decode_stream(prompt.to_vec(), DecodeOptions::default());
    write!(out, "{}", args.prompt)?;
    for &token in earlier {
        session.read(gpu, token)?;
    }
    let mut token = last;
    for _ in 0..args.tokens {
        out.flush()?;
        token = session.predict(gpu, token)?;
        if token == end_of_text {
            break;
        }
        let text = decoder.step(&[token]).map_err(Error::from_boxed)?;
        write!(out, "{}", text.unwrap_or_default())?;
    }
    writeln!(out)?;
    eprintln!(
        "{} tokens read in {:.1?}",
        session.tokens_read(),
        start.elapsed()
    );
    Ok(())
}
