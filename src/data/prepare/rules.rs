//! A [`Preparation`] in the form that is applied to each block of rows.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use crate::data::columns::quoted;
use crate::data::{AlignedBytes, Missing, Precision, Preparation, Real, Shape, words};
use crate::monitor::Monitor;

pub struct Rules {
    raw: Shape,
    preparation: Preparation,
    columns: Vec<Rule>,
    monitor: Monitor,
}

enum Rule {
    /// These columns are copied, starting at this place of the prepared row.
    Numbers(Range<usize>, usize),
    OneHot(OneHot),
}

struct OneHot {
    column: usize,
    places: Range<usize>,
    /// By the bits of a value's code.
    place_of: FxHashMap<u64, usize>,
    has_warned: AtomicBool,
}

impl Rules {
    pub fn new(preparation: &Preparation, raw: Shape, monitor: &Monitor) -> Self {
        let (mut columns, mut first) = (Vec::new(), 0);
        for (column, input) in preparation.inputs.iter().enumerate() {
            match columns.last_mut() {
                Some(Rule::Numbers(run, _)) if input.values.is_empty() => run.end += 1,
                _ if input.values.is_empty() => columns.push(Rule::Numbers(column..column + 1, first)),
                _ => {
                    // A number that is too long for float64 is a word in text, and itself in an array.
                    let codes = |text: &str| text.parse().into_iter().chain([words::code_of(text)]).map(f64::to_bits);
                    let values = input.values.iter().zip(first..);
                    let place_of =
                        values.flat_map(|(text, place)| codes(text).map(move |code| (code, place))).collect();
                    let places = first..first + input.width();
                    columns.push(Rule::OneHot(OneHot { column, places, place_of, has_warned: false.into() }));
                }
            }
            first += input.width();
        }
        Self { raw, preparation: preparation.clone(), columns, monitor: monitor.clone() }
    }

    /// Prepares raw rows into the start of `prepared`, which has room for all. Returns how many were kept, and tells
    /// `drop` the index of each other one.
    pub fn apply(&self, raw: &[u8], to: Precision, prepared: &mut [u8], drop: &mut dyn FnMut(usize)) -> usize {
        use bytemuck::{cast_slice as values, cast_slice_mut as places};
        if prepared.as_ptr().align_offset(to.bytes()) != 0 {
            let mut aligned = AlignedBytes::zeroed(prepared.len());
            let kept = self.apply(raw, to, &mut aligned, drop);
            prepared.copy_from_slice(&aligned);
            return kept;
        }
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || match (self.raw.precision(), to) {
                (Precision::F32, Precision::F32) => self.apply_to::<f32, f32>(values(raw), places(prepared), drop),
                (Precision::F32, Precision::F64) => self.apply_to::<f32, f64>(values(raw), places(prepared), drop),
                (Precision::F64, Precision::F32) => self.apply_to::<f64, f32>(values(raw), places(prepared), drop),
                (Precision::F64, Precision::F64) => self.apply_to::<f64, f64>(values(raw), places(prepared), drop),
            },
        )
    }

    #[inline(always)]
    fn apply_to<T: Real, U: Real>(&self, raw: &[T], prepared: &mut [U], drop: &mut dyn FnMut(usize)) -> usize {
        let Preparation { missing, means, scales, .. } = &self.preparation;
        let (mut row, mut kept) = (vec![0.0; self.preparation.width()], 0);
        for (index, values) in raw.chunks_exact(self.raw.dims).enumerate() {
            if *missing == Missing::Drop && values.iter().fold(false, |any, x| any | f64::is_nan((*x).into())) {
                drop(index);
                continue;
            }
            for rule in &self.columns {
                match rule {
                    Rule::Numbers(run, first) => {
                        row[*first..].iter_mut().zip(&values[run.clone()]).for_each(|(to, x)| *to = (*x).into());
                    }
                    Rule::OneHot(one_hot) => self.spread(one_hot, values[one_hot.column].into(), &mut row),
                }
            }
            if *missing == Missing::Mean {
                row.iter_mut().zip(means).for_each(|(x, mean)| *x = if x.is_nan() { *mean } else { *x });
            }
            row.iter_mut().zip(means).zip(scales).for_each(|((x, mean), scale)| *x = (*x - mean) / scale);
            prepared[kept * row.len()..].iter_mut().zip(&row).for_each(|(to, x)| *to = U::from_f64(*x));
            kept += 1;
        }
        kept
    }

    fn spread(&self, OneHot { column, places, place_of, has_warned }: &OneHot, code: f64, row: &mut [f64]) {
        row[places.clone()].fill(if code.is_nan() { f64::NAN } else { 0.0 });
        match place_of.get(&(code + 0.0).to_bits()) {
            Some(place) => row[*place] = 1.0,
            None if code.is_nan() || has_warned.load(Relaxed) || has_warned.swap(true, Relaxed) => {}
            None => self.monitor.warn(format_args!(
                "the column {} has values that the model has no column for; they count as none of its own",
                quoted(&self.preparation.name_of_input(*column))
            )),
        }
    }
}
