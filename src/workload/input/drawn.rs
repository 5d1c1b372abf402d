//! Samples that cost nothing until they are read, since a price that is known already needs none.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::data::{AlignedBytes, Precision, Shape, Source, Table, check_values, read_by_blocks};
use crate::error::Result;
use crate::launch::Scalar;
use crate::random::Draws;

/// It holds no rows: each is fetched or made up, and checked, when it is read.
pub enum Drawn {
    /// So many rows of a source, which are chosen when the first is read.
    Rows(Arc<dyn Source>, u64, Draws, OnceLock<Vec<u64>>),
    /// Bell-shaped noise, which is stored as this type.
    Noise(Shape, Scalar, Draws),
}

impl Source for Drawn {
    fn name(&self) -> String {
        match self {
            Self::Rows(source, ..) => source.name(),
            Self::Noise(..) => "the generated data".to_owned(),
        }
    }

    fn shape(&self) -> Shape {
        match self {
            Self::Rows(source, count, ..) => Shape { rows: *count, ..source.shape() },
            Self::Noise(shape, ..) => *shape,
        }
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        let (shape, dims) = (self.shape(), self.shape().dims as u64);
        let (source, chosen) = match self {
            Self::Rows(source, count, draws, chosen) => {
                let choose = || {
                    let mut chosen = draws.distinct(*count, source.shape().rows);
                    chosen.sort_by_cached_key(|row| draws.fork(0).bits(*row));
                    chosen
                };
                (source, &chosen.get_or_init(choose)[rows.start as usize..rows.end as usize])
            }
            Self::Noise(_, stored, draws) => {
                // Narrow integers may have no sign.
                let middle = if *stored == shape.element || stored.is_float() { 0.0 } else { 8.0 };
                let values = (rows.start * dims..rows.end * dims).map(|index| middle + draws.bell(index));
                shape.precision().encode(values, bytes);
                return Ok(());
            }
        };
        let (mut values, row) = (AlignedBytes::zeroed(bytes.len()), |index: usize| chosen[index]);
        source.read_chosen(chosen, &mut values)?;
        bytes.copy_from_slice(&values);
        let checked = match shape.precision() {
            Precision::F32 => check_values::<f32>(bytemuck::cast_slice(&values), shape.dims, row),
            Precision::F64 => check_values::<f64>(bytemuck::cast_slice(&values), shape.dims, row),
        };
        checked.map_err(|error| error.at(source.name()))
    }

    /// A card gathers any number of rows in one launch.
    fn read_in_parallel(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        match self {
            Self::Rows(source, ..) if source.on_card().is_some() => self.read(rows, bytes),
            _ => read_by_blocks(self, rows, bytes),
        }
    }

    fn stored_element(&self) -> Scalar {
        match self {
            Self::Rows(source, ..) => source.stored_element(),
            Self::Noise(_, stored, _) => *stored,
        }
    }
}

/// The first rows of a sample, which are all copied into memory when more than a few are read.
pub struct Head {
    rows: Arc<dyn Source>,
    shape: Shape,
    table: OnceLock<Table>,
}

impl Head {
    pub fn new(rows: Arc<dyn Source>, count: u64) -> Self {
        Self { shape: Shape { rows: count.min(rows.shape().rows), ..rows.shape() }, rows, table: OnceLock::new() }
    }
}

impl Source for Head {
    fn name(&self) -> String {
        self.rows.name()
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        if let Some(table) = self.table.get() {
            return table.read(rows, bytes);
        }
        // The key of a price reads only the start, and a price that is known needs no more.
        if rows.start == 0 && rows.end < self.shape.rows.min(self.shape.block_rows() / 2) {
            return self.rows.read(rows, bytes);
        }
        // They are copied outside any lock, since a thread that waits for rayon may come to want them too.
        let mut all = AlignedBytes::zeroed(self.shape.bytes() as usize);
        self.rows.read_in_parallel(0..self.shape.rows, &mut all)?;
        self.table.get_or_init(|| Table::holding(&self.name(), self.shape, all)).read(rows, bytes)
    }

    fn stored_element(&self) -> Scalar {
        self.rows.stored_element()
    }

    fn is_sample(&self) -> bool {
        true
    }
}

/// A sample's rows in the type in which the data is stored.
pub struct Narrowed(pub Arc<dyn Source>);

impl Source for Narrowed {
    fn name(&self) -> String {
        self.0.name()
    }

    fn shape(&self) -> Shape {
        Shape { element: self.0.stored_element(), ..self.0.shape() }
    }

    fn is_sample(&self) -> bool {
        self.0.is_sample()
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        let (mut wide, element) = (AlignedBytes::default(), self.shape().element);
        let values = self.0.shape().precision().widened(self.0.view(rows, &mut wide)?);
        for (to, value) in bytes.chunks_mut(element.bytes()).zip(&*values) {
            let bits = if element.is_float() { element.encode(*value) } else { *value as i64 as u64 };
            to.copy_from_slice(&bits.to_le_bytes()[..element.bytes()]);
        }
        Ok(())
    }
}
