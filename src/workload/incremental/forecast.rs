//! Forecasts the work of a run from its first window.

use super::{Learner, Options, Window, Windows};
use crate::error::Result;
use crate::random::Draws;
use crate::workload::{Forecast, Input, LABEL_BYTES};

pub fn forecast<L: Learner>(options: &Options<L>, input: &Input) -> Result<Forecast> {
    let shape = input.shape();
    options.each_block.check(shape.dims)?;
    let blocking = options.blocking(&*input.rows())?;
    let blocks = blocking.count().min(blocking.window_blocks as u64);
    let block = |block| match input {
        Input::Rows(source) => blocking.read(&**source, block),
        Input::Shape(..) => input.sample(blocking.block_rows.min(shape.rows), Draws::new(block)),
    };
    let typical = Window::new(&(0..blocks).map(block).collect::<Result<Vec<_>>>()?, 0, blocking.block_rows)?;
    let windows = Windows { typical, count: blocking.count().div_ceil(blocks) };
    let (passes, host) = options.each_block.forecast(&windows, input)?;
    Ok(Forecast { passes, items: L::ITEMS, host, written_bytes: vec![shape.rows * LABEL_BYTES] })
}
