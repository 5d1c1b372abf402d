//! This process's devices, each on a thread of its own, with its own clock and its own deadline.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::device::{Device, Watch, WorkDone};
use crate::error::{Error, Result};
use crate::monitor::{CancelToken, LOOK_EVERY};
use crate::units::Seconds;

/// Waking a sleeping thread costs a tenth of a short pass, so a worker polls this long before it sleeps.
const POLLING: Duration = Duration::from_millis(1);
/// How long the end of a run waits for a device that has not answered.
const PARTING: Duration = Duration::from_millis(500);

pub type Task = Box<dyn FnOnce(&mut dyn Device) -> Result<WorkDone> + Send>;
pub type Reply = Result<(WorkDone, Seconds), Fault>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Fault {
    Failed(Error),
    Hung(Seconds),
}

pub struct DeviceWorkers {
    /// By the device's place in the plan.
    inboxes: BTreeMap<usize, Sender<Task>>,
    replies: Receiver<(usize, Reply)>,
    /// The jobs that are out, and how long each may stay silent.
    awaited: BTreeMap<usize, (Arc<Watch>, Duration)>,
    has_hung: bool,
}

impl DeviceWorkers {
    pub fn start(devices: Vec<(usize, Box<dyn Device>)>) -> Result<Self> {
        let (outbox, replies) = mpsc::channel();
        let mut inboxes = BTreeMap::new();
        for (index, device) in devices {
            let ((tasks, inbox), outbox) = (mpsc::channel(), outbox.clone());
            let serve = move || serve(device, &inbox, |reply| _ = outbox.send((index, reply)));
            thread::Builder::new().spawn(serve).map_err(|cause| Error::failure(cause).at("starting a thread"))?;
            inboxes.insert(index, tasks);
        }
        Ok(Self { inboxes, replies, awaited: BTreeMap::new(), has_hung: false })
    }

    pub fn send(&mut self, device: usize, watch: Arc<Watch>, deadline: Duration, task: Task) -> Result<()> {
        self.awaited.insert(device, (watch, deadline));
        let sent = self.inboxes.get(&device).and_then(|inbox| inbox.send(task).ok());
        sent.ok_or_else(|| Error::failure("a device was given rows after it was lost"))
    }

    /// The next device to finish, fail or pass its deadline; none once all have. It polls for a while before it
    /// sleeps, and gives up once `cancel` is set.
    pub fn next(&mut self, mut polling: Duration, cancel: Option<&CancelToken>) -> Result<Option<(usize, Reply)>> {
        loop {
            cancel.map_or(Ok(()), CancelToken::check)?;
            if self.awaited.is_empty() {
                return Ok(None);
            }
            let polled = poll(&self.replies, std::mem::take(&mut polling));
            let (device, reply) = match polled.map_or_else(|| self.replies.recv_timeout(LOOK_EVERY), Ok) {
                Ok(answer) => answer,
                Err(RecvTimeoutError::Disconnected) => return Err(Error::failure("every device's thread has ended")),
                Err(RecvTimeoutError::Timeout) => {
                    let mut awaited = self.awaited.iter();
                    let late = awaited.find(|(_, (watch, deadline))| watch.expires(LOOK_EVERY, *deadline));
                    let Some((device, (_, deadline))) = late else { continue };
                    self.has_hung = true;
                    (*device, Err(Fault::Hung(Seconds(deadline.as_secs_f64()))))
                }
            };
            // One that was given up may still wake and answer.
            if self.awaited.remove(&device).is_some() {
                if reply.is_err() {
                    self.inboxes.remove(&device);
                }
                return Ok(Some((device, reply)));
            }
        }
    }
}

impl Drop for DeviceWorkers {
    /// Waits until the devices have let go of their memory, but not for long if one may never do so.
    fn drop(&mut self) {
        self.awaited.values().for_each(|(watch, _)| watch.call_off());
        self.inboxes.clear();
        let patience = if self.has_hung || !self.awaited.is_empty() { PARTING } else { Duration::MAX };
        while self.replies.recv_timeout(patience).is_ok() {}
    }
}

fn serve(mut device: Box<dyn Device>, inbox: &Receiver<Task>, answer: impl Fn(Reply)) {
    while let Some(task) = poll(inbox, POLLING).or_else(|| inbox.recv().ok()) {
        let start = Instant::now();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| task(&mut *device)));
        let outcome = outcome.unwrap_or_else(|_| Err(Error::failure("its thread stopped")));
        answer(outcome.map(|outcome| (outcome, Seconds::since(start))).map_err(Fault::Failed));
    }
    // Before `answer` goes, which tells the owner that this device is free.
    drop(device);
}

fn poll<T>(channel: &Receiver<T>, polling: Duration) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < polling {
        match channel.try_recv() {
            Err(mpsc::TryRecvError::Empty) => thread::yield_now(),
            received => return received.ok(),
        }
    }
    None
}
