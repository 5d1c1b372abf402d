//! Brings equal keys together. The devices sort the keys' hashes, and the host then has only the groups to put in order.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::field::Fields;
use super::pairs::Pair;
use crate::data::{Shape, Source, Table};
use crate::error::Result;
use crate::launch::Scalar;
use crate::workload::sort::{Order, Runs, Sorting};
use crate::workload::{Collect, Sweep};

/// The order of the groups, and of the pairs within one.
#[derive(Clone, Copy)]
pub struct Ranking<'a> {
    pub fields: &'a Fields,
    pub descending: bool,
    pub sort_values: bool,
}

impl Ranking<'_> {
    pub fn of_keys(&self, a: Pair, b: Pair) -> Ordering {
        let ascending = self.fields.key.compare(a.key(), b.key());
        if self.descending { ascending.reverse() } else { ascending }
    }

    pub fn of_values(&self, a: Pair, b: Pair) -> Ordering {
        if self.sort_values { self.fields.value.compare(a.value(), b.value()) } else { Ordering::Equal }
    }
}

pub fn sorting(hashes_and_places: [Arc<dyn Source>; 2]) -> Sorting {
    Sorting { order: Order::new(Scalar::U64, false), columns: hashes_and_places.into(), is_final: false }
}

pub fn column(rows: u64) -> Shape {
    Shape { rows, dims: 1, element: Scalar::U64 }
}

/// The same pairs, with those of one key together and still in their order.
pub fn by_key<'a>(pairs: &[Pair<'a>], devices: &mut dyn Sweep) -> Result<Vec<Pair<'a>>> {
    let shape = column(pairs.len() as u64);
    let hashes: Vec<u64> = pairs.par_iter().map(|pair| xxh3_64(pair.key())).collect();
    let columns = [&hashes, &Vec::from_iter(0..shape.rows)];
    let columns =
        columns.map(|column| Arc::new(Table::from_bytes("the pairs", shape, bytemuck::cast_slice(column))) as _);
    let places = Arc::new(Places(vec![0; pairs.len()].into()));
    Runs::make(&sorting(columns), Arc::default(), devices)?.finish(places.clone(), devices)?;
    let places = places.0.lock();
    Ok(untangle(pairs, &hashes, &places))
}

/// The pairs at these places. Keys that share a hash are told apart.
fn untangle<'a>(pairs: &[Pair<'a>], hashes: &[u64], places: &[u64]) -> Vec<Pair<'a>> {
    let mut sorted: Vec<_> = places.par_iter().map(|place| (hashes[*place as usize], pairs[*place as usize])).collect();
    sorted.par_chunk_by_mut(|a, b| a.0 == b.0).for_each(|alike| alike.sort_by_key(|(_, pair)| pair.key()));
    sorted.into_par_iter().map(|(_, pair)| pair).collect()
}

/// The groups of pairs that are together by key, in the order of their keys.
pub fn in_order<'a, 'b>(together: &'b mut [Pair<'a>], ranking: Ranking) -> Vec<&'b [Pair<'a>]> {
    let groups = together.par_chunk_by_mut(|a, b| a.key() == b.key()).map(|group| {
        if ranking.sort_values {
            group.par_sort_by(|a, b| ranking.of_values(*a, *b));
        }
        &*group
    });
    let mut groups: Vec<_> = groups.collect();
    groups.par_sort_unstable_by(|a, b| ranking.of_keys(a[0], b[0]));
    groups
}

struct Places(Mutex<Vec<u64>>);

impl Collect for Places {
    fn collect(&self, rows: Range<u64>, outputs: &[bytes::Bytes]) -> Result<()> {
        let mut places = self.0.lock();
        places[rows.start as usize..rows.end as usize].copy_from_slice(bytemuck::cast_slice(&outputs[1]));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_share_a_hash_are_parted_and_keep_their_values_in_order() {
        let bytes = [b"b1", b"a2", b"b3", b"a4"]
            .map(|&[key, value]| bytemuck::cast::<[u64; 4], [u8; 32]>([1 << 32 | 1, 0, key.into(), value.into()]));
        let sorted = untangle(&bytes.each_ref().map(|bytes| Pair(bytes)), &[7; 4], &[0, 1, 2, 3]);
        assert_eq!(Vec::from_iter(sorted.iter().flat_map(|pair| [pair.key()[0], pair.value()[0]])), b"a2a4b1b3");
    }
}
