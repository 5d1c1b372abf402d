//! A [`CardArray`] as a source. It is used where it lies if it has just the rows that are asked for, or narrower
//! ones that kernels can read. Else it is converted once on its card.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::layout::Layout;
use super::on_card::convert::Stored;
use super::{CardArray, CardMemory, Form, KEPT_TYPES, Names, Origin, Provenance, Reader, Shape, Shard, Source};
use crate::error::{Error, Result};
use crate::launch::Scalar;

/// Fewer values than this are quicker to decode than to hand to another core.
const DECODED_A_TASK: usize = 1 << 14;

pub struct CardRows {
    shape: Shape,
    memory: Arc<dyn CardMemory>,
    stored: Option<Arc<dyn Source>>,
    origin: Origin,
}

impl CardRows {
    pub fn open(name: String, array: &CardArray, reader: &Reader) -> Result<Self> {
        if reader.options.describe_a_table() || reader.options.weight_column.is_some() {
            return Err(Error::input("no option for reading applies to an array on a card; slice it instead"));
        }
        let (layout, rows) = Layout::of_array(array.element, &array.lengths)?;
        let element = reader.form.conversion(&[array.element]).element();
        let least = u64::from(reader.form.is_sorted());
        let shape = Shape { rows, ..Shape::new(rows.max(least), layout.dims as u64, element)? };
        reader.form.check_bytes(array.element, shape.dims)?;
        let stored = Shape { element: array.element, ..shape };
        let dense = [stored.row_bytes() as i64, array.element.bytes() as i64];
        let is_dense = |[down, across]: [i64; 2]| down == dense[0] && (across == dense[1] || shape.dims == 1);
        let is_dense = array.strides.is_none_or(is_dense);
        let stays_narrow = is_dense && reader.form == Form::Floats && KEPT_TYPES.contains(&array.element);
        let memory = if rows == 0 || stays_narrow || is_dense && element == array.element {
            array.memory.clone()
        } else if reader.form == Form::Floats && matches!(element, Scalar::F32 | Scalar::F64) {
            let from = Stored::new(array.memory.address(), array.element, shape.dims, array.strides);
            let converted = array.memory.beside(shape.bytes())?;
            converted.launch(&from.convert(None, shape, converted.address()))?;
            converted
        } else {
            return Err(Error::input(format!("on a card, this workload takes a contiguous array of {element}")));
        };
        let shards = vec![Shard { path: name.clone(), first_row: 0, rows }];
        let categories = Names::none(shape.dims).select(&reader.options)?.category_places();
        let provenance = Provenance { path: name, shards, ..Provenance::default() };
        let rows = |shape, stored| {
            let origin = Origin { categories: categories.clone(), ..reader.origin(provenance.clone()) };
            Self { shape, memory: memory.clone(), stored, origin }
        };
        Ok(rows(shape, stays_narrow.then(|| Arc::new(rows(stored, None)) as _)))
    }
}

impl Source for CardRows {
    fn name(&self) -> String {
        self.origin.provenance.path.clone()
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        let Some(stored) = &self.stored else { return self.memory.read(rows.start * self.shape.row_bytes(), bytes) };
        let (mut narrow, element) = (vec![0; stored.shape().bytes_of(&rows)], stored.shape().element);
        stored.read(rows, &mut narrow)?;
        let parts = narrow.par_chunks(DECODED_A_TASK * element.bytes());
        let parts = parts.zip(bytes.par_chunks_mut(DECODED_A_TASK * self.shape.element.bytes()));
        parts.for_each(|(narrow, bytes)| self.shape.precision().convert(element, narrow, bytes));
        Ok(())
    }

    fn read_in_parallel(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        self.read(rows, bytes)
    }

    fn on_card(&self) -> Option<&Arc<dyn CardMemory>> {
        Some(&self.memory)
    }

    fn stored(&self) -> Option<&Arc<dyn Source>> {
        self.stored.as_ref()
    }

    fn origin(&self) -> Option<&Origin> {
        Some(&self.origin)
    }
}
