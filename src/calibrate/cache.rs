//! Measurements kept between runs: a model for each card, and a host link for each card and slot.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::host_link::HostLink;
use crate::error::{Error, Result};
use crate::files::write_atomically;
use crate::model::GpuModel;
use crate::store;

pub struct CardCache {
    folder: PathBuf,
}

impl CardCache {
    pub fn of_user() -> Self {
        Self::at(&store::cache_folder())
    }

    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.join("cards") }
    }

    /// A file that is damaged, or from a version with other figures, counts as absent and is measured again.
    pub fn model(&self, uuid: &str) -> Option<GpuModel> {
        GpuModel::load(&self.path(&[uuid])).ok()
    }

    pub fn keep_model(&self, uuid: &str, model: &GpuModel) -> Result<PathBuf> {
        self.keep(self.path(&[uuid]), model.file())
    }

    pub fn link(&self, uuid: &str, slot: &str) -> Option<HostLink> {
        store::read_yaml(&self.path(&[uuid, slot])).ok()
    }

    pub fn keep_link(&self, uuid: &str, slot: &str, link: &HostLink) -> Result<PathBuf> {
        self.keep(self.path(&[uuid, slot]), link)
    }

    fn keep(&self, path: PathBuf, value: &impl Serialize) -> Result<PathBuf> {
        fs::create_dir_all(&self.folder).map_err(|cause| Error::writing(&self.folder, cause))?;
        write_atomically(&path, &store::to_yaml(value)?).map(|()| path)
    }

    fn path(&self, key: &[&str]) -> PathBuf {
        self.folder.join(key.join("-").replace(|c: char| !c.is_ascii_alphanumeric(), "-") + ".yaml")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Format;
    use crate::units::{BytesPerSecond, Spelled};

    #[test]
    fn a_model_is_found_by_its_card_alone_and_not_once_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, model) = (CardCache::at(folder.path()), GpuModel::built_in("h200").unwrap());
        let path = cache.keep_model("GPU-1", &model).unwrap();
        assert_eq!((cache.model("GPU-1"), cache.model("GPU-2")), (Some(model), None));
        let text = fs::read_to_string(&path).unwrap();
        fs::write(&path, &text[..text.len() / 2]).unwrap();
        assert_eq!(cache.model("GPU-1"), None);
    }

    #[test]
    fn a_link_belongs_to_its_slot() {
        let folder = tempfile::tempdir().unwrap();
        let cache = CardCache::at(folder.path());
        let [to_device, to_host, both_ways] = [12e9, 13e9, 20e9].map(|rate| Spelled(BytesPerSecond(rate)));
        let link = HostLink { format: Format, to_device, to_host, both_ways };
        cache.keep_link("GPU-1", "0000:06:00.0", &link).unwrap();
        assert_eq!(cache.link("GPU-1", "0000:06:00.0"), Some(link));
        assert_eq!(cache.link("GPU-1", "0000:07:00.0"), None);
    }
}
