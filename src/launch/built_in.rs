//! The PTX in `kernels/ptx`, which `build.rs` embeds compressed. A file is expanded when it is first used.

use std::sync::{Arc, OnceLock};

use flate2::bufread::DeflateDecoder;

/// Each file's path within `kernels/ptx`, without the extension, and its compressed text.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/built_in_ptx.rs"));

static TEXTS: [OnceLock<Arc<str>>; FILES.len()] = [const { OnceLock::new() }; FILES.len()];

/// Whether `built_in_ptx` gave this very text.
pub fn is_built_in(ptx: &Arc<str>) -> bool {
    TEXTS.iter().filter_map(OnceLock::get).any(|text| Arc::ptr_eq(text, ptx))
}

/// The text of `kernels/ptx/{folder}/{name}.ptx`. No name comes from a user, so an unknown one is a bug and panics.
pub fn built_in_ptx(folder: &str, name: &str) -> Arc<str> {
    let wanted = [folder, name].join("/");
    let index = FILES.iter().position(|(path, _)| *path == wanted);
    let index = index.unwrap_or_else(|| panic!("kernels/ptx/{folder}/{name}.ptx is not built in"));
    let expand = || std::io::read_to_string(DeflateDecoder::new(FILES[index].1)).expect("build.rs compressed text");
    TEXTS[index].get_or_init(|| expand().into()).clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_expands_to_the_committed_text() {
        for (path, _) in FILES {
            let (folder, name) = path.rsplit_once('/').unwrap();
            assert!(*built_in_ptx(folder, name) == std::fs::read_to_string(format!("kernels/ptx/{path}.ptx")).unwrap());
        }
    }

    #[test]
    #[should_panic(expected = "kernels/ptx/sort/scatter/scatter_f16_0.ptx is not built in")]
    fn an_unknown_kernel_is_named() {
        built_in_ptx("sort/scatter", "scatter_f16_0");
    }
}
