//! Where a run's blocks come from: the rows of a file that the state lacks, or a stream.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::blocks::{Blocking, Reader};
use super::excerpt::Excerpt;
use crate::data::{ArrayWriter, LABELS, Source, Survey, Table};
use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::workload::census::{Averaged, Census};
use crate::workload::fingerprint::{Fingerprint, Hasher, skip_known};
use crate::workload::{LABEL_BYTES, Labels, Setting};

pub struct FileFeed {
    /// The rows that are to go into the model.
    pub fresh: Arc<dyn Source>,
    /// The fingerprints of those rows, one for each shard.
    pub fingerprints: Vec<Fingerprint>,
    /// The survey covers all rows, since all are labelled.
    pub survey: Survey,
}

impl FileFeed {
    /// `known` are the files that the state has absorbed, if there is a state.
    pub fn new(source: &Arc<dyn Source>, known: Option<&[Fingerprint]>, setting: &Setting) -> Result<Self> {
        let (survey, all) = (setting.survey(&**source)?, 0..source.shape().rows);
        let Some(known) = known else { return Ok(Self { fresh: source.clone(), fingerprints: Vec::new(), survey }) };
        let mut known = known.to_vec();
        // Part of an image cannot be cut into tiles.
        known.retain(|file| source.picture().is_none() || file.rows == all.end);

        let ends = source.origin().into_iter().flat_map(|origin| {
            origin.provenance.shards.iter().map(|shard| origin.kept_before(shard.first_row + shard.rows))
        });
        let shards = ends.collect::<Result<Vec<_>>>()?;
        let (mut stretches, mut fingerprints, mut start) = (Vec::new(), Vec::new(), 0);
        for end in shards.into_iter().chain([all.end]) {
            // A file that was absorbed earlier may since have been split into several of these shards.
            if start < end {
                start = skip_known(&mut known, &mut source.clone(), start..all.end)?;
            }
            if start < end {
                let mut hasher = Hasher::default();
                hasher.read(&**source, start..end)?;
                fingerprints.push(hasher.fingerprint());
                stretches.push(std::mem::replace(&mut start, end)..end);
            }
        }
        Ok(Self { fresh: Excerpt::of(source, stretches), fingerprints, survey })
    }
}

pub struct StreamFeed {
    /// The stream's first rows, if the state has already absorbed them and they only need labels.
    pub repeated: Option<Arc<dyn Source>>,
    /// Hashes of the rows that were labelled, and of those among them that went into the model.
    pub labelled: Hasher,
    pub absorbed: Hasher,
    pub census: Arc<Census>,
    labels: Arc<ArrayWriter>,
    /// Another handle on the labels' file, which has no name since it keeps growing while copies are published.
    written: File,
}

impl StreamFeed {
    /// Also returns the reader of the stream's new rows, and the number of rows before them.
    pub fn new(
        source: &mut Arc<dyn Source>,
        known: &[Fingerprint],
        blocking: Blocking,
        setting: &Setting,
    ) -> Result<(Self, Reader, u64)> {
        let first_new = skip_known(&mut known.to_vec(), source, 0..u64::MAX)?;
        let folder = setting.sink.folder().map_or_else(std::env::temp_dir, Into::into);
        let named = tempfile::NamedTempFile::new_in(&folder).map_err(|cause| Error::writing(&folder, cause))?;
        let (labels, written) = (ArrayWriter::join(named.path(), Scalar::I32, &[0])?.into(), named.into_file());
        let repeated = (first_new > 0).then(|| Excerpt::of(source, std::iter::once(0..first_new)));
        let census = Census::new(&**source, 0, Averaged::NamedOrAll)?.into();
        let feed = Self { repeated, labelled: Hasher::default(), absorbed: Hasher::default(), census, labels, written };
        Ok((feed, Reader::of_stream(source.clone(), first_new, blocking), first_new))
    }

    /// Where the labels of the next rows go.
    pub fn next_labels(&self, rows: &Arc<dyn Source>, numbers: Vec<i32>) -> Labels {
        self.census.allow(numbers_in_use(&numbers));
        let (file, numbers) = (Some(self.labels.clone()), Some(numbers.into()));
        Labels { file, first_row: self.labelled.rows, numbers, ..Labels::unwritten(rows, self.census.clone()) }
    }

    pub fn note_absorbed(&mut self, block: &Table) {
        self.labelled.add(block);
        self.absorbed.add(block);
    }

    pub fn copy_labels(&mut self, setting: &Setting) -> Result<()> {
        const ROWS_AT_ONCE: u64 = 1 << 18;
        let (rows, mut bytes) = (self.labelled.rows, Vec::new());
        let copy = setting.share_by_row(LABELS, Scalar::I32, &[rows])?;
        (0..rows).step_by(ROWS_AT_ONCE as usize).try_for_each(|first| {
            bytes.resize((ROWS_AT_ONCE.min(rows - first) * LABEL_BYTES) as usize, 0);
            let read = self.written.read_exact_at(&mut bytes, ArrayWriter::HEADER_BYTES + first * LABEL_BYTES);
            read.map_err(|cause| Error::disk(cause).at("reading the labels so far"))?;
            copy.write(first, &bytes)
        })
    }
}

/// With the gaps between them.
pub fn numbers_in_use(numbers: &[i32]) -> usize {
    numbers.iter().max().map_or(0, |last| *last as usize + 1)
}
