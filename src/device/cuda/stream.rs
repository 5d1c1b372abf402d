//! A queue of copies and launches that run in order, and the events that time them.

use std::ffi::c_void;

use cudarc::driver::{result, sys};

use super::{Context, Function};
use crate::error::Result;
use crate::launch::{Dim3, Launch};
use crate::units::Seconds;

pub struct Stream {
    context: Context,
    handle: sys::CUstream,
}

// SAFETY: the driver's streams may be used from any thread.
unsafe impl Send for Stream {}

impl Stream {
    pub fn new(context: &Context) -> Result<Self> {
        let handle =
            context.call("creating a stream", || result::stream::create(result::stream::StreamKind::NonBlocking))?;
        Ok(Self { context: context.clone(), handle })
    }

    /// Copies to the card and waits.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: `bytes` stays borrowed until the copy is done.
        unsafe { self.start_write(address, bytes) }?;
        self.wait()
    }

    /// Copies from the card and waits.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: `bytes` stays borrowed until the copy is done.
        unsafe { self.start_read(address, bytes) }?;
        self.wait()
    }

    /// Overlaps with other work only if `bytes` lies in pinned memory.
    ///
    /// # Safety
    /// `bytes` must stay alive and unchanged until the stream has been waited for.
    pub unsafe fn start_write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the host side, and the driver checks the address.
        self.context.call("copying to the card", || unsafe { result::memcpy_htod_async(address, bytes, self.handle) })
    }

    /// Packs the runs of `width` bytes that start `pitch` bytes apart. The last one ends where `bytes` does.
    ///
    /// # Safety
    /// As for [`Self::start_write`].
    pub unsafe fn start_strided_write(&self, address: u64, bytes: &[u8], [width, pitch]: [usize; 2]) -> Result<()> {
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_HOST,
            srcHost: bytes.as_ptr().cast(),
            srcDevice: 0,
            srcArray: std::ptr::null_mut(),
            // The driver limits it even for a single run.
            srcPitch: pitch.min(bytes.len()),
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
            dstHost: std::ptr::null_mut(),
            dstDevice: address,
            dstArray: std::ptr::null_mut(),
            dstPitch: width,
            WidthInBytes: width,
            Height: 1 + bytes[width..].len() / pitch,
        };
        // SAFETY: all runs lie within `bytes`, for which the caller vouches, and the driver checks the address.
        self.context.call("copying to the card", || unsafe { sys::cuMemcpy2DAsync_v2(&copy, self.handle).result() })
    }

    /// Overlaps with other work only if `bytes` lies in pinned memory.
    ///
    /// # Safety
    /// `bytes` must stay alive and untouched until the stream has been waited for.
    pub unsafe fn start_read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the host side, and the driver checks the address.
        self.context.call("copying from the card", || unsafe { result::memcpy_dtoh_async(bytes, address, self.handle) })
    }

    /// Queues a copy within the card.
    pub fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<()> {
        // SAFETY: only the card's memory is touched.
        self.context
            .call("copying on the card", || unsafe { result::memcpy_dtod_async(to, from, bytes as usize, self.handle) })
    }

    pub fn zero(&self, address: u64, bytes: u64) -> Result<()> {
        // SAFETY: only the card's memory is written.
        self.context
            .call("clearing memory", || unsafe { result::memset_d8_async(address, 0, bytes as usize, self.handle) })
    }

    /// Queues `launch`, whose kernel `function` is, with its buffers at these addresses.
    /// The arguments must match the kernel's parameters in number and size.
    pub fn launch(&self, function: &Function, launch: &Launch, addresses: &[u64]) -> Result<()> {
        self.launch_with(function, launch, addresses, None, false)
    }

    /// The same in clusters of this shape, and with all blocks resident at once.
    pub fn launch_with(
        &self,
        function: &Function,
        launch: &Launch,
        addresses: &[u64],
        cluster: Option<Dim3>,
        is_cooperative: bool,
    ) -> Result<()> {
        let mut values: Vec<Vec<u8>> = launch.args.iter().map(|arg| arg.bytes(addresses)).collect();
        let mut pointers: Vec<*mut c_void> = values.iter_mut().map(|value| value.as_mut_ptr().cast()).collect();
        let ([grid, block], mut attributes) =
            ([launch.grid, launch.block].map(|Dim3 { x, y, z }| (x, y, z)), attributes(cluster, is_cooperative));
        // SAFETY: the driver copies the arguments before it returns, and a kernel's faults come back as errors.
        self.context.call(&format!("launching `{}`", launch.kernel.name), || unsafe {
            if attributes.is_empty() {
                return result::launch_kernel(
                    function.handle,
                    grid,
                    block,
                    launch.shared_bytes,
                    self.handle,
                    &mut pointers,
                );
            }
            let config = sys::CUlaunchConfig {
                gridDimX: grid.0,
                gridDimY: grid.1,
                gridDimZ: grid.2,
                blockDimX: block.0,
                blockDimY: block.1,
                blockDimZ: block.2,
                sharedMemBytes: launch.shared_bytes,
                hStream: self.handle,
                attrs: attributes.as_mut_ptr(),
                numAttrs: attributes.len() as u32,
            };
            sys::cuLaunchKernelEx(&config, function.handle, pointers.as_mut_ptr(), std::ptr::null_mut()).result()
        })
    }

    pub fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        self.context.call("recording an event", || unsafe { result::event::record(event.handle, self.handle) })
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream lives as long as `self`.
        self.context.call("work on the card", || unsafe { result::stream::synchronize(self.handle) })
    }

    /// The card's time for what `work` queues on this stream.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Seconds> {
        let (start, end) = (Event::new(&self.context)?, Event::new(&self.context)?);
        self.record(&start)?;
        work()?;
        self.record(&end)?;
        self.wait()?;
        end.since(&start)
    }
}

