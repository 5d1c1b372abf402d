//! The kernels that a card has made ready.

use std::sync::Arc;

use crate::error::Result;
use crate::launch::Kernel;

pub struct Loaded<T>(Vec<(Kernel, T)>);

impl<T> Default for Loaded<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Loaded<T> {
    /// A module is known by its address, since comparing its text on every launch would be slow. The text is compared
    /// once, when it comes at another address.
    pub fn get(&mut self, kernel: &Kernel, load: impl FnOnce(&Kernel) -> Result<T>) -> Result<&T> {
        let find = |is_it: fn(&Kernel, &Kernel) -> bool| self.0.iter().position(|(known, _)| is_it(known, kernel));
        let by_address = find(|known, kernel| Arc::ptr_eq(&known.ptx, &kernel.ptx) && known.name == kernel.name);
        let place = by_address.or_else(|| find(Kernel::eq)).unwrap_or(self.0.len());
        if place == self.0.len() {
            self.0.push((kernel.clone(), load(kernel)?));
        }
        self.0[place].0.ptx = kernel.ptx.clone();
        Ok(&self.0[place].1)
    }
}
