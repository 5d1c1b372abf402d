//! A run on borrowed rows copies none of them and writes nothing. It watches the whole process, so it is alone here.

// The Python extension brings an allocator, which leaves no place for the one that counts here.
#![cfg(not(feature = "python"))]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use warpplan::{Data, DataView, Runtime, Workload};

/// Counts all bytes that are ever allocated, so that copies of a block at a time show too.
struct Counting(AtomicUsize);

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATED: Counting = Counting(AtomicUsize::new(0));

fn bytes_written() -> String {
    let counters = std::fs::read_to_string("/proc/self/io").unwrap();
    counters.lines().find(|line| line.starts_with("wchar")).unwrap().to_owned()
}

#[test]
fn a_warm_call_allocates_far_less_than_its_rows_and_writes_no_byte() {
    const DIMS: usize = 256;
    let values = Vec::from_iter((0..DIMS << 16).map(|index| (index / DIMS % 2) as f32));
    let (rows, centres) = (DataView::borrowed(&values, DIMS).unwrap(), Data::from_values(&values[..2 * DIMS], DIMS));
    let kmeans = Workload::new("kmeans").input("init", centres.unwrap()).device("cpu,threads=2").on(&Runtime::new());
    kmeans.run_in_memory(&rows).unwrap();

    let (written, allocated) = (bytes_written(), ALLOCATED.0.load(Relaxed));
    let run = kmeans.run_in_memory(&rows).unwrap();
    let allocated = ALLOCATED.0.load(Relaxed) - allocated;
    assert_eq!(bytes_written(), written);
    assert!(allocated < size_of_val(&values[..]) / 2, "{allocated} bytes were allocated");
    assert!(run.arrays["labels.npy"].values::<i32>().unwrap().iter().copied().eq((0..1 << 16).map(|row| row % 2)));
}
