//! saxpy as one launches it by hand, with the fewest calls that each runtime takes.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};

use libloading::Library;

use crate::ITEMS;

pub type Raw = *mut c_void;
const NULL: Raw = null_mut();
const GROUP: u32 = 256;

/// Calls a function whose parameters have the types of the arguments.
macro_rules! call {
    ($library:expr, $name:ident($($arg:expr),*) -> $result:ty) => {
        $library.get::<unsafe extern "C" fn($(call!(@any $arg)),*) -> $result>(stringify!($name)).expect(stringify!($name))($($arg),*)
    };
    ($library:expr, $name:ident $args:tt) => {
        assert_eq!(call!($library, $name $args -> i32), 0, stringify!($name))
    };
    (@any $arg:expr) => { _ };
}

fn open(name: &str) -> &'static Library {
    // SAFETY: ROCm's libraries have ordinary initialisers.
    Box::leak(Box::new(
        unsafe { Library::new(name) }.expect("the runtime's library"),
    ))
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    pub a: f32,
    pub x: Raw,
    pub y: Raw,
}

impl Args {
    fn extra(&self) -> [usize; 5] {
        static SIZE: usize = size_of::<Args>();
        let size = (&raw const SIZE).expose_provenance();
        [1, std::ptr::from_ref(self).expose_provenance(), 2, size, 3]
    }
}

type Launch =
    unsafe extern "C" fn(Raw, u32, u32, u32, u32, u32, u32, u32, Raw, Raw, *const usize) -> i32;

/// The functions that are timed are looked up once.
pub struct Hip {
    library: &'static Library,
    launch: Launch,
    allocate_async: unsafe extern "C" fn(&mut Raw, usize, Raw) -> i32,
    free_async: unsafe extern "C" fn(Raw, Raw) -> i32,
    copy: unsafe extern "C" fn(Raw, Raw, usize, i32, Raw) -> i32,
    replay: unsafe extern "C" fn(Raw, Raw) -> i32,
    wait: unsafe extern "C" fn(Raw) -> i32,
    function: Raw,
    pub stream: Raw,
    pub args: Args,
}

/// `hipKernelNodeParams`.
#[repr(C)]
struct Node {
    group: [u32; 3],
    extra: *const usize,
    function: Raw,
    groups: [u32; 3],
    params: Raw,
    lds: u32,
}

impl Hip {
    pub fn open(library: &str, object: &[u8]) -> Self {
        let library = open(library);
        let object = object.to_vec().leak();
        let [mut module, mut function] = [NULL; 2];
        // SAFETY: here and below, the arguments are those of HIP's header.
        let mut hip = unsafe {
            call!(library, hipModuleLoadData(&raw mut module, object.as_ptr()));
            call!(
                library,
                hipModuleGetFunction(&raw mut function, module, c"saxpy".as_ptr())
            );
            Self {
                library,
                launch: *library.get("hipModuleLaunchKernel").expect("HIP has it"),
                allocate_async: *library.get("hipMallocAsync").expect("HIP has it"),
                free_async: *library.get("hipFreeAsync").expect("HIP has it"),
                copy: *library.get("hipMemcpyAsync").expect("HIP has it"),
                replay: *library.get("hipGraphLaunch").expect("HIP has it"),
                wait: *library.get("hipStreamSynchronize").expect("HIP has it"),
                function,
                stream: NULL,
                args: Args {
                    a: 2.0,
                    x: NULL,
                    y: NULL,
                },
            }
        };
        hip.stream = hip.new_stream();
        [hip.args.x, hip.args.y] = [(); 2].map(|()| hip.allocate(4 * ITEMS as usize));
        hip
    }

    /// Has HIP's pool keep its memory across waits, as an engine would.
    pub fn keep_pool(&self) {
        const RELEASE_THRESHOLD: i32 = 4;
        let mut pool = NULL;
        // SAFETY: as above.
        unsafe {
            call!(
                self.library,
                hipDeviceGetDefaultMemPool(&raw mut pool, 0i32)
            );
            call!(
                self.library,
                hipMemPoolSetAttribute(pool, RELEASE_THRESHOLD, &u64::MAX)
            );
        }
    }

