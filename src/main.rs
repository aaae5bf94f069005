//! The `stallwatch` binary.

use mimalloc::sys::{mi_option_arena_purge_mult, mi_option_purge_delay};

/// Signals are made on one thread and freed on another, which the system allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // By default it keeps freed memory for four seconds, which under load is a tenth of the peak.
    mimalloc::option_set(mi_option_purge_delay, 25);
    mimalloc::option_set(mi_option_arena_purge_mult, 1);
    stallwatch::main()
}
