//! A buffer described by how it is filled, so that an estimate never has to hold it.

use std::fmt::Debug;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use bytes::Bytes;

use super::Scalar;

#[derive(Debug, Clone, PartialEq)]
pub struct Buffer {
    /// What an error calls it.
    pub name: String,
    pub element: Scalar,
    /// In elements.
    pub len: u64,
    pub fill: Fill,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Fill {
    /// These bytes, repeated to the end of the buffer.
    Repeat(Bytes),
    /// Independent random values; `high` is excluded.
    Uniform {
        low: f64,
        high: f64,
    },
    Iota {
        start: f64,
        step: f64,
    },
    /// Addresses, `stride` bytes apart, within an earlier buffer of the launch.
    Pointers {
        target: usize,
        stride: u64,
    },
    /// Whatever this gives when it is asked.
    Supplied(Arc<dyn Supplier>),
    /// Not specified by the user: uniform on [0, 1) for floats, and zero for integers.
    Unspecified,
}

/// Gives a buffer's bytes as a kernel reads them, and so learns which it reads.
pub trait Supplier: Debug + Send + Sync {
    fn fill(&self, offset: u64, bytes: &mut [u8]);

    /// The offset of the first byte that a kernel may touch.
    fn first(&self) -> u64;
}

impl PartialEq for dyn Supplier {
    fn eq(&self, other: &Self) -> bool {
        ptr::addr_eq(self, other)
    }
}

impl Buffer {
    /// `bytes` bytes that repeat `pattern`.
    pub fn repeating(name: &str, bytes: u64, pattern: impl AsRef<[u8]> + Send + 'static) -> Self {
        Self { name: name.to_owned(), element: Scalar::U8, len: bytes, fill: Fill::Repeat(Bytes::from_owner(pattern)) }
    }

    /// This buffer, once the launch's buffers are known to lie at `addresses`.
    pub fn placed(&self, addresses: &[u64]) -> Self {
        let Fill::Pointers { target, stride } = self.fill else { return self.clone() };
        Self { fill: Fill::Iota { start: addresses[target] as f64, step: stride as f64 }, ..self.clone() }
    }

    pub fn bytes(&self) -> u64 {
        self.len.saturating_mul(self.element.bytes() as u64)
    }

    /// The offsets that a kernel may touch.
    pub fn bounds(&self) -> Range<u64> {
        (if let Fill::Supplied(supplier) = &self.fill { supplier.first() } else { 0 })..self.bytes()
    }
}
