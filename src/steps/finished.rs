//! Whether the result that `--resume` finds is that of this very run, and whole.

use std::path::Path;
use std::sync::Arc;

use crate::data::{LABELS_CSV, Sink, Source};
use crate::error::{Error, Result};
use crate::exec::{self, Published, StoredReport};
use crate::monitor::Monitor;
use crate::ranks::Ranks;
use crate::workload::fingerprint::recognise;
use crate::workload::incremental::State;
use crate::workload::{Answers, Request, read_ahead};

#[derive(serde::Serialize, serde::Deserialize)]
pub enum Verdict {
    Finished,
    /// It is this run's, but lacks a file or the later rows of a stream. Making it again loses nothing.
    Incomplete,
    /// The reason completes the sentence "the result was made".
    Other(Error),
}

pub struct Comparison<'a> {
    pub report: &'a StoredReport,
    pub request: &'a Request,
    pub folder: &'a Path,
    pub staging: &'a Path,
    /// Those that are asked for in the folder.
    pub files: &'a [String],
    pub answers: Answers,
    pub lacks_a_picture: bool,
    pub monitor: &'a Monitor,
}

impl Comparison<'_> {
    /// A stream is read ahead until it differs or passes the stored one.
    pub fn verdict(&self, source: &mut Arc<dyn Source>, ranks: &Ranks) -> Result<Verdict> {
        match self.compare_rows(source, ranks)? {
            Verdict::Finished => ranks.by_first(|| self.compare_files(source)),
            verdict => Ok(verdict),
        }
    }

    /// The options and the shape come first, since the values take a read of all rows.
    fn compare_rows(&self, source: &mut Arc<dyn Source>, ranks: &Ranks) -> Result<Verdict> {
        let stored = self.report.identity();
        if let Err(change) = stored.check_options(self.request) {
            return Ok(Verdict::Other(change));
        }
        let same = match (&self.report.stream, read_ahead(source, 0)?) {
            (Some(stream), true) => match recognise(std::slice::from_ref(stream), source, 0..u64::MAX)? {
                Some(_) if read_ahead(source, stream.rows + 1)? && source.shape().rows > stream.rows => {
                    return Ok(Verdict::Incomplete);
                }
                Some(_) => Ok(()),
                None => Err(Error::input("for a stream of other values")),
            },
            (Some(_), false) => Err(Error::input("for a stream")),
            (None, true) => Err(Error::input("for data that was not this stream")),
            (None, false) => match stored.check_shape(source.shape()) {
                Ok(()) => stored.check_same(
                    &exec::start(
                        self.request,
                        source,
                        self.answers,
                        &Sink::Folder(self.staging.into()),
                        ranks,
                        self.monitor,
                    )?
                    .1,
                ),
                changed => changed,
            },
        };
        Ok(same.map_or_else(Verdict::Other, |()| Verdict::Finished))
    }

    fn compare_files(&self, source: &Arc<dyn Source>) -> Result<Verdict> {
        let (report, recorded) = (self.report, self.report.owned(self.folder, self.files));
        let record = |name: &str| recorded.iter().find(|record| record.file == name);
        let is_whole = |name: &String| record(name).is_some_and(|record| record.is_in(self.folder));
        let is_edited = |name: &&String| record(name).is_some() && !is_whole(name) && self.folder.join(name).is_file();
        let has_other_ids = report.published.ids != Published::ids_of(&**source)?;
        let has_other_nearest =
            self.answers.nearest.is_some_and(|count| report.published.answers.nearest != Some(count));
        let is_complete =
            self.files.iter().all(is_whole) && !has_other_nearest && !has_other_ids && !self.lacks_a_picture;
        let columns = source.origin().map_or(&[][..], |origin| &origin.provenance.columns);

        let reason = match self.files.iter().find(is_edited) {
            Some(name) => Some(format!("with another {name} than is there now")),
            None if report.lists_files() && report.columns() != columns => Some("for columns of other names".into()),
            None if report.lists_files() && has_other_ids && record(LABELS_CSV).is_some() => {
                Some("for other ids".into())
            }
            None => self.compare_state(source, is_complete)?.map(String::from),
        };
        Ok(match reason {
            Some(reason) => Verdict::Other(Error::input(reason)),
            None if is_complete => Verdict::Finished,
            None => Verdict::Incomplete,
        })
    }

    /// The state must have the result's rows. To make the result again, it must also know that, and have no later ones.
    fn compare_state(&self, source: &Arc<dyn Source>, is_complete: bool) -> Result<Option<&'static str>> {
        let Some(path) = self.request.state() else { return Ok(None) };
        let Some(state) = State::outline(Some(path))? else {
            return Ok(Some("with a --state that is no longer there"));
        };
        let is_as_it_was_left = self.report.blocks.is_some_and(|blocks| blocks.rows_in_model == state.rows);
        let knows_the_rows = state.has_absorbed(source)?;
        let can_be_made_again = is_as_it_was_left && knows_the_rows;
        Ok(if self.report.lists_files() && !knows_the_rows {
            Some("with another --state, since this one lacks its rows")
        } else if !is_complete && !can_be_made_again {
            Some("without some of these files, and its --state cannot give the same result again")
        } else {
            None
        })
    }
}
