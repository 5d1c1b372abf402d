//! Keeps a pool's threads awake between short pieces of work. Waking them for each can take longer than the work, above
//! all in a virtual machine.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use rayon::{BroadcastContext, ThreadPool, Yield};

pub struct SpinWait {
    awake: Duration,
    began: Instant,
    /// In microseconds since `began`. Each thread that is awake holds it.
    until: Arc<AtomicU64>,
}

impl SpinWait {
    pub fn new(awake: Duration) -> Self {
        Self { awake, began: Instant::now(), until: Arc::default() }
    }

    /// From now on, in this pool or the global one. The threads take any new work, but one that was waiting within a
    /// parallel loop goes back to it only afterwards. So many of them may `sleep`, and leave their cores to others.
    pub fn extend(&self, pool: Option<&ThreadPool>, sleep: usize) {
        self.until.store((self.began.elapsed() + self.awake).as_micros() as u64, Relaxed);
        let threads = pool.map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads);
        if Arc::strong_count(&self.until) > 1 || sleep >= threads {
            return;
        }
        let (began, until) = (self.began, self.until.clone());
        let watch = move |own: BroadcastContext| {
            while own.index() >= sleep && (began.elapsed().as_micros() as u64) < until.load(Relaxed) {
                if rayon::yield_now() != Some(Yield::Executed) {
                    thread::yield_now();
                }
            }
        };
        match pool {
            Some(pool) => pool.spawn_broadcast(watch),
            None => rayon::spawn_broadcast(watch),
        }
    }
}

impl Drop for SpinWait {
    fn drop(&mut self) {
        self.until.store(0, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn the_threads_stay_awake_and_take_work_until_their_time_is_up_or_nobody_waits() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let pause = || thread::sleep(Duration::from_millis(20));
        let long = SpinWait::new(Duration::from_secs(3600));
        // Awake threads hold the deadline too.
        let holders = Arc::downgrade(&long.until);
        long.extend(Some(&pool), 2);
        assert_eq!(holders.strong_count(), 1);
        long.extend(Some(&pool), 1);
        assert_eq!(pool.install(|| (0..1000u32).into_par_iter().sum::<u32>()), 499_500);
        pause();
        assert!(holders.strong_count() > 1);
        drop(long);
        assert!((0..1000).inspect(|_| pause()).any(|_| holders.strong_count() == 0));

        let short = SpinWait::new(Duration::from_millis(1));
        short.extend(Some(&pool), 0);
        assert!((0..1000).inspect(|_| pause()).any(|_| Arc::strong_count(&short.until) == 1));
    }
}
