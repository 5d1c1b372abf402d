//! Keeps the host's threads awake through short passes. Waking them for each piece of work between two passes can take
//! longer than the work, above all in a virtual machine.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use rayon::Yield;

/// After a pass that takes longer, waking them costs little beside it.
const AWAKE: Duration = Duration::from_millis(30);

pub struct Vigil {
    began: Instant,
    /// In microseconds since `began`. Each thread that is awake holds it.
    until: Arc<AtomicU64>,
}

impl Vigil {
    pub fn new() -> Self {
        Self { began: Instant::now(), until: Arc::default() }
    }

    /// From now on, for a while. The threads still take any work that comes.
    pub fn extend(&self) {
        self.until.store((self.began.elapsed() + AWAKE).as_micros() as u64, Relaxed);
        if Arc::strong_count(&self.until) > 1 {
            return;
        }
        let (began, until) = (self.began, self.until.clone());
        rayon::spawn_broadcast(move |_| {
            while (began.elapsed().as_micros() as u64) < until.load(Relaxed) {
                if rayon::yield_now() != Some(Yield::Executed) {
                    thread::yield_now();
                }
            }
        });
    }
}

impl Drop for Vigil {
    fn drop(&mut self) {
        self.until.store(0, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn the_threads_work_while_awake_and_then_go() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let vigil = Vigil::new();
        pool.install(|| vigil.extend());
        assert_eq!(pool.install(|| (0..1000u32).into_par_iter().sum::<u32>()), 499_500);
        let has_ended = |_| {
            thread::sleep(AWAKE);
            Arc::strong_count(&vigil.until) == 1
        };
        assert!((0..1000).any(has_ended));
    }
}
