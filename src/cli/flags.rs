//! The library's options as clap's flags. clap checks their spelling, and the library their values.

use std::ffi::OsString;
use std::marker::PhantomData;

use clap::builder::{OsStringValueParser, PossibleValuesParser};
use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::flags::{Flag, Flags, Given, Value};
use crate::workload::Request;

/// The flags of `F`, and with `WORKLOADS` those of every workload.
pub struct ByName<F, const WORKLOADS: bool = true>(pub Given, PhantomData<F>);

impl<F: Flags, const WORKLOADS: bool> ByName<F, WORKLOADS> {
    fn list() -> Vec<Flag> {
        [F::list(), if WORKLOADS { Request::flags() } else { Vec::new() }].concat()
    }
}

fn arg(flag: Flag) -> Arg {
    let arg = Arg::new(flag.name.clone()).help(flag.help).help_heading(flag.heading);
    let arg = if let &[letter] = flag.name.as_bytes() { arg.short(char::from(letter)) } else { arg.long(&flag.name) };
    let Some(value_name) = flag.value_name else { return arg.action(ArgAction::SetTrue) };
    let arg = arg.value_name(value_name).action(if flag.repeats { ArgAction::Append } else { ArgAction::Set });
    let arg = arg.allow_negative_numbers(true).allow_hyphen_values(value_name == "FLAGS");
    let arg = match flag.implied {
        Some(value) => arg.num_args(0..=1).require_equals(true).default_missing_value(value),
        None => arg,
    };
    match value_name {
        _ if !flag.choices.is_empty() => arg.value_parser(PossibleValuesParser::new(flag.choices)),
        "FILE" | "DIR" => arg.value_parser(clap::value_parser!(std::path::PathBuf)),
        _ => arg.value_parser(OsStringValueParser::new()),
    }
}

impl<F: Flags, const WORKLOADS: bool> clap::Args for ByName<F, WORKLOADS> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::list().into_iter().map(arg))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<F: Flags, const WORKLOADS: bool> clap::FromArgMatches for ByName<F, WORKLOADS> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Given::default();
        for Flag { name, value_name, .. } in Self::list() {
            if value_name.is_some() {
                let values = matches.get_raw(&name).into_iter().flatten();
                values.for_each(|value| given.set(&name, Value::Text(OsString::from(value))));
            } else if matches.get_flag(&name) {
                given.set(&name, Value::Switch);
            }
        }
        Ok(Self(given, PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}
