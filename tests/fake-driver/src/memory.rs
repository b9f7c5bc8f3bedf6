//! Allocations, and which GPUs they are mapped to.
//!
//! One sparse file plays both `/dev/kfd` and the render nodes, so ROCm's `mmap` calls need no
//! help. The driver maps each allocation a second time for itself: device memory stays
//! inaccessible to the host at its GPU address, as on a real card with a small BAR.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{fs, io, ptr};

use crate::config::{CONTROLS, GPUS, Gpu, LARGE_BAR, gpu_with_id};
use crate::kfd::KFD;
use crate::page_table::{Mapping, PageTable};
use crate::{Errno, abi, lock};

const PAGE: u64 = 4096;
/// Offsets are never reused, and no test allocates this much in total.
const FILE_SIZE: u64 = 1 << 60;
pub const DOORBELL_BYTES: u64 = 2 * PAGE;

/// Where in the file a GPU's doorbells start. As in KFD, only the upper half tells GPUs apart,
/// which ROCm 5.2 relies on.
pub fn doorbell_offset(gpu_index: usize) -> u64 {
    (gpu_index as u64) << 32
}

pub struct Memory {
    file: File,
    state: Mutex<State>,
}

struct State {
    allocations: HashMap<u64, Allocation>,
    /// The next allocation's offset in the file, which is also its handle.
    next_offset: u64,
    gpus: Vec<GpuState>,
}

#[derive(Default)]
struct GpuState {
    vram_used: u64,
    /// Copied on write: a kernel keeps the memory that it started with alive until it ends.
    page_table: Arc<PageTable>,
}

struct Allocation {
    mapping: Mapping,
    /// The GPU whose memory this is, unless it is the host's.
    vram_of: Option<usize>,
    mapped_to: Vec<usize>,
}

/// The driver's own mapping of a part of the file. Dropping it frees the pages.
pub struct View {
    pub host: u64,
    offset: u64,
    size: u64,
}

impl Drop for View {
    fn drop(&mut self) {
        let punch = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        let fd = KFD.memory.file.as_raw_fd();
        // SAFETY: the mapping is this view's own, and every user of it holds the view.
        unsafe {
            libc::munmap(self.host as *mut _, self.size as usize);
            libc::fallocate(fd, punch, self.offset as i64, self.size as i64);
        }
    }
}

impl Memory {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let fd = unsafe { libc::memfd_create(c"fake-driver".as_ptr(), libc::MFD_CLOEXEC) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, so nothing else owns it.
        let file = unsafe { File::from_raw_fd(fd) };
        file.set_len(FILE_SIZE)?;
        let state = Mutex::new(State {
            allocations: HashMap::new(),
            next_offset: doorbell_offset(GPUS.len()),
            gpus: GPUS.iter().map(|_| GpuState::default()).collect(),
        });
        Ok(Self { file, state })
    }

    /// A path that opens the device file.
    pub fn device_path(&self) -> PathBuf {
        descriptor_path(self.file.as_raw_fd())
    }

    pub fn is_device(&self, fd: RawFd) -> bool {
        let identity = |file: fs::Metadata| (file.dev(), file.ino());
        let theirs = fs::metadata(descriptor_path(fd)).map(identity);
        theirs.is_ok_and(|theirs| self.file.metadata().map(identity).ok() == Some(theirs))
    }

    pub fn view(&self, offset: u64, size: u64) -> Result<View, Errno> {
        // SAFETY: the kernel picks the address, so no other mapping is disturbed.
        let host = unsafe {
            libc::mmap(
                ptr::null_mut(),
                size as usize,
                libc::PROT_READ | libc::PROT_WRITE,
                libc::MAP_SHARED,
                self.file.as_raw_fd(),
                offset as i64,
            )
        };
        if host == libc::MAP_FAILED {
            return Err(libc::ENOMEM);
        }
        let host = host as u64;
        Ok(View { host, offset, size })
    }

