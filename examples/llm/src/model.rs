//! A model's sizes and weights, from the files that Hugging Face's libraries write.

use amdgpu_launch::{Buffer, Stream};
use anyhow::{Result, bail, ensure};
use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::ops::{self, Float};

/// What the model needs of config.json.
#[derive(Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: usize,
    pub max_position_embeddings: u32,
    pub rms_norm_eps: f32,
    pub rope_theta: f32,
    pub eos_token_id: u32,
}

impl Config {
    /// Refuses a model that the kernels would get wrong.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let settings: Value = serde_json::from_slice(text)?;
        for (name, wanted) in [
            ("model_type", json!("llama")),
            ("hidden_act", json!("silu")),
            ("tie_word_embeddings", json!(true)),
            ("attention_bias", json!(false)),
            ("mlp_bias", json!(false)),
            ("rope_scaling", Value::Null),
        ] {
            if let Some(found) = settings.get(name) {
                ensure!(
                    *found == wanted,
                    "expected {wanted} for {name}, found {found}; use a model like SmolLM2"
                );
            }
        }
        let config: Self = serde_json::from_value(settings)?;
        let (width, heads, shared) = (
            config.hidden_size,
            config.num_attention_heads,
            config.num_key_value_heads,
        );
        ensure!(
            width > 0
                && config.intermediate_size > 0
                && width.is_multiple_of(heads)
                && heads.is_multiple_of(shared),
            "expected sizes above 0 that divide evenly, found a width of {width} with {heads} and {shared} heads"
        );
        Ok(config)
    }

    pub fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    /// The length of a position's key, and of its value.
    pub fn key_size(&self) -> usize {
        self.num_key_value_heads * self.head_size()
    }
}

/// The weights, on a device.
pub struct Model<T: Float> {
    pub(crate) config: Config,
    pub(crate) embedding: Buffer<T>,
    pub(crate) layers: Vec<Layer<T>>,
    pub(crate) norm: Buffer<T>,
}

pub(crate) struct Layer<T: Float> {
    pub attention_norm: Buffer<T>,
    pub query: Buffer<T>,
    pub key: Buffer<T>,
    pub value: Buffer<T>,
    pub output: Buffer<T>,
    pub mlp_norm: Buffer<T>,
    pub gate: Buffer<T>,
    pub up: Buffer<T>,
    pub down: Buffer<T>,
}

impl<T: Float> Model<T> {
    /// Uploads the contents of a safetensors file. The device converts each tensor to `T`.
    pub fn load(stream: &Stream, config: Config, safetensors: &[u8]) -> Result<Self> {
        let tensors = SafeTensors::deserialize(safetensors)?;
        let load = |name: &str, shape: &[usize]| {
            let tensor = tensors.tensor(&format!("model.{name}.weight"))?;
            let found = tensor.shape();
            ensure!(
                found == shape,
                "config.json gives {name} the shape {shape:?}, but it has {found:?}"
            );
            let bytes = stream.upload(tensor.data())?;
            Ok(match tensor.dtype() {
                Dtype::F32 => ops::convert(stream, bytes.cast::<f32>()?)?,
                Dtype::F16 => ops::convert(stream, bytes.cast::<f16>()?)?,
                Dtype::BF16 => ops::convert(stream, bytes.cast::<bf16>()?)?,
                other => bail!("expected F32, F16 or BF16 in {name}, found {other}"),
            })
        };

        let (width, inner, keys) = (
            config.hidden_size,
            config.intermediate_size,
            config.key_size(),
        );
        let mut layers = Vec::new();
        for index in 0..config.num_hidden_layers {
            let load = |name: &str, shape: &[usize]| load(&format!("layers.{index}.{name}"), shape);
            layers.push(Layer {
                attention_norm: load("input_layernorm", &[width])?,
                query: load("self_attn.q_proj", &[width, width])?,
                key: load("self_attn.k_proj", &[keys, width])?,
                value: load("self_attn.v_proj", &[keys, width])?,
                output: load("self_attn.o_proj", &[width, width])?,
                mlp_norm: load("post_attention_layernorm", &[width])?,
                gate: load("mlp.gate_proj", &[inner, width])?,
                up: load("mlp.up_proj", &[inner, width])?,
                down: load("mlp.down_proj", &[width, inner])?,
            });
        }
        Ok(Self {
            embedding: load("embed_tokens", &[config.vocab_size, width])?,
            norm: load("norm", &[width])?,
            layers,
            config,
        })
    }
}
