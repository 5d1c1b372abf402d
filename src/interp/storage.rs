//! A buffer that is never stored whole. Its contents are computed when read, and written pages are overlaid on them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::lanes::{LANES, Lanes, Mask, each_lane, members};
use crate::launch::Contents;

/// Small, since each scattered write allocates a page.
const PAGE: u64 = 64;

#[derive(Clone)]
pub struct Generated {
    contents: Contents,
    pages: FxHashMap<u64, Page>,
}

#[derive(Clone)]
struct Page {
    bytes: [u8; PAGE as usize],
    /// A bit for each byte that has been written.
    written: u64,
}

impl Page {
    const EMPTY: Self = Self { bytes: [0; PAGE as usize], written: 0 };

    #[inline(always)]
    fn write(&mut self, offset: u64, bytes: &[u8]) {
        self.bytes[(offset % PAGE) as usize..][..bytes.len()].copy_from_slice(bytes);
        self.written |= u64::MAX >> (64 - bytes.len()) << (offset % PAGE);
    }

    #[inline(always)]
    fn overlay(&self, offset: u64, bytes: &mut [u8]) {
        for (byte, index) in bytes.iter_mut().zip((offset % PAGE) as usize..PAGE as usize) {
            *byte = if self.written >> index & 1 == 1 { self.bytes[index] } else { *byte };
        }
    }
}

impl Generated {
    pub fn new(contents: Contents) -> Self {
        Self { contents, pages: FxHashMap::default() }
    }

    /// `N` bytes for each lane, at offsets that are multiples of `N`.
    #[inline(always)]
    pub fn load<const N: usize>(&self, offsets: &Lanes<u64>) -> Lanes<[u8; 8]> {
        let mut words = self.contents.words::<N, LANES>(offsets).map(u64::to_le_bytes);
        if !self.pages.is_empty() {
            let mut last = (u64::MAX, None);
            for (word, offset) in words.iter_mut().zip(offsets) {
                if last.0 != offset / PAGE {
                    last = (offset / PAGE, self.pages.get(&(offset / PAGE)));
                }
                last.1.inspect(|page| page.overlay(*offset, &mut word[..N]));
            }
        }
        words
    }

    /// Where lanes collide, the lowest one's value stays.
    #[inline(always)]
    pub fn store<const N: usize>(&mut self, offsets: &Lanes<u64>, words: &Lanes<u64>, lanes: Mask) {
        let aligned = each_lane(|lane| offsets[lane] & !(N as u64 - 1));
        let mut lanes = members(lanes.reverse_bits()).map(|from_top| LANES - 1 - from_top).peekable();
        while let Some(number) = lanes.peek().map(|&lane| aligned[lane] / PAGE) {
            let page = self.pages.entry(number).or_insert(Page::EMPTY);
            while let Some(lane) = lanes.next_if(|&lane| aligned[lane] / PAGE == number) {
                page.write(aligned[lane], &words[lane].to_le_bytes()[..N]);
            }
        }
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) {
        self.contents.fill(offset, bytes);
        for (start, part) in by_page(offset, bytes.len()) {
            self.pages.get(&(start / PAGE)).inspect(|page| page.overlay(start, &mut bytes[part]));
        }
    }

    pub fn write(&mut self, offset: u64, bytes: &[u8]) {
        for (start, part) in by_page(offset, bytes.len()) {
            self.pages.entry(start / PAGE).or_insert(Page::EMPTY).write(start, &bytes[part]);
        }
    }
}

/// Cuts `len` bytes from `offset` at page bounds: each part's offset, and its range among those bytes.
fn by_page(offset: u64, len: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (before, start) = (done, offset + done as u64);
        done = len.min(done + (PAGE - start % PAGE) as usize);
        (before < len).then_some((start, before..done))
    })
}
