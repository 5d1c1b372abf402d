//! One of a multiprocessor's warp schedulers. It keeps issuing from one warp while it can, and then switches to the
//! oldest that is ready.

use crate::timing::lower::{Action, MachineOp, PIPES, Pipe};

#[derive(Clone, Copy)]
pub struct Candidate {
    pub warp: usize,
    /// Infinite while the warp waits for others.
    pub ready_at: f64,
    pub pipe: Pipe,
    pub started_at: f64,
}

pub struct Scheduler {
    candidates: Vec<Candidate>,
    current: usize,
    /// Whether it switches to the warp that has been ready longest instead.
    is_fair: bool,
    last_to_memory: usize,
    free_at: f64,
    pipe_free_at: [f64; PIPES],
    /// When the last `wgmma` that was issued will have left the tensor core.
    products_end_at: f64,
    /// When the next instruction issues, from the warp at `current`.
    pub next_at: f64,
}

impl Scheduler {
    pub fn new(is_fair: bool) -> Self {
        Self {
            candidates: Vec::new(),
            current: 0,
            is_fair,
            last_to_memory: 0,
            free_at: 0.0,
            pipe_free_at: [0.0; PIPES],
            products_end_at: 0.0,
            next_at: f64::INFINITY,
        }
    }

    pub fn next_warp(&self) -> usize {
        self.candidates[self.current].warp
    }

    /// Adds a warp, or updates when it will be ready.
    #[inline]
    pub fn offer(&mut self, candidate: Candidate) {
        match self.candidates.get_mut(self.current).filter(|current| current.warp == candidate.warp) {
            Some(current) => *current = candidate,
            None => match self.candidates.iter_mut().find(|known| known.warp == candidate.warp) {
                Some(known) => *known = candidate,
                None => self.candidates.push(candidate),
            },
        }
        self.choose();
    }

    pub fn remove(&mut self, warp: usize) {
        self.candidates.retain(|candidate| candidate.warp != warp);
        self.current = 0;
        self.choose();
    }

    /// Reserves the scheduler and the pipe for an instruction, and returns when it enters the pipe.
    #[inline]
    pub fn issue(&mut self, op: &MachineOp, now: f64) -> f64 {
        let busy = f64::from(op.busy);
        self.free_at = now + f64::from(op.issue);
        if let Action::Warpgroup { queue_cycles, .. } = op.action {
            let start = now.max(self.products_end_at);
            self.products_end_at = start + busy;
            self.pipe_free_at[op.pipe as usize] = self.products_end_at - f64::from(queue_cycles);
            return start;
        }
        // The special-function unit has a short queue before it, so a warp need not wait until it is free.
        let queue = if op.pipe == Pipe::Special { busy } else { 0.0 };
        let start = now.max(self.pipe_free_at[op.pipe as usize] + queue);
        self.pipe_free_at[op.pipe as usize] = start + busy - queue;
        if op.pipe == Pipe::Memory {
            self.last_to_memory = self.next_warp();
        } else if matches!(op.pipe, Pipe::Multiply | Pipe::Tensor) {
            for (pipe, cycles) in [(Pipe::Fma, op.blocks_fma), (Pipe::Integer, op.blocks_integer)] {
                let free_at = &mut self.pipe_free_at[pipe as usize];
                *free_at = free_at.max(now) + f64::from(cycles);
            }
        }
        start
    }

    pub fn hold(&mut self, pipe: Pipe, until: f64) {
        self.pipe_free_at[pipe as usize] = self.pipe_free_at[pipe as usize].max(until);
    }

    pub fn stay_busy(&mut self, cycles: f64) {
        self.free_at += cycles;
    }

    #[inline]
    fn choose(&mut self) {
        let issue_at = |candidate: &Candidate| {
            later(later(candidate.ready_at, self.pipe_free_at[candidate.pipe as usize]), self.free_at)
        };
        let current = self.candidates.get(self.current);
        let mut best = (self.current, current.map_or(f64::INFINITY, issue_at), f64::INFINITY);
        if best.1 > self.free_at {
            for (place, candidate) in self.candidates.iter().enumerate() {
                let at = issue_at(candidate);
                // A run of accesses enters the memory queue together, which is what lets them share lines.
                let continues_run = candidate.pipe == Pipe::Memory && candidate.warp == self.last_to_memory;
                let rank = match self.is_fair {
                    _ if continues_run => f64::MIN,
                    true => candidate.ready_at,
                    false => candidate.started_at,
                };
                if at < best.1 || (at == best.1 && rank < best.2) {
                    best = (place, at, rank);
                }
            }
        }
        (self.current, self.next_at) = (best.0, best.1);
    }
}

/// Faster than `f64::max`, which has to handle NaN.
#[inline]
fn later(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
