//! The functions of `libcuda` that the command calls. Each only converts its arguments.
//!
//! An output is a reference to memory that may be uninitialised. The caller must keep to the driver's rules for the
//! other pointers, which is the reason for every `unsafe` block here.

#![allow(non_snake_case, clippy::undocumented_unsafe_blocks)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::{self, MaybeUninit};
use std::slice;

use cudarc::driver::sys::CUfunction_attribute::{self, *};
use cudarc::driver::sys::CUresult::{self, *};
use cudarc::driver::sys::{CUDA_MEMCPY2D, CUdevResource, CUdevResourceType, CUdevice_attribute, CUevent_flags};

use crate::cupti::{self, Arguments};
use crate::description::Breakage;
use crate::driver::{DRIVER, Driver, Handle};
use crate::kernels::Launch;
use crate::partitions::Resource;
use crate::refusal::{Refusal, Result, complain, misuse};

pub type Out<'a, T> = &'a mut MaybeUninit<T>;

pub fn serve<T>(call: &'static str, body: impl FnOnce(&mut Driver) -> Result<T>) -> CUresult {
    let mut driver = DRIVER.lock();
    if driver.broken == Some(Breakage::Stub) {
        return CUDA_ERROR_STUB_LIBRARY;
    }
    driver.call = call;
    let Err(Refusal { status, misuse }) = body(&mut driver) else { return CUDA_SUCCESS };
    misuse.inspect(|what| complain(call, what));
    status
}

macro_rules! export {
    ($driver:ident; $($name:ident($($parameter:ident: $kind:ty),*) => $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $kind),*) -> CUresult {
            let mut arguments = Arguments::default();
            $(arguments.push(&$parameter);)*
            cupti::traced(stringify!($name), arguments, || serve(stringify!($name), |#[allow(unused_variables)] $driver| $body))
        }
    )*};
}
pub(crate) use export;

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> CUresult {
    cupti::inject();
    serve("cuInit", Driver::start)
}

