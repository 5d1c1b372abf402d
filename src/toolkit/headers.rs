//! Finds the user's own headers by reading `#include` lines. It takes every branch of an `#if`, so that the answer holds
//! for all cards.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{CudaSource, find_program, nvcc};
use crate::error::Result;
use crate::store::{folder_of, read_source};

impl CudaSource {
    /// The headers that it includes from its own folder and from `includes`, directly or not, each once.
    pub fn headers(&self) -> Result<Vec<PathBuf>> {
        let mut search = HeaderSearch { source: self, files: Vec::new(), seen: BTreeSet::new() };
        search.add(self.path.clone());
        let (mut next, mut has_macro) = (0, false);
        // The values that a macro may have, in case one of them names a header.
        let mut values = Vec::from_iter(self.defines.iter().map(|define| (self.path.clone(), define.clone())));
        while let Some(file) = search.files.get(next).cloned() {
            for directive in directives(&read_source(&file)?) {
                match operand_of_include(&directive) {
                    Some(operand) if operand.starts_with(['"', '<']) => search.follow(&file, operand),
                    Some(_) => has_macro = true,
                    None if directive.starts_with("define") => values.push((file.clone(), directive)),
                    None => {}
                }
            }
            next += 1;
            if has_macro {
                values.drain(..).for_each(|(file, value)| search.follow(&file, &value));
            }
        }
        // A macro can also piece a name together. If the source does not preprocess, compiling it will say why.
        if let Some(nvcc) = find_program("nvcc").filter(|_| has_macro) {
            nvcc::included_files(&nvcc, self).into_iter().flatten().for_each(|file| search.add(file));
        }
        Ok(search.files.into_iter().skip(1).collect())
    }
}

struct HeaderSearch<'a> {
    source: &'a CudaSource,
    /// The source comes first.
    files: Vec<PathBuf>,
    /// By their real paths.
    seen: BTreeSet<PathBuf>,
}

impl HeaderSearch<'_> {
    fn add(&mut self, file: PathBuf) {
        if self.seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
            self.files.push(file);
        }
    }

    /// Adds the header that the first `"name"` or `<name>` in `text` stands for within `file`, if it is the user's.
    fn follow(&mut self, file: &Path, text: &str) {
        let Some(start) = text.find(['"', '<']) else { return };
        let is_quoted = text[start..].starts_with('"');
        let Some((name, _)) = text[start + 1..].split_once(if is_quoted { '"' } else { '>' }) else { return };
        let CudaSource { path, includes, .. } = self.source;
        // NVRTC also looks beside the source.
        let listed = includes.iter().map(PathBuf::as_path).chain([folder_of(path)]);
        let mut places = is_quoted.then(|| folder_of(file)).into_iter().chain(listed).map(|folder| folder.join(name));
        if let Some(header) = places.find(|place| place.is_file() && place != file) {
            self.add(header);
        }
    }
}

/// Each without its `#`.
fn directives(text: &str) -> Vec<String> {
    let directive = |line: &str| {
        let (before, rest) = line.split_once('#')?;
        (before.trim().is_empty() || before.trim().ends_with("*/")).then(|| rest.trim().to_owned())
    };
    text.replace("\\\r\n", "").replace("\\\n", "").split(['\n', '\r']).filter_map(directive).collect()
}

/// Whether a header exists can decide the code too, so `__has_include` counts.
fn operand_of_include(directive: &str) -> Option<&str> {
    let included = ["include_next", "include", "import"].iter().find_map(|word| directive.strip_prefix(word));
    let tested = || directive.split_once("__has_include")?.1.trim_start().strip_prefix('(');
    included.or_else(tested).map(str::trim_start)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn headers_are_found_where_the_preprocessor_looks() {
        let root = tempfile::tempdir().unwrap();
        let source = "#include <cstdio>\n#include \"near.h\"\n// #include \"unused.h\"\n/* x */ # include <far.h>
            #if __CUDA_ARCH__ < 800\n#include \\\n\"../old.h\"\n#endif\n#include CHOSEN";
        for (name, text) in [
            ("src/k.cu", source),
            ("src/near.h", "#include \"../src/near.h\""),
            ("src/unused.h", ""),
            ("src/far.h", ""),
            ("src/chosen.h", ""),
            ("lib/near.h", ""),
            ("lib/far.h", "#include \"deep/inner.h\""),
            ("lib/deep/inner.h", ""),
            ("old.h", ""),
        ] {
            fs::create_dir_all(folder_of(&root.path().join(name))).unwrap();
            fs::write(root.path().join(name), text).unwrap();
        }
        let (path, includes) = (root.path().join("src/k.cu"), vec![root.path().join("lib")]);
        let found = CudaSource { path, includes, defines: vec!["CHOSEN=\"chosen.h\"".into()] }.headers().unwrap();
        let expected = ["src/near.h", "lib/far.h", "src/../old.h", "src/chosen.h", "lib/deep/inner.h"];
        assert_eq!(found, expected.map(|name| root.path().join(name)));
    }
}
