//! What stays open between runs: contexts, cards with their kernels, and thread pools. Each is known by its type and a
//! name.

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::error::Result;

#[derive(Default)]
pub struct OpenDevices(Mutex<Vec<(String, Box<dyn Any + Send>)>>);

/// One run's hold on something that only one can use at a time. It goes back when this is dropped.
pub struct Lease<T: Any + Send> {
    name: String,
    value: Option<T>,
    home: Weak<OpenDevices>,
}

impl OpenDevices {
    pub fn find<T: Any + Clone>(&self, name: &str) -> Option<T> {
        self.0.lock().iter().find_map(|(known, value)| value.downcast_ref().filter(|_| known == name)).cloned()
    }

    /// For what any number of runs can use at once.
    pub fn shared<T: Any + Send + Clone>(&self, name: &str, open: impl FnOnce() -> Result<T>) -> Result<T> {
        let keep = |value: &T| self.0.lock().push((name.to_owned(), Box::new(value.clone())));
        self.find(name).map_or_else(|| open().inspect(keep), Ok)
    }

    pub fn lease<T: Any + Send>(self: &Arc<Self>, name: &str, open: impl FnOnce() -> Result<T>) -> Result<Lease<T>> {
        let mut all = self.0.lock();
        let place = all.iter().position(|(known, value)| known == name && value.is::<T>());
        let idle = place.and_then(|place| all.remove(place).1.downcast().ok());
        drop(all);
        let value = Some(idle.map_or_else(open, |idle| Ok(*idle))?);
        Ok(Lease { name: name.to_owned(), value, home: Arc::downgrade(self) })
    }
}

impl<T: Any + Send> Lease<T> {
    /// It does not go back, and all else that is idle is closed too: a CUDA fault lasts as long as its context.
    pub fn spoil(&mut self) {
        let idle = std::mem::take(&mut self.home).upgrade().map(|home| std::mem::take(&mut *home.0.lock()));
        drop(idle);
    }
}

impl<T: Any + Send> Deref for Lease<T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.value.as_ref().expect("it is held until the lease is dropped")
    }
}

impl<T: Any + Send> DerefMut for Lease<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("it is held until the lease is dropped")
    }
}

impl<T: Any + Send> Drop for Lease<T> {
    fn drop(&mut self) {
        if let Some((value, home)) = self.value.take().zip(self.home.upgrade()) {
            home.0.lock().push((std::mem::take(&mut self.name), Box::new(value)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_comes_back_unless_it_is_spoiled_and_serves_one_at_a_time() {
        let devices = Arc::<OpenDevices>::default();
        let lease = |fresh: u32| devices.lease("card", || Ok(fresh)).unwrap();
        let (first, second) = (lease(1), lease(2));
        assert_eq!((*first, *second), (1, 2));
        drop((first, second));
        let mut again = lease(3);
        assert_eq!(*again, 1);
        again.spoil();
        drop(again);
        assert_eq!(*lease(4), 4);
    }
}
