//! The command line: a file a command.

mod calibrate;
mod demo;
mod devices;
mod estimate;
mod finished;
mod fleet;
mod init;
mod input;
mod out;
mod page;
mod plan;
mod predict;
mod queues;
mod reads;
mod run;
mod running;
mod signals;
mod workload;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::data::Table;
use crate::error::{Error, Result};
use crate::fleet::Catalogue;
use crate::monitor::{Activity, CancelToken, Event, Monitor};
use crate::ranks::{self, Ranks};
use crate::report::{Completions, Report, Terminal};

#[derive(Parser)]
#[command(version, about, after_help = "Example:\n  warpplan demo")]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object, in seconds and bytes
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Estimate, plan and run k-means on generated data, with whatever is here
    #[command(after_help = "Example:\n  warpplan demo")]
    Demo,
    /// List the GPUs and the CPU found, and the built-in models
    Devices(devices::Args),
    /// Measure a real card and write its model
    Calibrate(calibrate::Args),
    /// Estimate how long a kernel or a workload's pass takes, and why, with no GPU
    Estimate(Box<estimate::Args>),
    /// Split a workload's rows between devices so that all finish together
    Plan(plan::Args),
    /// Run a workload on GPUs, the CPU and emulated cards
    Run(run::Args),
    /// Label new rows with a stored result
    Predict(predict::Args),
    /// Print the script with which a shell completes commands and flags
    #[command(
        after_help = "Example:\n  warpplan completions bash > ~/.local/share/bash-completion/completions/warpplan"
    )]
    Completions { shell: Shell },
}

/// The whole of the command.
pub fn main() -> ExitCode {
    let (line, started) = (CommandLine::parse(), Instant::now());
    let named = match &line.command {
        Command::Run(args) => args.named_fleet(),
        Command::Predict(args) => args.running.fleet.named(),
        _ => None,
    };
    // SAFETY: reading the command line and those files starts no thread.
    named.inspect(|fleet| unsafe { queues::ask_for(fleet) });
    let monitor = monitor(matches!(line.command, Command::Run(_) | Command::Predict(_)));
    ranks::launch(&monitor, |ranks| exit(ranks.conclude(dispatch(line, ranks, started, &Catalogue::new(&monitor)))))
        .unwrap_or_else(|error| exit(Err(error)))
}

/// Until the passes start there is nothing to save, so the signals end the process at once.
fn monitor(takes_signals: bool) -> Monitor {
    let (terminal, cancel) = (Terminal::default(), CancelToken { by_signal: true, ..CancelToken::default() });
    let by_signal = cancel.clone();
    let listener = move |event| {
        if takes_signals && matches!(event, Event::Started(Activity::Running, _)) {
            signals::listen(&by_signal);
        }
        terminal.show(event);
    };
    Monitor { listener: Some(Arc::new(listener)), cancel }
}

/// For the library: a command's JSON. `rows` take the place of the file that DATA names.
pub fn call(words: Vec<&OsStr>, rows: Option<Arc<Table>>) -> Result<String> {
    let misused = |cause: clap::Error| {
        let message = cause.to_string();
        Error::input(message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
    };
    let catalogue = &Catalogue::new(&monitor(false));
    match CommandLine::try_parse_from(words).map_err(misused)?.command {
        Command::Estimate(args) => estimate::run(&args, catalogue)?.json(),
        Command::Plan(mut args) => {
            args.shape.data.held = rows;
            plan::run(&args, catalogue)?.json()
        }
        Command::Run(mut args) => {
            args.reading.held = rows;
            run::run(&args, Instant::now(), catalogue)?.json()
        }
        _ => Err(Error::failure("the library does not offer this command")),
    }
}

fn exit(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if ranks::world().is_first() {
        let _ = writeln!(io::stderr(), "error: {error}");
    }
    ExitCode::from(error.exit_status())
}

fn dispatch(line: CommandLine, ranks: &Ranks, started: Instant, catalogue: &Catalogue) -> Result<()> {
    if let Command::Demo | Command::Calibrate(_) | Command::Estimate(_) = line.command {
        ranks.refuse_several("this command")?;
    }
    match line.command {
        Command::Demo => print(&demo::run(catalogue)?, line.json),
        Command::Devices(args) => print(&devices::run(&args, catalogue)?, line.json),
        Command::Calibrate(args) => print(&calibrate::run(args, &catalogue.monitor)?, line.json),
        Command::Estimate(args) => print(&estimate::run(&args, catalogue)?, line.json),
        Command::Plan(args) => print(&plan::run(&args, catalogue)?, line.json),
        Command::Run(args) => print(&run::run(&args, started, catalogue)?, line.json),
        Command::Predict(args) => print(&predict::run(&args, started, catalogue)?, line.json),
        Command::Completions { shell } => print(&completions(shell), line.json),
    }
}

fn completions(shell: Shell) -> Completions {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), env!("CARGO_PKG_NAME"), &mut script);
    Completions { script: String::from_utf8_lossy(&script).into_owned() }
}

fn print(report: &impl Report, json: bool) -> Result<()> {
    if !ranks::world().is_first() {
        return Ok(());
    }
    match writeln!(io::stdout(), "{}", if json { report.json()? } else { report.text() }) {
        // A reader such as `head` may stop early.
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Error::failure(cause).at("standard output")),
        _ => Ok(()),
    }
}
