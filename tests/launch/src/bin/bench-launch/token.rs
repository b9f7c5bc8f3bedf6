//! One token of the `llm` example, with SmolLM2-135M's layers and smaller tensors.

use amdgpu_launch::Result;
use llm::{Config, Model, Session};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::raw::Args;
use crate::steps::Bench;
use crate::timing::{queued, row};

const LAYERS: usize = 30;
const WIDTH: usize = 64;
const TURNS: usize = 51;
/// Tokens in a batch, which fits the queues.
const BATCH: usize = 4;
/// The launches of one token, and the temporaries that it allocates.
const LAUNCHES: usize = 17 * LAYERS + 3;
const TEMPORARIES: usize = 10 * LAYERS + 3;

fn config() -> Config {
    Config {
        vocab_size: WIDTH,
        hidden_size: WIDTH,
        intermediate_size: WIDTH,
        num_hidden_layers: LAYERS,
        num_attention_heads: 1,
        num_key_value_heads: 1,
        max_position_embeddings: 2048,
        rms_norm_eps: 1e-5,
        rope_theta: 1e5,
        eos_token_id: 0,
    }
}

fn weights() -> Vec<u8> {
    let mut names = vec!["embed_tokens".to_owned(), "norm".to_owned()];
    for layer in 0..LAYERS {
        let parts = "input_layernorm post_attention_layernorm self_attn.q_proj self_attn.k_proj \
                     self_attn.v_proj self_attn.o_proj mlp.gate_proj mlp.up_proj mlp.down_proj";
        names.extend(
            parts
                .split(' ')
                .map(|part| format!("layers.{layer}.{part}")),
        );
    }
    let zeros = [0; 4 * WIDTH * WIDTH];
    let tensors = names.iter().map(|name| {
        let shape = vec![WIDTH; if name.ends_with("norm") { 1 } else { 2 }];
        let bytes = &zeros[..4 * shape.iter().product::<usize>()];
        let view = TensorView::new(Dtype::F32, shape, bytes).expect("the sizes agree");
        (format!("model.{name}.weight"), view)
    });
    safetensors::serialize(tensors, None).expect("the tensors are valid")
}

/// Raw HIP makes as many launches, of saxpy, and allocations.
pub fn rows(bench: &Bench) -> Result<()> {
    let raw = &bench.raw;
    let weights = weights();
    let models = bench
        .gpus
        .each_ref()
        .map(|gpu| Model::<f32>::load(gpu, config(), &weights).expect("it loads"));
    let ours = |is_recorded| {
        [0, 1].map(|index| {
            let gpu = &bench.gpus[index];
            let mut session =
                Session::new(gpu, &models[index], 2 * BATCH * TURNS).expect("it fits");
            if is_recorded {
                session.record(gpu).expect("it can be recorded");
            }
            let step = move |_| {
                session.read(gpu, 0).expect("there is room");
                Ok(())
            };
            queued(BATCH, step, || gpu.synchronize())
        })
    };
    let launched = bench.raw_queued(BATCH, |_| {
        for launch in 0..LAUNCHES {
            let temporary = (launch < TEMPORARIES).then(|| raw.allocate_async(4 * WIDTH));
            let y = temporary.unwrap_or(raw.args.y);
            raw.launch(raw.stream, Args { y, ..raw.args });
            temporary.inspect(|&memory| raw.free_async(memory));
        }
    });
    row("A token of llm, launched", TURNS, launched, ours(false))?;
    let graph = raw.chain(LAUNCHES);
    let replayed = bench.raw_queued(BATCH, |_| raw.replay(graph));
    row("A token of llm, replayed", TURNS, replayed, ours(true))
}
