//! Several ranges of a source's rows, presented as one source.

use std::ops::Range;
use std::sync::Arc;

use crate::data::{Origin, Picture, Shape, Source};
use crate::error::Result;

pub struct Excerpt {
    whole: Arc<dyn Source>,
    /// Each range of the source, with the row of the excerpt at which it ends.
    stretches: Vec<(Range<u64>, u64)>,
}

impl Excerpt {
    pub fn of(whole: &Arc<dyn Source>, stretches: impl IntoIterator<Item = Range<u64>>) -> Arc<dyn Source> {
        let mut end = 0;
        let with_end = |stretch: Range<u64>| {
            end += stretch.end - stretch.start;
            (stretch, end)
        };
        let stretches = stretches.into_iter().filter(|stretch| !stretch.is_empty()).map(with_end).collect();
        Arc::new(Self { whole: whole.clone(), stretches })
    }
}

impl Source for Excerpt {
    fn name(&self) -> String {
        self.whole.name()
    }

    fn shape(&self) -> Shape {
        Shape { rows: self.stretches.last().map_or(0, |(_, end)| *end), ..self.whole.shape() }
    }

    fn read(&self, mut rows: Range<u64>, mut bytes: &mut [u8]) -> Result<()> {
        while !rows.is_empty() {
            let (stretch, end) = &self.stretches[self.stretches.partition_point(|(_, end)| *end <= rows.start)];
            let within = stretch.end - (end - rows.start)..stretch.end - end.saturating_sub(rows.end);
            let (here, rest) = bytes.split_at_mut(self.shape().bytes_of(&within));
            self.whole.read(within, here)?;
            (rows.start, bytes) = (*end, rest);
        }
        Ok(())
    }

    fn origin(&self) -> Option<&Origin> {
        self.whole.origin()
    }

    fn picture(&self) -> Option<Picture> {
        self.whole.picture().filter(|_| self.shape() == self.whole.shape())
    }
}
