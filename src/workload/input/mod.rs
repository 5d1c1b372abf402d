//! What a forecast knows of the data.

mod drawn;
mod kept;
mod repeated;

use std::sync::Arc;

use drawn::Drawn;
pub use drawn::{Head, Narrowed};
pub use kept::{Kept, distinct};
pub use repeated::Repeated;

use crate::data::{Noise, Preparation, Room, Shape, Source, Table, Weights};
use crate::error::Result;
use crate::launch::Scalar;
use crate::random::Draws;

#[derive(Clone)]
pub enum Input {
    Rows(Arc<dyn Source>),
    /// Priced on noise. The rows are stored as this type, which may be narrower than the shape's.
    Shape(Shape, Scalar),
}

impl Input {
    pub fn described(shape: Shape) -> Self {
        Self::Shape(shape, shape.element)
    }

    pub fn shape(&self) -> Shape {
        match self {
            Self::Rows(source) => source.shape(),
            Self::Shape(shape, _) => *shape,
        }
    }

    /// All of them, made up if need be.
    pub fn rows(&self) -> Arc<dyn Source> {
        match self {
            Self::Rows(source) => source.clone(),
            Self::Shape(shape, stored) => Arc::new(Noise::new(*shape).stored_as(*stored)),
        }
    }

    pub fn room(&self) -> Arc<Room> {
        room_of(&*self.rows())
    }

    /// Up to `count` rows, checked. They are shuffled, since neighbours in a file are often alike.
    pub fn sample(&self, count: u64, draws: Draws) -> Result<Table> {
        Table::read(&*self.draw(count, draws))
    }

    /// The same rows, for a pass that is priced on them.
    pub fn stand_in(&self, count: u64, draws: Draws) -> Arc<dyn Source> {
        Arc::new(Head::new(self.draw(count, draws), count))
    }

    /// The same rows, none of which is held.
    pub fn draw(&self, count: u64, draws: Draws) -> Arc<dyn Source> {
        Arc::new(match self {
            Self::Rows(source) => {
                Drawn::Rows(source.clone(), count.min(source.shape().rows), draws, Default::default())
            }
            Self::Shape(shape, stored) => Drawn::Noise(Shape { rows: count, ..*shape }, *stored, draws.fork(2)),
        })
    }
}

/// That of the run which reads these rows. Rows that come from no file have no limit.
pub fn room_of(source: &dyn Source) -> Arc<Room> {
    source.origin().map(|origin| origin.room.clone()).unwrap_or_default()
}

/// What was done to these rows, which may be nothing.
pub fn preparation_of(source: &dyn Source) -> Arc<Preparation> {
    source.origin().and_then(|origin| origin.provenance.preparation.clone()).unwrap_or_default()
}

/// `source` must have all of a run's rows, in their order.
pub fn weights_of(source: &dyn Source) -> Option<Arc<Weights>> {
    source.origin()?.weights().cloned()
}
