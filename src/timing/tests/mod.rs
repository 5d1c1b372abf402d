//! Tests each mechanism on a kernel that isolates it. `tests/accuracy.rs` compares whole estimates with measured times.

mod hopper;
mod limits;
mod loops;
mod lowering;
mod memory;
mod sass;
mod slice;

use super::{Estimate, Options, RegisterSource, Registers, estimate};
use crate::error::Result;
use crate::launch::{Arguments, Buffer, Kernel, Launch};
use crate::model::GpuModel;

/// A launch of a few lines of PTX, which start at line 10.
struct Case {
    launch: Launch,
    buffers: Vec<Buffer>,
    model: GpuModel,
    options: Options,
}

/// One warp on an H100. The body finds its thread's number in the grid in `t`, a buffer of zeros at `base`, and the
/// parameter `count` in `n`.
fn case(body: &str) -> Case {
    let ptx = format!(
        ".version 8.0
        .target sm_80
        .address_size 64
        .visible .entry k(.param .u64 data, .param .u32 count) {{
        .reg .b32 t, n, i, j, r<9>; .reg .f32 f<9>; .reg .f64 d<4>; .reg .b64 base, at, w; .reg .pred p, q;
        .shared .align 16 .b32 tile[2048];
        mov.u32 t, %tid.x; mov.u32 r7, %ctaid.x; mov.u32 r8, %ntid.x; mad.lo.u32 t, r7, r8, t;
        ld.param.u64 base, [data];
        ld.param.u32 n, [count];
        {body}
        ret;
        }}"
    );
    let launch =
        Launch { kernel: Kernel::new(ptx, "k"), grid: 1.into(), block: 32.into(), shared_bytes: 0, args: vec![] };
    let options = Options { lines: true, ..Options::default() };
    Case { launch, buffers: Vec::new(), model: GpuModel::built_in("h100").unwrap(), options }
        .args("u32[1073741824]=0", 1)
        .registers(32)
}

impl Case {
    fn args(mut self, data: &str, count: u32) -> Self {
        let mut arguments = Arguments::new(|_| unreachable!("no test reads a file"));
        let count = arguments.parse("count", &format!("u32={count}")).unwrap();
        self.launch.args = vec![arguments.parse("data", data).unwrap(), count];
        Self { buffers: arguments.buffers, ..self }
    }

    fn count(self, count: u32) -> Self {
        self.args("u32[1073741824]=0", count)
    }

    fn shape(mut self, blocks: u32, threads: u32) -> Self {
        (self.launch.grid, self.launch.block) = (blocks.into(), threads.into());
        self
    }

    fn registers(mut self, count: u32) -> Self {
        self.options.registers = Some(Registers { count, source: RegisterSource::Given });
        self
    }

    fn on(self, model: &str) -> Self {
        Self { model: GpuModel::built_in(model).unwrap(), ..self }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn attempt(&self) -> Result<Estimate> {
        estimate(&self.launch, &self.buffers, &self.model, &self.options)
    }

    fn estimate(&self) -> Estimate {
        self.attempt().unwrap()
    }

    fn refusal(&self) -> String {
        self.attempt().unwrap_err().to_string()
    }

    fn cycles(&self) -> f64 {
        self.estimate().kernel_seconds().0 * self.model.figures().clock.0
    }

    /// The machine instructions of the body's first line, or of a later one.
    fn instructions_of_line(&self, line: u32) -> u64 {
        self.estimate().lines.iter().find(|cost| cost.ptx_line == 10 + line).map_or(0, |cost| cost.warp_instructions)
    }
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found / expected - 1.0).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}