fn attributes(cluster: Option<Dim3>, is_cooperative: bool) -> Vec<sys::CUlaunchAttribute> {
    use sys::CUlaunchAttributeID::*;
    // Each value is a few words at the start of a union.
    let attribute = |id, words: [u32; 3]| {
        let mut pad = [0; 64];
        pad[..12].copy_from_slice(bytemuck::cast_slice(&words));
        sys::CUlaunchAttribute { id, pad: [0; 4], value: sys::CUlaunchAttributeValue { pad } }
    };
    let cluster = cluster.map(|cluster| attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, cluster.sides()));
    cluster.into_iter().chain(is_cooperative.then(|| attribute(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [1, 0, 0]))).collect()
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours. Waiting first ends every copy, before its host memory can go.
        self.context.release(|| unsafe {
            let _ = result::stream::synchronize(self.handle);
            result::stream::destroy(self.handle)
        });
    }
}

pub struct Event {
    context: Context,
    handle: sys::CUevent,
}

// SAFETY: the driver's events may be used from any thread.
unsafe impl Send for Event {}

impl Event {
    pub fn new(context: &Context) -> Result<Self> {
        Self::with(context, sys::CUevent_flags::CU_EVENT_DEFAULT)
    }

    /// Cheaper, and only to wait for.
    pub fn untimed(context: &Context) -> Result<Self> {
        Self::with(context, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    fn with(context: &Context, flags: sys::CUevent_flags) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            handle: context.call("creating an event", || result::event::create(flags))?,
        })
    }

    /// Returns at once if it was never recorded.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event lives as long as `self`.
        self.context.call("work on the card", || unsafe { result::event::synchronize(self.handle) })
    }

    /// Both events must have happened.
    pub fn since(&self, start: &Event) -> Result<Seconds> {
        // SAFETY: both handles are alive.
        let milliseconds =
            self.context.call("reading a timer", || unsafe { result::event::elapsed(start.handle, self.handle) })?;
        Ok(Seconds(f64::from(milliseconds) / 1e3))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        self.context.release(|| unsafe { result::event::destroy(self.handle) });
    }
}
