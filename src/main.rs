use std::process::ExitCode;

/// glibc's allocator would keep the large buffers of past requests: 200 MB after a burst.
#[cfg(feature = "jemalloc")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> ExitCode {
    sched_exporter::cli::run().unwrap_or_else(|error| {
        eprintln!("sched-exporter: {error:#}");
        ExitCode::FAILURE
    })
}