    /// HIP 5.2 never returns from destroying a stream while its pool holds memory.
    pub fn empty_pool(&self) {
        self.synchronize();
        let mut pool = NULL;
        // SAFETY: as above.
        unsafe {
            call!(
                self.library,
                hipDeviceGetDefaultMemPool(&raw mut pool, 0i32)
            );
            call!(self.library, hipMemPoolTrimTo(pool, 0usize));
        }
    }

    /// A stream that does not wait for the null stream is the cheapest to launch on.
    pub fn new_stream(&self) -> Raw {
        let mut stream = NULL;
        // SAFETY: as above.
        unsafe {
            call!(
                self.library,
                hipStreamCreateWithFlags(&raw mut stream, 1u32)
            )
        };
        stream
    }

    pub fn allocate(&self, size: usize) -> Raw {
        let mut memory = NULL;
        // SAFETY: as above.
        unsafe { call!(self.library, hipMalloc(&raw mut memory, size)) };
        memory
    }

    pub fn allocate_async(&self, size: usize) -> Raw {
        let mut memory = NULL;
        // SAFETY: as above.
        let status = unsafe { (self.allocate_async)(&mut memory, size, self.stream) };
        assert_eq!(status, 0);
        memory
    }

    pub fn free_async(&self, memory: Raw) {
        // SAFETY: as above.
        assert_eq!(unsafe { (self.free_async)(memory, self.stream) }, 0);
    }

    pub fn copy(&self, to: Raw, from: Raw, len: usize) {
        const BY_ADDRESS: i32 = 4;
        // SAFETY: as above, and callers keep both ranges until they have waited.
        let status = unsafe { (self.copy)(to, from, len, BY_ADDRESS, self.stream) };
        assert_eq!(status, 0);
    }

    pub fn launch(&self, stream: Raw, args: Args) {
        let extra = args.extra();
        let groups = ITEMS / GROUP;
        // SAFETY: as above, and work-item i touches element i.
        let status = unsafe {
            (self.launch)(
                self.function,
                groups,
                1,
                1,
                GROUP,
                1,
                1,
                0,
                stream,
                NULL,
                extra.as_ptr(),
            )
        };
        assert_eq!(status, 0);
    }

    /// An executable graph of launches that follow each other.
    pub fn chain(&self, launches: usize) -> Raw {
        let [mut graph, mut last, mut executable] = [NULL; 3];
        let extra = self.args.extra();
        let node = Node {
            group: [GROUP, 1, 1],
            extra: extra.as_ptr(),
            function: self.function,
            groups: [ITEMS / GROUP, 1, 1],
            params: NULL,
            lds: 0,
        };
        // SAFETY: as above.
        unsafe {
            call!(self.library, hipGraphCreate(&raw mut graph, 0u32));
            for index in 0..launches {
                let before = last;
                call!(
                    self.library,
                    hipGraphAddKernelNode(&raw mut last, graph, &before, index.min(1), &node)
                );
            }
            call!(
                self.library,
                hipGraphInstantiate(&raw mut executable, graph, NULL, NULL, 0usize)
            );
        }
        executable
    }

    pub fn replay(&self, graph: Raw) {
        // SAFETY: as above.
        assert_eq!(unsafe { (self.replay)(graph, self.stream) }, 0);
    }

    pub fn wait_for(&self, stream: Raw) {
        // SAFETY: as above.
        assert_eq!(unsafe { (self.wait)(stream) }, 0);
    }

    pub fn synchronize(&self) {
        self.wait_for(self.stream);
    }
}

extern "C" fn push(item: u64, items: &mut Vec<u64>) -> i32 {
    items.push(item);
    0
}

