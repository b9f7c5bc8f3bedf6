//! Finding ROCr's agents and memory pools.

use std::ffi::c_void;

use super::ffi::{self, Handle, Status, hsa_amd_memory_pool_link_info_t as Link};
use super::runtime::Hsa;
use crate::backend::library::text_of;
use crate::backend::properties::{Backend, Properties};
use crate::env;
use crate::error::{Result, error};

/// Gathers what one of ROCr's iterations visits.
fn gather(iterate: impl FnOnce(ffi::Visit, *mut c_void) -> Result<()>) -> Result<Vec<Handle>> {
    unsafe extern "C" fn push(item: Handle, items: *mut c_void) -> Status {
        // SAFETY: this is the vector below, which nothing else uses meanwhile.
        unsafe { &mut *items.cast::<Vec<Handle>>() }.push(item);
        Status(ffi::HSA_STATUS_SUCCESS)
    }
    let mut items = Vec::new();
    iterate(push, (&raw mut items).cast())?;
    Ok(items)
}

fn number(hsa: &Hsa, agent: Handle, attribute: u32) -> Result<u32> {
    // SAFETY: callers name only attributes of 32 bits.
    unsafe { info!(hsa, hsa_agent_get_info(agent, attribute) as u32) }
}

fn text(hsa: &Hsa, agent: Handle, attribute: u32) -> Result<String> {
    // SAFETY: no text attribute is longer than 64 bytes.
    Ok(text_of(&unsafe {
        info!(hsa, hsa_agent_get_info(agent, attribute) as [u8; 64])?
    }))
}

fn agents_of_type(hsa: &Hsa, wanted: u32) -> Result<Vec<Handle>> {
    let mut agents = Vec::new();
    // SAFETY: `data` is what `visit` expects.
    for agent in gather(|visit, data| unsafe { call!(hsa, hsa_iterate_agents(visit, data)) })? {
        if number(hsa, agent, ffi::HSA_AGENT_INFO_DEVICE)? == wanted {
            agents.push(agent);
        }
    }
    Ok(agents)
}

/// The GPUs that HIP would show, in its order. ROCr has applied `ROCR_VISIBLE_DEVICES` already.
pub(super) fn visible_gpus(hsa: &Hsa) -> Result<Vec<Handle>> {
    let gpus = agents_of_type(hsa, ffi::HSA_DEVICE_TYPE_GPU)?;
    // An empty list hides them all.
    let Some(list) = env::raw("HIP_VISIBLE_DEVICES").or_else(|| env::raw("CUDA_VISIBLE_DEVICES"))
    else {
        return Ok(gpus);
    };
    let uuids = gpus
        .iter()
        .map(|&gpu| text(hsa, gpu, ffi::HSA_AMD_AGENT_INFO_UUID));
    let chosen = select(&list.to_string_lossy(), &uuids.collect::<Result<Vec<_>>>()?);
    Ok(chosen.into_iter().map(|index| gpus[index]).collect())
}

/// HIP's rule: indices or UUID prefixes, without repeats, up to the first that names no GPU.
fn select(list: &str, uuids: &[String]) -> Vec<usize> {
    let named = list.split(',').map_while(|word| {
        uuids.iter().enumerate().position(|(index, uuid)| {
            word == index.to_string() || (word.starts_with("GPU-") && uuid.starts_with(word))
        })
    });
    let mut chosen = Vec::new();
    for index in named {
        if !chosen.contains(&index) {
            chosen.push(index);
        }
    }
    chosen
}

/// The target ID. The agent's own name lacks the features, and later ISAs are generic.
fn target(hsa: &Hsa, gpu: Handle) -> Result<String> {
    // SAFETY: `data` is what `visit` expects.
    let isas =
        gather(|visit, data| unsafe { call!(hsa, hsa_agent_iterate_isas(gpu, visit, data)) })?;
    let Some(&isa) = isas.first() else {
        return Ok(String::new());
    };
    // SAFETY: the length is a `uint32_t`, and the name gets that much room.
    let name = unsafe {
        let len = info!(
            hsa,
            hsa_isa_get_info_alt(isa, ffi::HSA_ISA_INFO_NAME_LENGTH) as u32
        )?;
        let mut name = vec![0u8; len as usize + 1];
        call!(
            hsa,
            hsa_isa_get_info_alt(isa, ffi::HSA_ISA_INFO_NAME, name.as_mut_ptr().cast())
        )?;
        text_of(&name)
    };
    Ok(name
        .trim_start_matches(amdgpu_object::TRIPLE)
        .trim_start_matches('-')
        .to_owned())
}

#[derive(Clone, Copy)]
struct Pool {
    handle: Handle,
    segment: u32,
    /// The global flags, or 0 if nothing can be allocated here.
    flags: u32,
    size: usize,
}

fn pools(hsa: &Hsa, agent: Handle) -> Result<Vec<Pool>> {
    let describe = |handle| {
        // SAFETY: each attribute is read as the type that the header gives it.
        unsafe {
            let segment = info!(
                hsa,
                hsa_amd_memory_pool_get_info(handle, ffi::HSA_AMD_MEMORY_POOL_INFO_SEGMENT) as u32
            )?;
            let size = info!(
                hsa,
                hsa_amd_memory_pool_get_info(handle, ffi::HSA_AMD_MEMORY_POOL_INFO_SIZE) as usize
            )?;
            let attribute = ffi::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED;
            let allowed = info!(hsa, hsa_amd_memory_pool_get_info(handle, attribute) as u8)? != 0;
            let mut flags = 0;
            if allowed && segment == ffi::HSA_AMD_SEGMENT_GLOBAL {
                let attribute = ffi::HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS;
                flags = info!(hsa, hsa_amd_memory_pool_get_info(handle, attribute) as u32)?;
            }
            Ok(Pool {
                handle,
                segment,
                flags,
                size,
            })
        }
    };
    // SAFETY: `data` is what `visit` expects.
    let handles = gather(|visit, data| unsafe {
        call!(hsa, hsa_amd_agent_iterate_memory_pools(agent, visit, data))
    })?;
    handles.into_iter().map(describe).collect()
}