export! { driver;
    cuDriverGetVersion(version: Out<u32>) => Ok(version.write(driver.version));
    cuGetErrorString(_status: CUresult, text: Out<*const c_char>) => Ok(text.write(c"the stand-in says so".as_ptr()));

    cuDeviceGetCount(count: Out<u32>) => Ok(count.write(driver.cards.len() as u32));
    cuDeviceGet(handle: Out<u32>, card: u32) => driver.card(card as usize).map(|_| handle.write(card));
    cuDeviceGetUuid(uuid: Out<[u8; 16]>, card: u32) => Ok(uuid.write(driver.card(card as usize)?.board_uuid()));
    cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, card: u32) => Ok(uuid.write(driver.card(card as usize)?.uuid()));
    cuDeviceTotalMem_v2(bytes: Out<u64>, card: u32) => Ok(bytes.write(driver.card(card as usize)?.total_bytes()));
    cuDeviceGetName(name: *mut c_char, room: u32, card: u32) => {
        let product = CString::new(driver.card(card as usize)?.description.product.as_str()).unwrap();
        Ok(unsafe { libc::strncpy(name, product.as_ptr(), room as usize) })
    };
    cuDeviceGetAttribute(value: Out<u32>, attribute: CUdevice_attribute, card: u32) => {
        let known = driver.card(card as usize)?.description.attribute(attribute);
        Ok(value.write(known.ok_or_else(|| missing(attribute))?))
    };

    cuDevicePrimaryCtxRetain(context: Out<Handle>, card: u32) => Ok(context.write(driver.retain(card as usize)?));
    cuDevicePrimaryCtxGetState(card: u32, flags: Out<u32>, active: Out<u32>) => {
        flags.write(0);
        Ok(active.write(driver.is_open(card as usize)?.into()))
    };
    cuDevicePrimaryCtxRelease_v2(card: u32) => driver.release(card as usize);
    cuCtxSetCurrent(context: Handle) => driver.set_current(context);

    cuDeviceGetDevResource(card: u32, all: Out<CUdevResource>, _kind: u32) =>
        Ok(all.write(packed(driver.resource_of_card(card as usize)?)));
    cuGreenCtxGetDevResource(green: Handle, all: Out<CUdevResource>, _kind: u32) =>
        Ok(all.write(packed(driver.resource_of_green(green)?)));
    cuDevSmResourceSplitByCount(
        groups: *mut CUdevResource, count: &mut u32, all: &CUdevResource, rest: Option<Out<CUdevResource>>,
        _flags: u32, least: u32
    ) => {
        let (made, remainder) = driver.split(unpacked(all), *count as usize, least as usize)?;
        *count = made.len() as u32;
        made.into_iter().enumerate().for_each(|(place, group)| unsafe { groups.add(place).write(packed(group)) });
        Ok(rest.map(|rest| rest.write(packed(remainder))))
    };
    cuDevResourceGenerateDesc(description: Out<Handle>, resources: *const CUdevResource, count: u32) => {
        let resources = Vec::from_iter(unsafe { slice::from_raw_parts(resources, count as usize) }.iter().map(unpacked));
        Ok(description.write(driver.describe(&resources)?))
    };
    cuGreenCtxCreate(green: Out<Handle>, description: Handle, card: u32, _flags: u32) =>
        Ok(green.write(driver.create_green(description, card as usize)?));
    cuCtxFromGreenCtx(context: Out<Handle>, green: Handle) => driver.green(green).map(|_| context.write(green));
    cuGreenCtxDestroy(green: Handle) => driver.destroy_green(green);

    cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) =>
        driver.enter().map(|(_, card)| (free.write(card.free_bytes()), total.write(card.total_bytes())));
    cuMemAlloc_v2(address: Out<u64>, bytes: u64) => Ok(address.write(driver.allocate(bytes)?));
    cuMemFree_v2(address: u64) => driver.free(address);
    cuMemHostRegister_v2(start: usize, len: usize, _flags: u32) => driver.pin(start..start + len);
    cuMemHostUnregister(start: usize) => driver.unpin(start);
    cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, len: usize, stream: Handle) =>
        driver.write(stream, to, unsafe { slice::from_raw_parts(from, len) });
    cuMemcpy2DAsync_v2(copy: &CUDA_MEMCPY2D, stream: Handle) => unsafe { driver.copy_strided(stream, copy) };
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, len: usize, stream: Handle) =>
        driver.read(stream, from, unsafe { slice::from_raw_parts_mut(to, len) });
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: usize, stream: Handle) => driver.copy(stream, to, from, len);
    cuMemsetD8Async(address: u64, byte: u8, len: usize, stream: Handle) => driver.fill(stream, address, byte, len);

    cuStreamCreate(stream: Out<Handle>, _flags: u32) => Ok(stream.write(driver.create_stream()?));
    cuStreamSynchronize(stream: Handle) => driver.enter_stream(stream).map(drop);
    cuStreamDestroy_v2(stream: Handle) => driver.destroy_stream(stream);
    cuEventCreate(event: Out<Handle>, flags: u32) =>
        Ok(event.write(driver.create_event(flags & CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 == 0)?));
    cuEventRecord(event: Handle, stream: Handle) => driver.record(event, stream);
    cuEventSynchronize(event: Handle) => driver.event(event).map(drop);
    cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) =>
        Ok(milliseconds.write((1e3 * driver.seconds_between(start, end)?) as f32));
    cuEventDestroy_v2(event: Handle) => driver.destroy_event(event);

    cuModuleLoadDataEx(module: Out<Handle>, ptx: *const c_char, _count: u32, _options: usize, _values: usize) =>
        Ok(module.write(driver.load(&unsafe { CStr::from_ptr(ptx) }.to_string_lossy())?));
    cuModuleUnload(module: Handle) => driver.unload(module);
    cuModuleGetFunction(function: Out<Handle>, module: Handle, name: *const c_char) =>
        Ok(function.write(driver.find_function(module, &unsafe { CStr::from_ptr(name) }.to_string_lossy())?));
    cuFuncGetAttribute(value: Out<u32>, attribute: CUfunction_attribute, function: Handle) => match attribute {
        CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => Ok(value.write(driver.function(function)?.kernel.static_shared_bytes())),
        // Nothing here allocates registers.
        CU_FUNC_ATTRIBUTE_NUM_REGS => Err(CUDA_ERROR_NOT_SUPPORTED.into()),
        _ => Err(missing(attribute)),
    };
    cuFuncSetAttribute(function: Handle, attribute: CUfunction_attribute, value: u32) => match attribute {
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => driver.allow_dynamic_shared(function, value),
        _ => Err(missing(attribute)),
    };
    cuLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, args: *const *const u8, _extra: *mut c_void
    ) => {
        let shape = [[grid_x, grid_y, grid_z], [block_x, block_y, block_z]];
        driver.launch(Launch { function, stream, shape, shared_bytes }, |sizes| unsafe { read_args(args, sizes) })
    };
}

pub unsafe fn read_args(args: *const *const u8, sizes: Vec<usize>) -> Vec<Vec<u8>> {
    let read = |(place, size)| unsafe { slice::from_raw_parts(*args.add(place), size) }.to_vec();
    sizes.into_iter().enumerate().map(read).collect()
}

pub fn missing(attribute: impl std::fmt::Debug) -> Refusal {
    misuse(CUDA_ERROR_NOT_SUPPORTED, format!("the stand-in does not know {attribute:?} yet"))
}

/// Ours goes in the part that is the driver's own.
fn packed(resource: Resource) -> CUdevResource {
    let mut packed: CUdevResource = unsafe { mem::zeroed() };
    packed.type_ = CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM;
    packed.__bindgen_anon_1.sm.smCount = resource.sms as u32;
    packed._internal_padding[..size_of::<Resource>()].copy_from_slice(bytemuck::bytes_of(&resource));
    packed
}

fn unpacked(packed: &CUdevResource) -> Resource {
    bytemuck::pod_read_unaligned(&packed._internal_padding[..size_of::<Resource>()])
}
