//! One text, read a token at a time.

use amdgpu_launch::{Buffer, Device, Graph, Stream};
use anyhow::{Result, ensure};

use crate::model::Model;
use crate::ops::{self, Float, History};

/// What the model remembers of a text.
pub struct Session<'a, T: Float> {
    model: &'a Model<T>,
    histories: Vec<History<T>>,
    len: u32,
    capacity: u32,
    // The token and its position are on the device, so that every step makes the same launches.
    token: Buffer<u32>,
    position: Buffer<u32>,
    scores: Buffer<f32>,
    graph: Option<Graph>,
}

impl<'a, T: Float> Session<'a, T> {
    /// Makes room for `capacity` tokens.
    pub fn new(stream: &Stream, model: &'a Model<T>, capacity: usize) -> Result<Self> {
        let limit = model.config.max_position_embeddings;
        ensure!(
            capacity <= limit as usize,
            "the model takes {limit} tokens, not {capacity}; ask for fewer"
        );
        let rows = || stream.alloc(capacity * model.config.key_size());
        let mut histories = Vec::new();
        for _ in &model.layers {
            histories.push(History {
                keys: rows()?,
                values: rows()?,
            });
        }
        Ok(Self {
            model,
            histories,
            len: 0,
            capacity: capacity as u32,
            token: stream.alloc(1)?,
            position: stream.alloc(1)?,
            scores: stream.alloc(0)?,
            graph: None,
        })
    }

    /// Records one token's launches, which each later token then replays in one call.
    pub fn record(&mut self, gpu: &Device) -> Result<()> {
        self.graph = Some(gpu.capture(|stream| self.step(stream))?);
        Ok(())
    }

    pub fn tokens_read(&self) -> u32 {
        self.len
    }

    /// Reads a token, and gives a score for each one that may follow.
    pub fn read(&mut self, stream: &Stream, token: u32) -> Result<&Buffer<f32>> {
        ensure!(
            self.len < self.capacity,
            "the session is full, at {} tokens",
            self.len
        );
        stream.fill(&mut self.token, token)?;
        stream.fill(&mut self.position, self.len)?;
        self.len += 1;
        match &self.graph {
            Some(graph) => graph.launch(stream)?,
            None => self.step(stream)?,
        }
        Ok(&self.scores)
    }

    /// Reads a token, and gives the likeliest to follow.
    pub fn predict(&mut self, stream: &Stream, token: u32) -> Result<u32> {
        let scores = self.read(stream, token)?;
        Ok(ops::argmax(stream, scores)?.to_vec()?[0])
    }

    /// One token's launches. Each result is a new buffer, which the device's pool makes cheap.
    fn step(&mut self, stream: &Stream) -> amdgpu_launch::Result<()> {
        let (model, config, position) = (self.model, &self.model.config, &self.position);
        let (head_size, epsilon) = (config.head_size(), config.rms_norm_eps);

        let mut x = ops::embed(stream, &model.embedding, config.hidden_size, &self.token)?;
        for (layer, history) in model.layers.iter().zip(&mut self.histories) {
            let normal = ops::rms_norm(stream, &x, &layer.attention_norm, epsilon)?;
            let mut query = ops::matvec(stream, &layer.query, &normal)?;
            let mut key = ops::matvec(stream, &layer.key, &normal)?;
            let value = ops::matvec(stream, &layer.value, &normal)?;
            ops::rope(stream, &mut query, head_size, position, config.rope_theta)?;
            ops::rope(stream, &mut key, head_size, position, config.rope_theta)?;
            // SAFETY: loading checked the weights' shapes, and `read` the position.
            let mix = unsafe {
                ops::attend(stream, [&query, &key, &value], head_size, position, history)?
            };
            ops::add(stream, &mut x, &ops::matvec(stream, &layer.output, &mix)?)?;

            let normal = ops::rms_norm(stream, &x, &layer.mlp_norm, epsilon)?;
            let mut gate = ops::matvec(stream, &layer.gate, &normal)?;
            ops::swiglu(stream, &mut gate, &ops::matvec(stream, &layer.up, &normal)?)?;
            ops::add(stream, &mut x, &ops::matvec(stream, &layer.down, &gate)?)?;
        }
        let normal = ops::rms_norm(stream, &x, &model.norm, epsilon)?;
        self.scores = ops::matvec(stream, &model.embedding, &normal)?;
        Ok(())
    }
}
