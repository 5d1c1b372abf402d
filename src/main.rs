/// Keeps freed memory for reuse. Each pass makes its centres and sums anew, and fresh pages would cost more than the pass.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    warpplan::command_line()
}
