//! A workload with its options: what a user asks for, and what a plan stores.

use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

use super::descriptor::{Descriptor, Named};
use super::incremental::{self, Mg, Td};
use super::{gmm, job, kmeans, mean_shift, sort};
use crate::data::Operand;
use crate::error::{Error, Result};
use crate::flags::{Flag, Flags, Given};
use crate::suggest::did_you_mean;

macro_rules! workloads {
    ($($variant:ident($options:ty),)*) => {
        /// It dereferences to its workload's [`Descriptor`].
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "name", rename_all = "kebab-case")]
        pub enum Request {
            $($variant($options),)*
        }

        $(impl From<$options> for Request {
            fn from(options: $options) -> Self {
                Self::$variant(options)
            }
        })*

        const KINDS: &[Kind] = &[$(Kind::of::<$options>()),*];

        impl Request {
            /// The request that labels new rows with the result that this one left.
            pub fn predicting(&self, result: &Operand) -> Result<Self> {
                let predictor = match self { $(Self::$variant(options) => options.predictor(result)?.map(Self::from),)* };
                predictor.ok_or_else(|| Error::input(format!("{result} holds the result of {self}, which labels nothing")))
            }

            pub fn keep_defaults_of(&mut self, released: &Self) {
                match (self, released) {
                    $((Self::$variant(options), Self::$variant(released)) => options.keep_defaults_of(released),)*
                    _ => {}
                }
            }
        }

        impl Deref for Request {
            type Target = dyn Descriptor;
            fn deref(&self) -> &Self::Target {
                match self { $(Self::$variant(options) => options,)* }
            }
        }

        impl DerefMut for Request {
            fn deref_mut(&mut self) -> &mut Self::Target {
                match self { $(Self::$variant(options) => options,)* }
            }
        }
    };
}

// A new workload adds its line here. The variant's name is what plans and reports store.
workloads! {
    Kmeans(kmeans::Options),
    Gmm(gmm::Options),
    MeanShift(mean_shift::Options),
    Td(incremental::Options<Td>),
    Mg(incremental::Options<Mg>),
    Sort(sort::Options),
    Job(job::Options),
    Nearest(mean_shift::Stored),
}

/// A [`Named`] workload, as a value.
struct Kind {
    names: fn() -> Vec<&'static str>,
    answers_to: fn(&str) -> bool,
    title: fn() -> String,
    flags: fn() -> Vec<Flag>,
    request: fn(&str, &mut Given) -> Result<Request>,
}

impl Kind {
    const fn of<W: Named + Into<Request>>() -> Self {
        let request = |name: &str, given: &mut Given| W::from_flags(name, Flags::take(given)?).map(W::into);
        Self { names: W::names, answers_to: W::answers_to, title: W::title, flags: W::Flags::list, request }
    }
}

impl Request {
    /// All that is left of `given` must be this workload's.
    pub fn new(name: &str, mut given: Given) -> Result<Self> {
        let Some(kind) = KINDS.iter().find(|kind| (kind.answers_to)(name)) else {
            let (hint, names) = (did_you_mean(name, Self::names()), Self::names().join(", "));
            return Err(Error::input(format!("`{name}` is not a workload{hint}; give a job.yaml, or one of {names}")));
        };
        let request = (kind.request)(name, &mut given)?;
        given.finish(name).map(|()| request)
    }

    pub fn names() -> Vec<&'static str> {
        KINDS.iter().flat_map(|kind| (kind.names)()).collect()
    }

    pub fn is_known(name: &str) -> bool {
        KINDS.iter().any(|kind| (kind.answers_to)(name))
    }

    /// Those of all workloads, each once. Its help says what it means to which.
    pub fn flags() -> Vec<Flag> {
        let all = KINDS.iter().flat_map(|kind| (kind.flags)().into_iter().map(move |flag| ((kind.title)(), flag)));
        let (mut all, mut merged) = (Vec::from_iter(all), Vec::new());
        while let Some((_, first)) = all.first().cloned() {
            let (mut same, mut meanings) =
                (Vec::from_iter(all.extract_if(.., |(_, flag)| flag.name == first.name)), vec![]);
            while let Some((_, Flag { help, .. })) = same.first().cloned() {
                let takers = Vec::from_iter(same.extract_if(.., |(_, flag)| flag.help == help).map(|(title, _)| title));
                meanings.push(format!("{}: {help}", takers.join(", ")));
            }
            merged.push(Flag { help: meanings.join(". "), heading: Some("Workloads"), ..first });
        }
        merged
    }

    pub fn with_absolute_paths(&self) -> Self {
        let mut request = self.clone();
        request.operands().into_iter().for_each(Operand::make_absolute);
        request
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(f)
    }
}
