//! Tests of what a card cannot show: masks, observers and errors. `conformance` compares results with a card's.

mod divergence;
mod faults;
mod hooks;

use super::{Executable, Machine, Memory, Observer, Registers, Step, Verdict};
use crate::error::Result;
use crate::launch::{Arguments, Kernel, Launch};

/// A kernel whose body starts at line 10, with its thread's index in `t`, and that thread's word of `data` at `own`.
fn kernel(body: &str) -> Kernel {
    let ptx = format!(
        ".version 8.0
        .target sm_90
        .address_size 64
        .visible .entry k(.param .u64 data) {{
        .reg .b32 t, r<4>; .reg .b64 base, own, l; .reg .pred p, q; .shared .align 8 .b32 tile[32];
        mov.u32 t, %tid.x;
        ld.param.u64 base, [data];
        mad.wide.u32 own, t, 4, base;
        mov.u32 r0, 0;
        {body}
        }}"
    );
    Kernel::new(ptx, "k")
}

struct Run {
    launch: Launch,
    executable: Executable,
    memory: Memory,
    addresses: Vec<u64>,
}

impl Run {
    fn new(body: &str, threads: u32, data: &str) -> Self {
        let mut arguments = Arguments::new(|_| unreachable!("no test reads a file"));
        let args = vec![arguments.parse("argument 1", data).unwrap()];
        let launch = Launch { kernel: kernel(body), grid: 1.into(), block: threads.into(), shared_bytes: 0, args };
        let (memory, addresses) = Memory::generated(&arguments.buffers).unwrap();
        Self { executable: Executable::new(&launch.kernel).unwrap(), launch, memory, addresses }
    }

    fn machine(&mut self) -> Machine<'_> {
        Machine::new(&self.executable, &self.launch, &self.addresses, &mut self.memory).unwrap()
    }

    fn go(&mut self, observer: &mut impl Observer) -> Result<()> {
        self.machine().run_block(0, observer)
    }

    fn word(&self, index: u64) -> u32 {
        let mut bytes = [0; 4];
        self.memory.read(self.addresses[0] + 4 * index, &mut bytes).unwrap();
        u32::from_le_bytes(bytes)
    }

    /// The first instruction with this mnemonic.
    fn pc(&self, mnemonic: &str) -> usize {
        self.executable.program().instructions.iter().position(|instruction| instruction.mnemonic == mnemonic).unwrap()
    }
}

struct Watch<F>(F);

impl<F: FnMut(&Step, &mut Registers) -> Verdict> Observer for Watch<F> {
    fn step(&mut self, step: &Step, registers: &mut Registers) -> Verdict {
        self.0(step, registers)
    }
}

fn watch(step: impl FnMut(&Step, &mut Registers) -> Verdict) -> impl Observer {
    Watch(step)
}
