//! An output of which each chunk makes its own, and which are then folded element by element.

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::exact::ExactFormat;
use crate::data::AlignedBytes;
use crate::error::{Error, Result};
use crate::launch::{Scalar, little_endian};
use crate::ranks::Ranks;

const MOST_ELEMENTS: u64 = 1 << 28;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Sum,
    Min,
    Max,
}

pub struct Reduction {
    fold: Fold,
    pub element: Scalar,
    pub count: u64,
    /// What a chunk starts from.
    pub neutral: Bytes,
    /// Of its declaration.
    place: String,
    /// None until something is folded in.
    totals: Mutex<Option<Totals>>,
}

/// Wider than any element, so that an overflow shows.
#[derive(Serialize, Deserialize)]
enum Totals {
    Whole(Vec<i128>),
    /// Of a sum, only the values that are not finite. The others are in its limbs.
    Real(Vec<f64>, Vec<i64>),
}

impl Reduction {
    pub fn new(fold: Fold, element: Scalar, count: u64, place: String) -> Result<Self> {
        if count > MOST_ELEMENTS {
            return Err(Error::input(format!("a reduced output has at most {MOST_ELEMENTS} elements")).at(place));
        }
        let neutral = match (fold, element.is_float()) {
            (Fold::Sum, _) => 0,
            (Fold::Min, true) => element.encode(f64::INFINITY),
            (Fold::Max, true) => element.encode(f64::NEG_INFINITY),
            (Fold::Min, false) => (element.integers().end - 1) as u64,
            (Fold::Max, false) => element.integers().start as u64,
        };
        let neutral = neutral.to_le_bytes()[..element.bytes()].repeat(count as usize).into();
        Ok(Self { fold, element, count, neutral, place, totals: Mutex::default() })
    }

    /// Of a sum of floats.
    pub fn exact_format(&self) -> Option<ExactFormat> {
        (self.fold == Fold::Sum && self.element.is_float()).then(|| ExactFormat::of(self.element))
    }

    /// Of all elements.
    pub fn limbs(&self) -> usize {
        self.exact_format().map_or(0, |format| format.limbs() * self.count as usize)
    }

    /// The host keeps the totals, and widens each chunk's likewise to fold it in.
    pub fn host_bytes(&self) -> u64 {
        self.neutral.len() as u64
            + 2 * (self.count * size_of::<i128>() as u64 + (self.limbs() * size_of::<i64>()) as u64)
    }

    pub fn forget(&self) {
        self.totals.lock().take();
    }

    pub fn fold_bytes(&self, bytes: &[u8]) {
        let elements = bytes.chunks(self.element.bytes()).map(little_endian);
        if !self.element.is_float() {
            return self.fold(Totals::Whole(elements.map(|bits| self.element.integer(bits)).collect()));
        }
        let (mut values, mut limbs) =
            (Vec::from_iter(elements.map(|bits| self.element.decode(bits))), vec![0; self.limbs()]);
        if let Some(format) = self.exact_format() {
            let finite = values.iter_mut().zip(limbs.chunks_mut(format.limbs())).filter(|(value, _)| value.is_finite());
            finite.for_each(|(value, limbs)| format.add(limbs, std::mem::take(value)));
        }
        self.fold(Totals::Real(values, limbs));
    }

    /// Those that the kernels have added to.
    pub fn fold_limbs(&self, limbs: &[i64]) {
        self.fold(Totals::Real(vec![0.0; self.count as usize], limbs.to_vec()));
    }

    pub fn meet(&self, ranks: &Ranks) -> Result<()> {
        let own = self.totals.lock().take();
        ranks.gather(own).map(|all| all.into_iter().flatten().for_each(|part| self.fold(part)))
    }

    fn fold(&self, part: Totals) {
        match (&mut *self.totals.lock(), part) {
            (Some(Totals::Whole(totals)), Totals::Whole(part)) => {
                totals.iter_mut().zip(part).for_each(|(total, value)| *total = self.whole(*total, value));
            }
            (Some(Totals::Real(totals, limbs)), Totals::Real(part, more)) => {
                totals.iter_mut().zip(part).for_each(|(total, value)| *total = self.real(*total, value));
                limbs.iter_mut().zip(more).for_each(|(limb, more)| *limb = limb.wrapping_add(more));
            }
            (totals, part) => *totals = Some(part),
        }
    }

    fn whole(&self, total: i128, value: i128) -> i128 {
        match self.fold {
            Fold::Sum => total + value,
            Fold::Min => total.min(value),
            Fold::Max => total.max(value),
        }
    }

    /// A NaN wins, and -0 is less than 0.
    fn real(&self, total: f64, value: f64) -> f64 {
        match self.fold {
            _ if total.is_nan() || value.is_nan() => f64::NAN,
            Fold::Sum => total + value,
            Fold::Min => std::cmp::min_by(total, value, f64::total_cmp),
            Fold::Max => std::cmp::max_by(total, value, f64::total_cmp),
        }
    }

    /// The totals as elements.
    pub fn result(&self) -> Result<Bytes> {
        let bits: Vec<u64> = match &*self.totals.lock() {
            None => return Ok(self.neutral.clone()),
            Some(Totals::Real(totals, limbs)) => {
                let finite = |index: usize| {
                    let format = self.exact_format().filter(|_| totals[index].is_finite())?;
                    Some(format.rounded(&limbs[index * format.limbs()..][..format.limbs()]))
                };
                let totals = totals.iter().enumerate().map(|(index, total)| finite(index).unwrap_or(*total));
                totals.map(|total| self.element.encode(if total.is_nan() { f64::NAN } else { total })).collect()
            }
            Some(Totals::Whole(totals)) => match totals.iter().find(|total| !self.element.integers().contains(total)) {
                Some(total) => {
                    let fault = format!("a sum of {total} does not fit {}; declare a wider type", self.element);
                    return Err(Error::input(fault).at(&self.place));
                }
                None => totals.iter().map(|total| *total as u64).collect(),
            },
        };
        let bytes = bits.into_iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(self.element.bytes()));
        Ok(AlignedBytes::from(&Vec::from_iter(bytes)[..]).into())
    }
}
