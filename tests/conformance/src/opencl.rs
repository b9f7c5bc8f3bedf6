//! Runs launches on OpenCL implementations for the CPU.
//!
//! The binding crates assume one OpenCL library for each process. This needs two side by side,
//! and must start where there is none.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use libloading::Library;

use crate::launch::{Argument, Finished, Launch, Runner, Time};
use crate::program::Source;

type Handle = *mut c_void;
type Release = unsafe extern "C" fn(Handle) -> i32;

const PLATFORM_NAME: u32 = 0x0902;
const DEVICE_TYPE_ALL: u64 = 0xffff_ffff;
const PROGRAM_BUILD_LOG: u32 = 0x1183;
const MEM_COPY_HOST_PTR: u64 = 1 << 5;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) -> $result:ty;)*) => {
        #[derive(Debug)]
        #[allow(non_snake_case, reason = "the names in CL/cl.h")]
        struct Api {
            $($name: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl Api {
            /// # Safety
            /// `name` is an OpenCL library.
            unsafe fn load(name: &str) -> Result<Self, libloading::Error> {
                // SAFETY: the caller's promise. The library stays loaded, as its threads outlive us.
                unsafe {
                    let library = Box::leak(Box::new(Library::new(name)?));
                    Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* })
                }
            }
        }
    };
}

functions! {
    clGetPlatformIDs(u32, *mut Handle, *mut u32) -> i32;
    clGetPlatformInfo(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    clCreateContext(*const isize, u32, *const Handle, Handle, Handle, *mut i32) -> Handle;
    clCreateCommandQueue(Handle, Handle, u64, *mut i32) -> Handle;
    clCreateProgramWithSource(Handle, u32, *const *const u8, *const usize, *mut i32) -> Handle;
    clBuildProgram(Handle, u32, *const Handle, *const c_char, Handle, Handle) -> i32;
    clGetProgramBuildInfo(Handle, Handle, u32, usize, *mut u8, *mut usize) -> i32;
    clCreateKernel(Handle, *const c_char, *mut i32) -> Handle;
    clCreateBuffer(Handle, u64, usize, *const u8, *mut i32) -> Handle;
    clSetKernelArg(Handle, u32, usize, *const u8) -> i32;
    clEnqueueNDRangeKernel(
        Handle, Handle, u32, *const u64, *const u64, *const u64, u32, Handle, Handle
    ) -> i32;
    clEnqueueReadBuffer(Handle, Handle, u32, usize, usize, *mut u8, u32, Handle, Handle) -> i32;
    clFinish(Handle) -> i32;
    clReleaseCommandQueue(Handle) -> i32;
    clReleaseContext(Handle) -> i32;
    clReleaseProgram(Handle) -> i32;
    clReleaseKernel(Handle) -> i32;
    clReleaseMemObject(Handle) -> i32;
}

fn check(action: &str, status: i32) -> Result<()> {
    ensure!(status == 0, "OpenCL error {status} on trying to {action}");
    Ok(())
}

/// The text that `query` writes to a buffer of the given size.
fn text(query: impl FnOnce(usize, *mut u8) -> i32) -> String {
    let mut bytes = vec![0; 1 << 20];
    query(bytes.len() - 1, bytes.as_mut_ptr());
    let text = CStr::from_bytes_until_nul(&bytes).unwrap_or_default();
    text.to_string_lossy().into_owned()
}

#[derive(Debug)]
struct Object(Handle, Release);

impl Object {
    fn new(action: &str, release: Release, make: impl FnOnce(*mut i32) -> Handle) -> Result<Self> {
        let mut status = 0;
        let handle = make(&mut status);
        check(action, status).map(|()| Self(handle, release))
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and was paired with its own release function.
        unsafe { self.1(self.0) };
    }
}

/// One OpenCL implementation.
#[derive(Debug)]
pub struct OpenCl {
    api: Api,
    device: Handle,
    context: Object,
}

// SAFETY: OpenCL is thread-safe except for a kernel's arguments, and no kernel is shared.
unsafe impl Sync for OpenCl {}

impl OpenCl {
    /// PoCL, which compiles kernels for the CPU.
    pub fn pocl() -> Result<Self> {
        Self::open("libOpenCL.so.1", "Portable Computing Language")
            .context("cannot open PoCL; install Debian's pocl-opencl-icd")
    }

    /// Oclgrind, which interprets LLVM IR.
    pub fn oclgrind() -> Result<Self> {
        Self::open("/usr/lib/oclgrind/liboclgrind-rt.so", "Oclgrind")
            .context("cannot open Oclgrind; install Debian's oclgrind")
    }

    fn open(library: &str, platform_name: &str) -> Result<Self> {
        // While one thread initialises PoCL, it tells the others that it has no device.
        static OPENING: Mutex<()> = Mutex::new(());
        let _alone = OPENING.lock();
        // SAFETY: both callers name OpenCL libraries, and each pointer covers the size given with it.
        unsafe {
            let api = Api::load(library)?;
            let (mut platforms, mut count) = ([null_mut(); 16], 0);
            let status = (api.clGetPlatformIDs)(16, platforms.as_mut_ptr(), &mut count);
            check("list the platforms", status)?;
            let name = |platform| {
                text(|size, out| {
                    (api.clGetPlatformInfo)(platform, PLATFORM_NAME, size, out, null_mut())
                })
            };
            let platform = (platforms.into_iter().take(count as usize))
                .find(|platform| name(*platform) == platform_name)
                .with_context(|| format!("{library} has no platform `{platform_name}`"))?;
            let mut device = null_mut();
            let status =
                (api.clGetDeviceIDs)(platform, DEVICE_TYPE_ALL, 1, &mut device, null_mut());
            check("find a device", status)?;
            let context = Object::new("create a context", api.clReleaseContext, |status| {
                (api.clCreateContext)(null(), 1, &device, null_mut(), null_mut(), status)
            })?;
            Ok(Self {
                api,
                device,
                context,
            })
        }
    }

    /// Compiles `source`.
    pub fn build(&self, source: &Source) -> Result<impl Runner> {
        let (api, context, device) = (&self.api, self.context.0, self.device);
        let code = std::fs::read(&source.path)?;
        let options = CString::new(source.opencl_options())?;
        // SAFETY: the handles are live, and each pointer covers the size given with it.
        unsafe {
            let program = Object::new("create a program", api.clReleaseProgram, |status| {
                (api.clCreateProgramWithSource)(context, 1, &code.as_ptr(), &code.len(), status)
            })?;
            let (id, options) = (program.0, options.as_ptr());
            if (api.clBuildProgram)(id, 1, &device, options, null_mut(), null_mut()) != 0 {
                bail!(text(|size, out| {
                    (api.clGetProgramBuildInfo)(
                        id,
                        device,
                        PROGRAM_BUILD_LOG,
                        size,
                        out,
                        null_mut(),
                    )
                }));
            }
            let queue = Object::new("create a queue", api.clReleaseCommandQueue, |status| {
                (api.clCreateCommandQueue)(context, device, 0, status)
            })?;
            Ok(Program {
                owner: self,
                program,
                queue,
            })
        }
    }
}

struct Program<'a> {
    owner: &'a OpenCl,
    program: Object,
    queue: Object,
}

