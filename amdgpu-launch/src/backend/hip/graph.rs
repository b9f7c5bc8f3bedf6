//! HIP's graphs, built from explicit nodes: its stream capture drops partial groups.
//!
//! The nodes form one chain. HIP replays only that from finished packets, and runs branches on
//! streams of their own, at many times the cost of ordinary launches.

use std::ptr::null_mut;
use std::sync::Mutex;

use super::device::HipDevice;
use super::ffi::{Handle, hipKernelNodeParams};
use super::module::{HipKernel, extra};
use super::runtime::NULL;
use crate::backend::dispatch::{Dispatch, Geometry};
use crate::backend::raw::{Queued, RawGraph, RawStream};
use crate::error::Result;
use crate::lock::lock;

/// HIP keeps the arguments of each update until the graph is destroyed. A graph is made again after
/// this many for each node.
const UPDATES_FOR_EACH_NODE: usize = 256;

/// A node counts whole groups, and has its queue and its stack fixed when the graph is made.
pub(super) fn can_record(kernel: &HipKernel, dispatch: &Dispatch) -> bool {
    let Geometry {
        grid, workgroup, ..
    } = dispatch.geometry;
    let has_whole_groups = (0..3).all(|axis| grid[axis].is_multiple_of(workgroup[axis]));
    has_whole_groups && !kernel.depends_on_queue && !kernel.dynamic_stack
}

pub(super) struct HipGraph {
    device: HipDevice,
    graph: Handle,
    executable: Handle,
    nodes: Vec<Handle>,
    updates: usize,
}

/// Runs `call` with the launch as a node's parameters, which HIP copies.
fn with_params<R>(launch: Queued<'_>, call: impl FnOnce(&hipKernelNodeParams) -> R) -> R {
    let kernel: &HipKernel = launch.kernel.get();
    let Geometry {
        grid, workgroup, ..
    } = launch.dispatch.geometry;
    let mut size = kernel.argument_bytes(launch.dispatch);
    let mut extra = extra(launch.dispatch, &mut size);
    call(&hipKernelNodeParams {
        blockDim: workgroup,
        extra: extra.as_mut_ptr(),
        func: kernel.handle,
        gridDim: std::array::from_fn(|axis| grid[axis] / workgroup[axis]),
        kernelParams: null_mut(),
        sharedMemBytes: launch.dispatch.lds - kernel.fixed_lds,
    })
}

impl HipGraph {
    pub fn new(device: &HipDevice, launches: &[Queued<'_>]) -> Result<Self> {
        // HIP before 7.14 can give one ID to nodes that two threads make.
        static BUILDING: Mutex<()> = Mutex::new(());
        let _building = lock(&BUILDING);
        let _current = device.enter()?;
        let hip = device.hip;
        let mut made = Self {
            device: *device,
            graph: NULL,
            executable: NULL,
            nodes: Vec::new(),
            updates: 0,
        };
        // SAFETY: `graph` is valid for the write.
        unsafe { call!(hip, hipGraphCreate(&mut made.graph, 0))? };
        for &launch in launches {
            let after = &made.nodes[made.nodes.len().saturating_sub(1)..];
            let mut node = NULL;
            // SAFETY: the graph, the node before and the kernel are live.
            with_params(launch, |params| unsafe {
                call!(
                    hip,
                    hipGraphAddKernelNode(
                        &mut node,
                        made.graph,
                        after.as_ptr(),
                        after.len(),
                        params
                    )
                )
            })?;
            made.nodes.push(node);
        }
        // SAFETY: the graph is live, and the outputs that are null are optional.
        unsafe {
            call!(
                hip,
                hipGraphInstantiate(&mut made.executable, made.graph, null_mut(), null_mut(), 0)
            )?
        };
        Ok(made)
    }
}

impl RawGraph for HipGraph {
    fn update(&mut self, index: usize, launch: Queued<'_>) -> Result<bool> {
        self.updates += 1;
        if self.updates > UPDATES_FOR_EACH_NODE * self.nodes.len() {
            return Ok(false);
        }
        let _current = self.device.enter()?;
        // SAFETY: the handles are live. Replays in flight keep the values that they began with.
        with_params(launch, |params| unsafe {
            call!(
                self.device.hip,
                hipGraphExecKernelNodeSetParams(self.executable, self.nodes[index], params)
            )
        })?;
        Ok(true)
    }

    unsafe fn launch(&self, stream: &mut dyn RawStream) -> Result<()> {
        let stream = Handle(
            stream
                .hip_stream()
                .expect("the stream is of the same device"),
        );
        let _current = self.device.enter()?;
        // SAFETY: the caller's promise.
        unsafe { call!(self.device.hip, hipGraphLaunch(self.executable, stream)) }
    }
}

impl Drop for HipGraph {
    fn drop(&mut self) {
        let _current = self.device.enter();
        // SAFETY: no replay is in flight, and a handle is null if making it failed.
        unsafe {
            if !self.executable.0.is_null() {
                let _ = call!(self.device.hip, hipGraphExecDestroy(self.executable));
            }
            if !self.graph.0.is_null() {
                let _ = call!(self.device.hip, hipGraphDestroy(self.graph));
            }
        }
    }
}
