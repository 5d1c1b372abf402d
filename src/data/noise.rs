//! Random rows of any size and type, which take no memory.

use std::ops::Range;
use std::sync::Arc;

use super::{Shape, Source};
use crate::error::Result;
use crate::launch::{Buffer, Contents, Fill, Scalar};

pub struct Noise {
    shape: Shape,
    contents: Contents,
    stored: Option<Arc<dyn Source>>,
}

impl Noise {
    /// Floats lie between 0 and 1, and integers have random bits.
    pub fn new(shape: Shape) -> Self {
        let high = if shape.element.is_float() { 1.0 } else { 256f64.powi(shape.element.bytes() as i32) };
        let fill = Fill::Uniform { low: 0.0, high };
        let contents = Buffer { name: String::new(), element: shape.element, len: 0, fill }.contents(0);
        Self { shape, contents, stored: None }
    }

    /// Only for prices, since the narrower rows are other noise.
    pub fn stored_as(self, element: Scalar) -> Self {
        let narrower =
            (element != self.shape.element).then(|| Arc::new(Self::new(Shape { element, ..self.shape })) as _);
        Self { stored: narrower, ..self }
    }
}

impl Source for Noise {
    fn name(&self) -> String {
        "random values".to_owned()
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        self.contents.fill(rows.start * self.shape.row_bytes(), bytes);
        Ok(())
    }

    fn stored(&self) -> Option<&Arc<dyn Source>> {
        self.stored.as_ref()
    }
}
