//! An input of which every device gets a whole copy.

use std::sync::Arc;

use crate::data::{Noise, Shape, Source, SpillArray, Table};
use crate::error::Result;
use crate::launch::{Buffer, Fill};
use crate::units::{KIB, MIB};
use crate::workload::input::room_of;
use crate::workload::{Initial, Input, Lifetime, PassBuffer};

/// Of an input that is only described, no more than this is ever made up whole.
const MOST_MADE_UP: u64 = 4 * MIB;
/// What a rehearsal takes of it.
const ABRIDGED: u64 = 128 * KIB;

#[derive(Clone)]
pub enum Broadcast {
    /// In memory or in scratch.
    Held(Shape, bytes::Bytes),
    Described(Shape),
}

impl Broadcast {
    pub fn of(source: &dyn Source, data: &Input) -> Result<Self> {
        let shape = source.shape();
        if matches!(data, Input::Shape(..)) && source.origin().is_none() && shape.bytes() > MOST_MADE_UP {
            return Ok(Self::Described(shape));
        }
        let mut bytes = SpillArray::zeroed(shape.bytes() as usize, &room_of(source))?;
        source.read_in_parallel(0..shape.rows, &mut bytes)?;
        Ok(Self::Held(shape, bytes.into()))
    }

    /// The first rows, if it is only described.
    pub fn abridged(&self) -> Option<Shape> {
        let Self::Described(shape) = *self else { return None };
        Some(Shape { rows: ABRIDGED.div_ceil(shape.row_bytes()), ..shape })
    }

    pub fn buffer(&self, name: &str) -> PassBuffer {
        let buffer = match *self {
            Self::Held(_, ref bytes) => PassBuffer::holding(name, bytes.clone()),
            Self::Described(shape @ Shape { rows, dims, element }) => {
                let high = if element.is_float() { 1.0 } else { 256f64.powi(element.bytes() as i32) };
                let (len, fill) = (rows * dims as u64, Fill::Uniform { low: 0.0, high });
                let described = Buffer { name: name.to_owned(), element, len, fill };
                PassBuffer::whole(name, shape.bytes()).starting(Initial::Described(described))
            }
        };
        buffer.lasting(Lifetime::Pass)
    }

    pub fn rows(&self, name: &str) -> Arc<dyn Source> {
        match self {
            Self::Held(shape, bytes) => Arc::new(Table::from_bytes(name, *shape, bytes)),
            Self::Described(shape) => Arc::new(Noise::new(*shape)),
        }
    }
}
