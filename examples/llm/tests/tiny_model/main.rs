//! Tiny seeded models against the host, with no download.

mod reference;

use std::any::type_name;

use amdgpu_launch::sim::{self, Simulator};
use amdgpu_launch::{Device, Error, ErrorKind};
use anyhow::Result;
use half::{bf16, f16};
use llm::{Config, Float, Model, Session};
use reference::{Tiny, VOCABULARY};
use serde_json::{Value, json};
use test_support::rocm::{self, Machine, Runtime};

const TOKENS: [u32; 4] = [7, 100, 0, 7];

struct Case {
    config: Value,
    weights: Vec<u8>,
    scores: Vec<Vec<f64>>,
}

impl Case {
    fn new(tiny: Tiny) -> Self {
        Self {
            config: tiny.config(),
            weights: tiny.safetensors(),
            scores: tiny.scores(&TOKENS),
        }
    }

    fn load<T: Float>(&self, gpu: &Device) -> Result<Model<T>> {
        let config = Config::parse(self.config.to_string().as_bytes())?;
        Model::load(gpu, config, &self.weights)
    }

    fn check<T: Float>(&self, gpu: &Device, tolerance: f64) -> Result<()> {
        let model = self.load::<T>(gpu)?;
        let mut scoring = Session::new(gpu, &model, TOKENS.len())?;
        scoring.record(gpu)?;
        let mut predicting = Session::new(gpu, &model, TOKENS.len())?;
        for (token, expected) in TOKENS.into_iter().zip(&self.scores) {
            let scores = scoring.read(gpu, token)?.to_vec()?;
            assert_eq!(scores.len(), VOCABULARY);
            let best = scores[predicting.predict(gpu, token)? as usize];
            for (&score, expected) in scores.iter().zip(expected) {
                let error = (f64::from(score) - expected).abs();
                assert!(
                    error < tolerance,
                    "{}: {score}, not {expected}",
                    type_name::<T>()
                );
                assert!(score <= best);
            }
        }
        Ok(())
    }

    /// The scores have a standard deviation near 1.5.
    fn check_every_type(&self, gpu: &Device) {
        self.check::<f32>(gpu, 2e-5).unwrap();
        self.check::<f16>(gpu, 0.02).unwrap();
        self.check::<bf16>(gpu, 0.15).unwrap();
    }
}

#[test]
fn matches_the_host_on_every_target() {
    let cases = [Tiny::new(6, 2, 64), Tiny::new(2, 2, 128)].map(Case::new);
    sim::each_target(|gpu| {
        cases.iter().for_each(|case| case.check_every_type(gpu));
        Ok(())
    });
}

#[test]
fn matches_the_host_on_hip_and_hsa() {
    let mut machines = Machine::all();
    machines.retain(|machine| machine.runtime != Runtime::Sim);
    rocm::on_each(machines, |_| {
        Case::new(Tiny::new(2, 1, 64)).check_every_type(&Device::open().unwrap());
    });
}

#[test]
fn an_unknown_token_fails_the_assertion() {
    rocm::on_each(Machine::all(), |_| {
        let gpu = Device::open().unwrap();
        let model = Case::new(Tiny::new(1, 1, 64)).load::<f16>(&gpu).unwrap();
        let mut session = Session::new(&gpu, &model, 1).unwrap();
        let error = session.predict(&gpu, VOCABULARY as u32).unwrap_err();
        let error: Error = error.downcast().unwrap();
        assert_eq!(error.kind(), ErrorKind::Assertion, "{error}");
        assert!(error.to_string().contains("*token < vocabulary"), "{error}");
    });
}

#[test]
fn what_does_not_fit_is_refused() -> Result<()> {
    let gpu = Simulator::new("gfx1100").open()?;
    for (setting, value, message) in [
        ("rope_scaling", json!({"factor": 2}), "expected null"),
        ("num_attention_heads", json!(0), "divide evenly"),
        ("num_key_value_heads", json!(3), "divide evenly"),
        ("vocab_size", json!(102), "but it has [101, 128]"),
        ("num_hidden_layers", json!(3), "model.layers.2."),
        ("max_position_embeddings", json!(0), "takes 0 tokens"),
        ("eos_token_id", json!(0), "full, at 1 tokens"),
    ] {
        let mut case = Case::new(Tiny::new(2, 1, 64));
        case.config[setting] = value;
        let read_two = || {
            let model = case.load::<f32>(&gpu)?;
            let mut session = Session::new(&gpu, &model, 1)?;
            session.read(&gpu, 0)?;
            session.read(&gpu, 0).map(drop)
        };
        let error = read_two().unwrap_err().to_string();
        assert!(error.contains(message), "{setting}: {error}");
    }
    Ok(())
}