/// The numbers are those of `hsa.h` and `hsa_ext_amd.h`.
pub fn hsa_launch_once(library: &str, object: &[u8]) {
    let hsa = open(library);
    let visit = push as extern "C" fn(u64, &mut Vec<u64>) -> i32;
    let [
        mut reader,
        mut executable,
        mut symbol,
        mut kernel,
        mut signal,
    ] = [0u64; 5];
    let [mut queue, mut x, mut y, mut kernarg] = [NULL; 4];
    // SAFETY: the arguments are those of ROCr's headers, and work-item i touches element i.
    unsafe {
        call!(hsa, hsa_init());
        let mut agents = Vec::new();
        call!(hsa, hsa_iterate_agents(visit, &mut agents));
        let (cpu, gpu) = (agents[0], agents[1]);
        let pool = |agent: u64, flag: u32| {
            let mut pools = Vec::new();
            call!(
                hsa,
                hsa_amd_agent_iterate_memory_pools(agent, visit, &mut pools)
            );
            let has_flag = |&pool: &u64| {
                let mut flags = 0u32;
                call!(
                    hsa,
                    hsa_amd_memory_pool_get_info(pool, 1u32, &raw mut flags)
                );
                flags & flag != 0
            };
            pools.into_iter().find(has_flag).expect("a pool")
        };
        let (device_pool, kernarg_pool) = (pool(gpu, 4), pool(cpu, 1));
        call!(
            hsa,
            hsa_queue_create(
                gpu,
                4096u32,
                1u32,
                NULL,
                NULL,
                u32::MAX,
                u32::MAX,
                &raw mut queue
            )
        );
        call!(
            hsa,
            hsa_code_object_reader_create_from_memory(
                object.as_ptr(),
                object.len(),
                &raw mut reader
            )
        );
        call!(
            hsa,
            hsa_executable_create_alt(1u32, 0u32, NULL, &raw mut executable)
        );
        call!(
            hsa,
            hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL)
        );
        call!(hsa, hsa_executable_freeze(executable, NULL));
        call!(
            hsa,
            hsa_executable_get_symbol_by_name(
                executable,
                c"saxpy.kd".as_ptr(),
                &raw const gpu,
                &raw mut symbol
            )
        );
        call!(
            hsa,
            hsa_executable_symbol_get_info(symbol, 22u32, &raw mut kernel)
        );
        call!(
            hsa,
            hsa_amd_memory_pool_allocate(device_pool, 4 * ITEMS as usize, 0u32, &raw mut x)
        );
        call!(
            hsa,
            hsa_amd_memory_pool_allocate(device_pool, 4 * ITEMS as usize, 0u32, &raw mut y)
        );
        call!(
            hsa,
            hsa_amd_memory_pool_allocate(kernarg_pool, 4096usize, 0u32, &raw mut kernarg)
        );
        call!(
            hsa,
            hsa_amd_agents_allow_access(1u32, &raw const gpu, null::<u32>(), kernarg)
        );
        call!(hsa, hsa_signal_create(1i64, 0u32, NULL, &raw mut signal));
        kernarg.write_bytes(0, 4096);
        kernarg.cast::<Args>().write(Args { a: 2.0, x, y });

        let (packet, doorbell) = (
            *queue.cast::<*mut u32>().add(1),
            *queue.cast::<u64>().add(2),
        );
        let index = call!(hsa, hsa_queue_add_write_index_relaxed(queue, 1u64) -> u64);
        packet
            .add(1)
            .cast::<[u32; 7]>()
            .write([GROUP | 1 << 16, 1, ITEMS, 1, 1, 0, 0]);
        packet
            .add(8)
            .cast::<[u64; 4]>()
            .write([kernel, kernarg.addr() as u64, 0, signal]);
        AtomicU32::from_ptr(packet).store(0x1502 | 1 << 16, Ordering::Release);
        call!(hsa, hsa_signal_store_screlease(doorbell, index) -> ());
        while call!(hsa, hsa_signal_wait_scacquire(signal, 2u32, 1i64, u64::MAX, 0u32) -> i64) != 0
        {
        }
    }
}
