//! saxpy as one launches it by hand, with the fewest calls that each runtime takes.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};

use libloading::Library;

use crate::ITEMS;

type Raw = *mut c_void;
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
struct Args {
    a: f32,
    x: Raw,
    y: Raw,
}

type Launch =
    unsafe extern "C" fn(Raw, u32, u32, u32, u32, u32, u32, u32, Raw, Raw, *const usize) -> i32;

pub struct Hip {
    library: &'static Library,
    launch: Launch,
    function: Raw,
    stream: Raw,
    args: Args,
}

impl Hip {
    pub fn open(library: &str, object: &[u8]) -> Self {
        let (hip, object) = (open(library), object.to_vec().leak());
        let [mut stream, mut module, mut function, mut x, mut y] = [NULL; 5];
        // SAFETY: the arguments are those of HIP's header.
        let launch = unsafe {
            // A stream that does not wait for the null stream is the cheapest to launch on.
            call!(hip, hipStreamCreateWithFlags(&raw mut stream, 1u32));
            call!(hip, hipModuleLoadData(&raw mut module, object.as_ptr()));
            call!(
                hip,
                hipModuleGetFunction(&raw mut function, module, c"saxpy".as_ptr())
            );
            call!(hip, hipMalloc(&raw mut x, 4 * ITEMS as usize));
            call!(hip, hipMalloc(&raw mut y, 4 * ITEMS as usize));
            *hip.get::<Launch>("hipModuleLaunchKernel")
                .expect("HIP's launch")
        };
        Self {
            library: hip,
            launch,
            function,
            stream,
            args: Args { a: 2.0, x, y },
        }
    }

    pub fn launch(&self) {
        let size = size_of::<Args>();
        let extra = [
            1,
            (&raw const self.args).expose_provenance(),
            2,
            (&raw const size).expose_provenance(),
            3,
        ];
        // SAFETY: work-item i touches element i.
        let status = unsafe {
            (self.launch)(
                self.function,
                ITEMS / GROUP,
                1,
                1,
                GROUP,
                1,
                1,
                0,
                self.stream,
                NULL,
                extra.as_ptr(),
            )
        };
        assert_eq!(status, 0);
    }

    pub fn synchronize(&self) {
        // SAFETY: the stream is live.
        unsafe { call!(self.library, hipStreamSynchronize(self.stream)) };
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