const KERNARG: u32 = ffi::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
const FINE: u32 = ffi::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
const COARSE: u32 = ffi::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;

/// A pool with this flag, and if possible no other.
fn pool_with(pools: &[Pool], flag: u32) -> Option<Pool> {
    let suitable = pools.iter().filter(|pool| pool.flags & flag != 0);
    suitable.min_by_key(|pool| pool.flags != flag).copied()
}

pub(super) fn properties(hsa: &Hsa, gpu: Handle, index: usize) -> Result<Properties> {
    let pools = pools(hsa, gpu)?;
    let lds = pools
        .iter()
        .find(|pool| pool.segment == ffi::HSA_AMD_SEGMENT_GROUP);
    Ok(Properties {
        backend: Backend::Hsa,
        runtime: hsa.library.clone(),
        index,
        name: text(hsa, gpu, ffi::HSA_AMD_AGENT_INFO_PRODUCT_NAME)?,
        target: target(hsa, gpu)?,
        memory: pool_with(&pools, COARSE).map_or(0, |pool| pool.size as u64),
        compute_units: number(hsa, gpu, ffi::HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)?,
        wave_size: number(hsa, gpu, ffi::HSA_AGENT_INFO_WAVEFRONT_SIZE)?,
        max_workgroup: number(hsa, gpu, ffi::HSA_AGENT_INFO_WORKGROUP_MAX_SIZE)?,
        lds: lds.map_or(0, |pool| pool.size as u32),
    })
}

/// The hops from an agent to a pool. There is none to its own, or to one that it cannot reach.
fn links(hsa: &Hsa, agent: Handle, pool: Pool) -> Result<Vec<Link>> {
    let pool = pool.handle;
    // SAFETY: the count is a `uint32_t`, and the list gets that much room.
    unsafe {
        let attribute = ffi::HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS;
        let count = info!(
            hsa,
            hsa_amd_agent_memory_pool_get_info(agent, pool, attribute) as u32
        )?;
        let mut links = vec![Link::default(); count as usize];
        if count > 0 {
            let attribute = ffi::HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO;
            let out = links.as_mut_ptr().cast();
            call!(
                hsa,
                hsa_amd_agent_memory_pool_get_info(agent, pool, attribute, out)
            )?;
        }
        Ok(links)
    }
}

/// Whether an agent can be given access to a pool. For device memory, that takes a large BAR or XGMI.
pub(super) fn reaches(hsa: &Hsa, agent: Handle, pool: Handle) -> Result<bool> {
    let attribute = ffi::HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS;
    // SAFETY: the attribute is an enum.
    let access = unsafe {
        info!(
            hsa,
            hsa_amd_agent_memory_pool_get_info(agent, pool, attribute) as u32
        )?
    };
    Ok(access != ffi::HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
}

/// A GPU, the CPU that is nearest to it, and their pools.
pub(super) struct Agents {
    pub gpu: Handle,
    pub cpu: Handle,
    pub cpu_link_is_xgmi: bool,
    /// The GPUs that can reach this one's memory, itself among them.
    pub peers: Vec<Handle>,
    pub device_pool: Handle,
    pub pinned_pool: Handle,
    pub kernarg_pool: Handle,
}

impl Agents {
    pub fn find(hsa: &Hsa, index: usize) -> Result<Self> {
        let lacks = |what| error!(NoDevice, "ROCr shows no {what} for device {index}");
        let gpus = visible_gpus(hsa)?;
        let gpu = *gpus.get(index).ok_or_else(|| lacks("GPU agent"))?;
        let device = pool_with(&pools(hsa, gpu)?, COARSE).ok_or_else(|| lacks("device memory"))?;
        let mut peers = Vec::new();
        for other in gpus {
            if reaches(hsa, other, device.handle)? {
                peers.push(other);
            }
        }
        let mut nodes = Vec::new();
        for cpu in agents_of_type(hsa, ffi::HSA_DEVICE_TYPE_CPU)? {
            let host = pools(hsa, cpu)?;
            // A NUMA node can have cores and no memory.
            if let (Some(pinned), Some(kernarg)) =
                (pool_with(&host, FINE), pool_with(&host, KERNARG))
            {
                let hops = links(hsa, gpu, pinned)?;
                let distance: u64 = hops.iter().map(|hop| u64::from(hop.numa_distance)).sum();
                nodes.push(((hops.is_empty(), distance), hops, cpu, pinned, kernarg));
            }
        }
        // The first of the nearest, as under HIP.
        let nearest = nodes.into_iter().min_by_key(|&(distance, ..)| distance);
        let (_, hops, cpu, pinned, kernarg) = nearest.ok_or_else(|| lacks("host memory"))?;
        Ok(Self {
            gpu,
            cpu,
            cpu_link_is_xgmi: hops
                .first()
                .is_some_and(|hop| hop.link_type == ffi::HSA_AMD_LINK_INFO_TYPE_XGMI),
            peers,
            device_pool: device.handle,
            pinned_pool: pinned.handle,
            kernarg_pool: kernarg.handle,
        })
    }
}
