//! The functions of `libcuda` that only the recorder and the program in `tests/recorded` call. See `cuda.rs`.

#![allow(non_snake_case, clippy::undocumented_unsafe_blocks)]

use std::ffi::{CStr, c_char};
use std::mem;

use cudarc::driver::sys::CUDA_KERNEL_NODE_PARAMS;
use cudarc::driver::sys::CUresult::{self, *};

use crate::cuda::{Out, export, missing, read_args, serve};
use crate::cupti::{self, Arguments};
use crate::driver::Handle;
use crate::kernels::Launch;

export! { driver;
    cuCtxGetDevice(card: Out<u32>) => Ok(card.write(driver.enter()?.1.index as u32));
    cuStreamGetGreenCtx(stream: Handle, green: Out<Handle>) => {
        let context = driver.enter_stream(stream)?.0;
        Ok(green.write(if driver.contexts[&context].is_green { context } else { 0 }))
    };
    cuStreamQuery(stream: Handle) => driver.enter_stream(stream).map(drop);
    cuFuncGetName(name: Out<*const c_char>, function: Handle) => Ok(name.write(driver.function(function)?.name.as_ptr()));
    cuFuncGetParamInfo(function: Handle, index: usize, offset: Out<usize>, size: Out<usize>) => {
        let bytes = driver.function(function)?.kernel.parameters().nth(index).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        Ok((offset.write(bytes.start), size.write(bytes.len())))
    };
    // There are no libraries, and no nodes but kernels.
    cuKernelGetName(_name: usize, _kernel: Handle) => Err::<(), _>(CUDA_ERROR_INVALID_HANDLE.into());
    cuKernelGetParamInfo(_kernel: Handle) => Err::<(), _>(CUDA_ERROR_INVALID_HANDLE.into());
    cuLibraryGetGlobal(_address: usize) => Err::<(), _>(CUDA_ERROR_INVALID_HANDLE.into());
    cuGraphMemAllocNodeGetParams(_node: Handle) => Err::<(), _>(CUDA_ERROR_INVALID_VALUE.into());
    cuGraphChildGraphNodeGetGraph(_node: Handle) => Err::<(), _>(CUDA_ERROR_INVALID_VALUE.into());
    cuModuleGetGlobal_v2(address: Out<u64>, size: Option<Out<u64>>, module: Handle, name: *const c_char) => {
        let (start, bytes) = driver.variable(module, &unsafe { CStr::from_ptr(name) }.to_string_lossy())?;
        Ok((address.write(start), size.map(|size| size.write(bytes))))
    };
    cuMemGetAddressRange_v2(start: Out<u64>, size: Out<u64>, address: u64) => {
        let found = driver.allocation_at(address)?.ok_or(CUDA_ERROR_NOT_FOUND)?;
        Ok((start.write(found.0), size.write(found.1)))
    };
    cuPointerGetAttributes(count: u32, attributes: *const u32, answers: *const *mut u64, address: u64) => {
        let Some((start, size)) = driver.allocation_at(address)? else { return Ok(()) };
        (0..count as usize).try_for_each(|place| unsafe {
            match (*attributes.add(place), *answers.add(place)) {
                (2, answer) => answer.cast::<u32>().write(2),
                (11, answer) => answer.write(start),
                (12, answer) => answer.write(size),
                (other, _) => return Err(missing(other)),
            }
            Ok(())
        })
    };

    cuThreadExchangeStreamCaptureMode(_mode: usize) => Ok(());
    cuStreamBeginCapture_v2(stream: Handle, _mode: u32) => Ok(driver.graphs.capturing.insert(stream, Vec::new()));
    cuStreamIsCapturing(stream: Handle, status: Out<u32>) => Ok(status.write(driver.graphs.capturing.contains_key(&stream).into()));
    cuStreamEndCapture(stream: Handle, graph: Out<Handle>) => Ok(graph.write(driver.end_capture(stream)?));
    cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, _flags: u64) => {
        let nodes = driver.nodes(graph)?.clone();
        Ok(executable.write(driver.add_graph(nodes)))
    };
    cuGraphLaunch(graph: Handle, stream: Handle) => {
        let nodes = driver.nodes(graph)?.clone();
        nodes.into_iter().try_for_each(|node| driver.run(Launch { stream, ..node.launch }, node.args, node.handle as u64))
    };
    cuGraphGetNodes(graph: Handle, handles: *mut Handle, count: &mut usize) => {
        let nodes = driver.nodes(graph)?;
        nodes.iter().take(*count).enumerate().for_each(|(place, node)| unsafe { handles.add(place).write(node.handle) });
        Ok(mem::replace(count, nodes.len()))
    };
    cuGraphNodeGetType(node: Handle, kind: Out<u32>) => driver.node(None, node).map(|_| kind.write(0));
    cuGraphKernelNodeGetParams_v2(node: Handle, given: &mut CUDA_KERNEL_NODE_PARAMS) => driver.node(None, node).map(|node| {
        [[given.gridDimX, given.gridDimY, given.gridDimZ], [given.blockDimX, given.blockDimY, given.blockDimZ]] = node.launch.shape;
        (given.func, given.sharedMemBytes) = (node.launch.function as _, node.launch.shared_bytes);
        given.kernelParams = Vec::from_iter(node.args.iter().map(|arg| arg.as_ptr())).leak().as_mut_ptr().cast();
    });
    cuGraphExecKernelNodeSetParams_v2(graph: Handle, node: Handle, given: &CUDA_KERNEL_NODE_PARAMS) => {
        let sizes = driver.function(given.func as Handle)?.parameter_sizes();
        let node = driver.node(Some(graph), node)?;
        node.launch.shape = [[given.gridDimX, given.gridDimY, given.gridDimZ], [given.blockDimX, given.blockDimY, given.blockDimZ]];
        (node.launch.function, node.args) = (given.func as Handle, unsafe { read_args(given.kernelParams.cast(), sizes) });
        Ok(())
    };
}
