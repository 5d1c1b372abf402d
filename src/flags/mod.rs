//! Typed options that can also be set by name. One declaration gives the struct, the command's flags and their help.

mod given;
mod value;

use clap::builder::PossibleValue;

pub use given::Given;
pub use value::{Parse, Value};
pub(crate) use value::{parse_choices, parse_from_str};

use crate::error::Result;

/// What is known of one option, whatever its type.
#[derive(Clone, Default)]
pub struct Flag {
    pub name: String,
    pub help: String,
    pub heading: Option<&'static str>,
    /// What the help calls its value. A switch has none.
    pub value_name: Option<&'static str>,
    pub choices: Vec<PossibleValue>,
    pub repeats: bool,
    pub splits_at_commas: bool,
    /// The value that the flag alone stands for.
    pub implied: Option<&'static str>,
    pub conflicts_with: Option<&'static str>,
    /// Refuses some of what its type would take.
    pub check: Option<fn(&str) -> Result<()>>,
}

impl Flag {
    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub fn commas(self) -> Self {
        Self { splits_at_commas: true, ..self }
    }

    pub fn implied(self, value: &'static str) -> Self {
        Self { implied: Some(value), ..self }
    }

    pub fn conflicts_with(self, other: &'static str) -> Self {
        Self { conflicts_with: Some(other), ..self }
    }

    pub fn checked(self, check: fn(&str) -> Result<()>) -> Self {
        Self { check: Some(check), ..self }
    }
}

/// As it is written on a command line.
pub fn dashed(name: &str) -> String {
    format!("{}{name}", if name.len() == 1 { "-" } else { "--" })
}

/// A struct that [`flags!`] has declared.
pub trait Flags: Sized {
    fn list() -> Vec<Flag>;

    /// Takes those that are its own, and leaves the others.
    fn take(given: &mut Given) -> Result<Self>;
}

impl<A: Flags, B: Flags> Flags for (A, B) {
    fn list() -> Vec<Flag> {
        [A::list(), B::list()].concat()
    }

    fn take(given: &mut Given) -> Result<Self> {
        Ok((A::take(given)?, B::take(given)?))
    }
}

/// The type of a field: `bool` for a switch, `Option` for one value and `Vec` for any number.
pub trait Field: Sized {
    fn describe(flag: Flag) -> Flag;

    fn take(flag: &Flag, given: &mut Given) -> Result<Self>;
}

impl Field for bool {
    fn describe(flag: Flag) -> Flag {
        Flag { value_name: None, ..flag }
    }

    fn take(flag: &Flag, given: &mut Given) -> Result<Self> {
        given.values::<()>(flag).map(|values| !values.is_empty())
    }
}

impl<T: Parse> Field for Option<T> {
    fn describe(flag: Flag) -> Flag {
        Flag { choices: T::choices(), ..flag }
    }

    fn take(flag: &Flag, given: &mut Given) -> Result<Self> {
        given.values(flag).map(|mut values| values.pop())
    }
}

impl<T: Parse> Field for Vec<T> {
    fn describe(flag: Flag) -> Flag {
        Flag { repeats: true, ..flag }
    }

    fn take(flag: &Flag, given: &mut Given) -> Result<Self> {
        given.values(flag)
    }
}

/// Declares a struct of options. A field's name is its flag, its comment is its help, and what follows `=>` is the name
/// of its value, with any methods of [`Flag`]. `groups` are further such structs, and `others` are plain fields.
macro_rules! flags {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident $(under $heading:literal)? {$(
            $(#[doc = $help:literal])+
            $(#[serde $stored:tt])?
            $field:ident: $type:ty $(=> $value:literal $(.$method:ident($($argument:expr)?))*)?,
        )*}
        $(groups { $($group:ident: $group_type:ty,)* })?
        $(others { $($(#[$other_attribute:meta])* $other:ident: $other_type:ty,)* })?
    ) => {
        #[derive(Clone, Default)]
        $(#[$attribute])*
        pub struct $name {
            $($(#[serde $stored])? pub $field: $type,)*
            $($(pub $group: $group_type,)*)?
            $($($(#[$other_attribute])* pub $other: $other_type,)*)?
        }

        const _: () = {
            use $crate::flags::{Flag, Given};

            fn own() -> [Flag; <[&str]>::len(&[$(stringify!($field)),*])] {
                let _heading = None$(.or(Some($heading)))?.or(None::<&str>);
                [$(<$type as $crate::flags::Field>::describe(Flag {
                    name: stringify!($field).replace('_', "-"),
                    help: concat!($($help),+).trim().into(),
                    heading: _heading,
                    $(value_name: Some($value),)?
                    ..Flag::default()
                }$($(.$method($($argument)?))*)?)),*]
            }

            impl $crate::flags::Flags for $name {
                fn list() -> Vec<Flag> {
                    [own().to_vec() $($(, <$group_type as $crate::flags::Flags>::list())*)?].concat()
                }

                fn take(_given: &mut Given) -> $crate::error::Result<Self> {
                    let [$($field),*] = own();
                    Ok(Self {
                        $($field: $crate::flags::Field::take(&$field, _given)?,)*
                        $($($group: $crate::flags::Flags::take(_given)?,)*)?
                        $($($other: Default::default(),)*)?
                    })
                }
            }
        };
    };
}
pub(crate) use flags;
