/// Reuses freed memory. Each pass makes its centres and sums anew, and fresh pages can cost more than the pass.
#[cfg(not(feature = "python"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    warpplan::command_line(std::env::args_os().collect()).into()
}
