//! A pipe whose reader does not wait through a request to stop.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

use crate::monitor::{CancelToken, LOOK_EVERY};

const READ_BYTES: usize = 1 << 16;
const READS_AHEAD: usize = 16;

pub struct Pipe {
    reads: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    cancel: CancelToken,
}

impl Pipe {
    pub fn new(mut reader: impl Read + Send + 'static, cancel: CancelToken) -> Self {
        let (sender, reads) = mpsc::sync_channel(READS_AHEAD);
        std::thread::spawn(move || {
            let mut buffer = vec![0; READ_BYTES];
            loop {
                let read = reader.read(&mut buffer).map(|count| buffer[..count].to_vec());
                if read.as_ref().is_ok_and(Vec::is_empty) || sender.send(read).is_err() {
                    break;
                }
            }
        });
        Self { reads, current: Cursor::default(), cancel }
    }
}

impl Read for Pipe {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            self.cancel.check().map_err(io::Error::other)?;
            match self.reads.recv_timeout(LOOK_EVERY) {
                Ok(read) => self.current = Cursor::new(read?),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
            }
        }
        self.current.read(bytes)
    }
}
