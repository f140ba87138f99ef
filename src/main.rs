use std::process::ExitCode;

fn main() -> ExitCode {
    sched_exporter::cli::run().unwrap_or_else(|error| {
        eprintln!("sched-exporter: {error:#}");
        ExitCode::FAILURE
    })
}
