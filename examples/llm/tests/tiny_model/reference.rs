//! A seeded model, and Llama written plainly in `f64`.

use std::collections::BTreeMap;

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

// Neither is a whole number of warps.
pub const VOCABULARY: usize = 101;
const INNER: usize = 72;
const LAYERS: usize = 2;
const EPSILON: f64 = 0.01;
const THETA: f64 = 50.0;

pub struct Tiny {
    heads: usize,
    key_heads: usize,
    head_size: usize,
    tensors: BTreeMap<String, (Vec<usize>, Vec<f64>)>,
}

impl Tiny {
    pub fn new(heads: usize, key_heads: usize, head_size: usize) -> Self {
        let (width, keys) = (heads * head_size, key_heads * head_size);
        let mut random = fastrand::Rng::with_seed(1);
        let mut tensors = BTreeMap::new();
        let mut add = |name: &str, shape: &[usize]| {
            // Every element type holds these values exactly.
            let unit = if shape.len() == 1 { 64.0 } else { 1024.0 };
            let values = (0..shape.iter().product()).map(|_| f64::from(random.i8(..)) / unit);
            tensors.insert(name.to_owned(), (shape.to_vec(), values.collect()));
        };
        add("embed_tokens", &[VOCABULARY, width]);
        add("norm", &[width]);
        for layer in 0..LAYERS {
            let mut add = |name, shape: &[usize]| add(&format!("layers.{layer}.{name}"), shape);
            add("input_layernorm", &[width]);
            add("self_attn.q_proj", &[width, width]);
            add("self_attn.k_proj", &[keys, width]);
            add("self_attn.v_proj", &[keys, width]);
            add("self_attn.o_proj", &[width, width]);
            add("post_attention_layernorm", &[width]);
            add("mlp.gate_proj", &[INNER, width]);
            add("mlp.up_proj", &[INNER, width]);
            add("mlp.down_proj", &[width, INNER]);
        }
        Self {
            heads,
            key_heads,
            head_size,
            tensors,
        }
    }

    pub fn config(&self) -> Value {
        json!({
            "vocab_size": VOCABULARY,
            "hidden_size": self.heads * self.head_size,
            "intermediate_size": INNER,
            "num_hidden_layers": LAYERS,
            "num_attention_heads": self.heads,
            "num_key_value_heads": self.key_heads,
            "max_position_embeddings": 8,
            "rms_norm_eps": EPSILON,
            "rope_theta": THETA,
            "eos_token_id": 0,
        })
    }

    /// The tensors take each element type in turn.
    pub fn safetensors(&self) -> Vec<u8> {
        let mut stored = Vec::new();
        let types = [Dtype::F32, Dtype::F16, Dtype::BF16].into_iter().cycle();
        for ((name, (shape, values)), dtype) in self.tensors.iter().zip(types) {
            let mut bytes = Vec::new();
            for &value in values {
                match dtype {
                    Dtype::F16 => bytes.extend_from_slice(&f16::from_f64(value).to_le_bytes()),
                    Dtype::BF16 => bytes.extend_from_slice(&bf16::from_f64(value).to_le_bytes()),
                    _ => bytes.extend_from_slice(&(value as f32).to_le_bytes()),
                }
            }
            stored.push((format!("model.{name}.weight"), dtype, shape, bytes));
        }
        let views = stored.iter().map(|(name, dtype, shape, bytes)| {
            (
                name,
                TensorView::new(*dtype, shape.to_vec(), bytes).unwrap(),
            )
        });
        safetensors::serialize(views, None).unwrap()
    }

    /// The scores of the next token, after each of these.
    pub fn scores(&self, tokens: &[u32]) -> Vec<Vec<f64>> {
        let (width, table) = (self.heads * self.head_size, &self.tensors["embed_tokens"].1);
        let row = |&token| table[token as usize * width..][..width].to_vec();
        let mut states: Vec<_> = tokens.iter().map(row).collect();

        for layer in 0..LAYERS {
            let weight = |name| &self.tensors[&format!("layers.{layer}.{name}")].1;
            let (mut keys, mut values) = (Vec::new(), Vec::new());
            for (position, x) in states.iter_mut().enumerate() {
                let normal = normalise(weight("input_layernorm"), x);
                let query = self.rotate(&multiply(weight("self_attn.q_proj"), &normal), position);
                keys.push(self.rotate(&multiply(weight("self_attn.k_proj"), &normal), position));
                values.push(multiply(weight("self_attn.v_proj"), &normal));
                let mix = self.attend(&query, &keys, &values);
                *x = zip(x, &multiply(weight("self_attn.o_proj"), &mix), |a, b| a + b);

                let normal = normalise(weight("post_attention_layernorm"), x);
                let gate = multiply(weight("mlp.gate_proj"), &normal);
                let up = multiply(weight("mlp.up_proj"), &normal);
                let inner = zip(&gate, &up, |gate, up| up * gate / (1.0 + (-gate).exp()));
                *x = zip(x, &multiply(weight("mlp.down_proj"), &inner), |a, b| a + b);
            }
        }
        let norm = &self.tensors["norm"].1;
        states
            .iter()
            .map(|x| multiply(table, &normalise(norm, x)))
            .collect()
    }

    fn rotate(&self, x: &[f64], position: usize) -> Vec<f64> {
        let half = self.head_size / 2;
        let mut rotated = Vec::new();
        for head in x.chunks(self.head_size) {
            for i in 0..self.head_size {
                let angle = position as f64 / THETA.powf((i % half) as f64 / half as f64);
                let partner = if i < half {
                    -head[i + half]
                } else {
                    head[i - half]
                };
                rotated.push(head[i] * angle.cos() + partner * angle.sin());
            }
        }
        rotated
    }

    fn attend(&self, query: &[f64], keys: &[Vec<f64>], values: &[Vec<f64>]) -> Vec<f64> {
        let mut mix = Vec::new();
        for (head, query) in query.chunks(self.head_size).enumerate() {
            let start = head / (self.heads / self.key_heads) * self.head_size;
            let score = |key: &[f64]| dot(query, &key[start..]) / (self.head_size as f64).sqrt();
            let weights: Vec<_> = keys.iter().map(|key| score(key).exp()).collect();
            for i in start..start + self.head_size {
                let column: Vec<_> = values.iter().map(|value| value[i]).collect();
                mix.push(dot(&weights, &column) / weights.iter().sum::<f64>());
            }
        }
        mix
    }
}

fn zip(a: &[f64], b: &[f64], join: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    a.iter().zip(b).map(|(&a, &b)| join(a, b)).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    (0..a.len()).map(|i| a[i] * b[i]).sum()
}

fn multiply(matrix: &[f64], x: &[f64]) -> Vec<f64> {
    matrix.chunks(x.len()).map(|row| dot(row, x)).collect()
}

fn normalise(weight: &[f64], x: &[f64]) -> Vec<f64> {
    let size = (dot(x, x) / x.len() as f64 + EPSILON).sqrt();
    zip(weight, x, |weight, x| weight * x / size)
}