    pub fn allocate(&self, request: &mut abi::AllocMemory) -> Result<(), Errno> {
        let gpu = gpu_with_id(request.gpu_id)?;
        let size = request.size.checked_next_multiple_of(PAGE);
        let size = size.filter(|size| *size > 0).ok_or(libc::EINVAL)?;
        let vram_of = (request.flags & abi::ALLOC_VRAM != 0).then_some(gpu.index);
        let mut state = lock(&self.state);
        let fits = vram_of.is_none() || size <= gpu.vram - state.gpus[gpu.index].vram_used;
        if !fits || !CONTROLS.grant_allocation() {
            return Err(libc::ENOMEM);
        }

        let offset = state.next_offset;
        let (host, view) = if request.flags & abi::ALLOC_USERPTR == 0 {
            let view = self.view(offset, size)?;
            request.mmap_offset = offset;
            (view.host, Some(Arc::new(view)))
        } else {
            // The thunk's own host memory has equal addresses, and is known to be good.
            if request.mmap_offset != request.address {
                pin(request.mmap_offset, size)?;
            }
            (request.mmap_offset, None)
        };
        let mapping = Mapping {
            address: request.address,
            size,
            host,
            writable: request.flags & abi::ALLOC_WRITABLE != 0,
            is_vram: vram_of.is_some(),
            _view: view,
        };
        let allocation = Allocation {
            mapping,
            vram_of,
            mapped_to: Vec::new(),
        };
        request.handle = offset;
        state.next_offset += size;
        state.allocations.insert(offset, allocation);
        if vram_of.is_some() {
            state.gpus[gpu.index].vram_used += size;
        }
        CONTROLS.count(|counters| {
            counters.allocations += 1;
            counters.allocated_bytes += size;
        });
        Ok(())
    }

    pub fn free(&self, handle: u64) -> Result<(), Errno> {
        let mut state = lock(&self.state);
        let allocation = state.allocations.get(&handle).ok_or(libc::EINVAL)?;
        if !allocation.mapped_to.is_empty() {
            return Err(libc::EBUSY);
        }
        let size = allocation.mapping.size;
        if let Some(gpu) = allocation.vram_of {
            state.gpus[gpu].vram_used -= size;
        }
        state.allocations.remove(&handle);
        CONTROLS.count(|counters| {
            counters.allocations -= 1;
            counters.allocated_bytes -= size;
        });
        Ok(())
    }

    pub fn set_mapped(&self, handle: u64, gpu: &Gpu, mapped: bool) -> Result<(), Errno> {
        let state = &mut *lock(&self.state);
        let allocation = state.allocations.get_mut(&handle).ok_or(libc::EINVAL)?;
        if allocation.mapped_to.contains(&gpu.index) == mapped {
            return Ok(());
        }
        if allocation.vram_of.is_some_and(|owner| owner != gpu.index) {
            // With no large BAR, one GPU cannot reach another's memory.
            LARGE_BAR.ok_or(libc::EINVAL)?;
            CONTROLS.count(|counters| counters.peer_mappings += u64::from(mapped));
        }
        let page_table = Arc::make_mut(&mut state.gpus[gpu.index].page_table);
        if mapped {
            page_table.insert(allocation.mapping.clone())?;
            allocation.mapped_to.push(gpu.index);
        } else {
            page_table.remove(allocation.mapping.address);
            allocation.mapped_to.retain(|index| *index != gpu.index);
        }
        Ok(())
    }

    pub fn available(&self, gpu: &Gpu) -> u64 {
        gpu.vram - lock(&self.state).gpus[gpu.index].vram_used
    }

    /// What `gpu` can reach at this moment.
    pub fn page_table(&self, gpu: &Gpu) -> Arc<PageTable> {
        lock(&self.state).gpus[gpu.index].page_table.clone()
    }
}

fn descriptor_path(fd: RawFd) -> PathBuf {
    format!("/proc/self/fd/{fd}").into()
}

/// Fails as KFD does for user memory that is missing or read-only.
fn pin(host: u64, size: u64) -> Result<(), Errno> {
    // SAFETY: this faults pages in, and changes no byte.
    match unsafe { libc::madvise(host as *mut _, size as usize, libc::MADV_POPULATE_WRITE) } {
        0 => Ok(()),
        _ => Err(libc::EFAULT),
    }
}