impl Runner for Program<'_> {
    fn run(&self, launch: &Launch) -> Result<Finished> {
        let (api, context, queue) = (&self.owner.api, self.owner.context.0, self.queue.0);
        let name = CString::new(&*launch.kernel)?;
        let sizes = |sizes: &Option<Vec<u64>>| sizes.as_deref().map_or(null(), <[u64]>::as_ptr);
        // SAFETY: the handles are live, and each pointer covers the size given with it. The kernel
        // itself is trusted to stay in bounds: callers run it on the simulator first.
        unsafe {
            let kernel = Object::new("find the kernel", api.clReleaseKernel, |status| {
                (api.clCreateKernel)(self.program.0, name.as_ptr(), status)
            })?;
            let mut memory = Vec::new();
            for (index, argument) in launch.arguments.iter().enumerate() {
                let set = |size, value| (api.clSetKernelArg)(kernel.0, index as u32, size, value);
                let status = match argument {
                    Argument::Value(bytes) => set(bytes.len(), bytes.as_ptr()),
                    Argument::Local(size) => set(*size, null()),
                    Argument::Null => set(size_of::<Handle>(), null()),
                    Argument::Buffer(bytes) => {
                        let (size, data) = (bytes.len(), bytes.as_ptr());
                        let buffer = Object::new("allocate", api.clReleaseMemObject, |status| {
                            (api.clCreateBuffer)(context, MEM_COPY_HOST_PTR, size, data, status)
                        })?;
                        let status = set(size_of::<Handle>(), (&raw const buffer.0).cast());
                        memory.push((index, size, buffer));
                        status
                    }
                };
                check(&format!("set argument {index}"), status)?;
            }

            let time = Time::of(|| {
                let status = (api.clEnqueueNDRangeKernel)(
                    queue,
                    kernel.0,
                    launch.grid.len() as u32,
                    sizes(&launch.offset),
                    launch.grid.as_ptr(),
                    sizes(&launch.workgroup),
                    0,
                    null_mut(),
                    null_mut(),
                );
                check("launch", status)?;
                check("finish", (api.clFinish)(queue))
            })?;

            let mut buffers = vec![Vec::new(); launch.arguments.len()];
            for (index, size, buffer) in memory {
                buffers[index].resize(size, 0);
                let (out, none) = (buffers[index].as_mut_ptr(), null_mut());
                let status =
                    (api.clEnqueueReadBuffer)(queue, buffer.0, 1, 0, size, out, 0, none, none);
                check("read a buffer", status)?;
            }
            Ok(Finished { buffers, time })
        }
    }
}
