//! Text files, and among them the YAML files that users keep. Each of those carries a format version.

use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::units::{Bytes, MIB};

const LARGEST_YAML: Bytes = Bytes(32 * MIB);
const LARGEST_TEXT: Bytes = Bytes(512 * MIB);

/// The `format` field of every stored file and of all JSON output.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "Version")]
pub struct Format;

#[derive(Deserialize)]
#[serde(untagged, expecting = "`format` must be a whole number, such as 1")]
enum Version {
    Number(u32),
    Quoted(String),
}

impl From<Format> for u32 {
    fn from(_: Format) -> u32 {
        1
    }
}

impl TryFrom<Version> for Format {
    type Error = Error;
    fn try_from(version: Version) -> Result<Self> {
        let number = match version {
            Version::Number(number) => number.to_string(),
            Version::Quoted(text) => text,
        };
        match number.as_str() {
            "1" => Ok(Self),
            _ => Err(Error::input(format!("this is format {number}, and this version of warpplan reads format 1"))),
        }
    }
}

pub fn read_yaml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_yaml(&read_text_up_to(path, LARGEST_YAML)?).map_err(|error| error.at(path.display()))
}

pub fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: Version,
    }
    if text.trim().is_empty() {
        return Err(Error::input("the file is empty"));
    }
    // A newer file may differ in any field, so its version is the error to report.
    if let Ok(Versioned { format }) = serde_saphyr::from_str_with_options(text, options()) {
        Format::try_from(format)?;
    }
    serde_saphyr::from_str_with_options(text, options())
        .map_err(|cause| no_break_spaces(text).unwrap_or(Error::input(cause)))
}

/// They look like spaces and are none, so the parser's own message would be a riddle.
fn no_break_spaces(text: &str) -> Option<Error> {
    let is_spoilt = |line: &str| line.trim_start_matches([' ', '-']).starts_with('\u{a0}') || line.contains(":\u{a0}");
    let line = text.lines().position(is_spoilt)? + 1;
    Some(Error::input(format!("line {line} has no-break spaces, as text from a web page does; type plain ones")))
}

/// A long fleet file repeats a few anchors many times, which the default ratio takes for an attack.
fn options() -> serde_saphyr::Options {
    let budget = serde_saphyr::budget! { max_nodes: 1_000_000, max_depth: 64, enforce_alias_anchor_ratio: false };
    serde_saphyr::options! { budget: budget, with_snippet: false }
}

pub fn to_yaml(value: &impl Serialize) -> Result<String> {
    serde_saphyr::to_string(value).map_err(Error::failure)
}

/// Of text with no byte-order mark, by any name that the web knows it by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Encoding(&'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = Error;
    fn from_str(name: &str) -> Result<Self> {
        // Python writes `latin-1` and `utf-16-le`.
        let names = [
            name.to_owned(),
            name.replace('_', "-"),
            name.rsplitn(2, ['-', '_']).fold(String::new(), |tail, head| head.to_owned() + &tail),
        ];
        let found = names.iter().find_map(|name| encoding_rs::Encoding::for_label_no_replacement(name.as_bytes()));
        found.map(Self).ok_or_else(|| Error::input("write the name of an encoding, such as windows-1252 or utf-16le"))
    }
}

impl TryFrom<String> for Encoding {
    type Error = Error;
    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl From<Encoding> for String {
    fn from(Encoding(encoding): Encoding) -> Self {
        encoding.name().to_lowercase()
    }
}

/// The one place where bytes become UTF-8: by their byte-order mark, or else from `encoding`. With neither they are
/// taken to be UTF-8, and pass unchanged even where they are not.
pub fn decoded<R: Read>(bytes: R, encoding: Option<Encoding>) -> impl Read + use<R> {
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.encoding(encoding.map(|Encoding(encoding)| encoding)).utf8_passthru(encoding.is_none());
    builder.bom_override(true).strip_bom(true).build(bytes)
}

pub fn read_text(path: &Path) -> Result<String> {
    read_text_up_to(path, LARGEST_TEXT)
}

fn read_text_up_to(path: &Path, limit: Bytes) -> Result<String> {
    let text = String::from_utf8(read_up_to(path, limit)?).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| {
        Error::input(format!("{} is not text in UTF-8, or in UTF-16 with a byte-order mark", path.display()))
    })
}

/// As `read_text`, for source code, in whose comments other encodings do no harm.
pub fn read_source(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&read_up_to(path, LARGEST_TEXT)?).into_owned())
}

/// Data given in the wrong place is refused without being read.
fn read_up_to(path: &Path, limit: Bytes) -> Result<Vec<u8>> {
    let (unreadable, mut bytes) = (|cause| Error::reading(path, cause), Vec::new());
    let file = fs::File::open(path).map_err(unreadable)?;
    let fits = file.metadata().map_err(unreadable)?.len() <= limit.0
        && decoded(file, None).take(limit.0 + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 <= limit.0;
    if fits { Ok(bytes) } else { Err(Error::input(format!("{} is larger than the limit of {limit}", path.display()))) }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Absolute and with every link followed. Unlike `fs::canonicalize`, it needs neither the path nor a target to exist.
pub fn resolved(path: &Path) -> PathBuf {
    fn follow(mut whole: PathBuf, path: &Path, links_left: &mut u32) -> PathBuf {
        for component in path.components() {
            match (component, fs::read_link(whole.join(component))) {
                (Component::CurDir, _) => {}
                (Component::ParentDir, _) => _ = whole.pop(),
                (_, Ok(target)) if *links_left > 0 => {
                    *links_left -= 1;
                    whole = follow(whole, &target, links_left);
                }
                _ => whole.push(component),
            }
        }
        whole
    }
    // Linux gives up after as many links. Opening the file then names the loop.
    follow(PathBuf::new(), &absolute(path), &mut 40)
}

/// For a path that is stored, and so may be read from another folder.
pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// `WARPPLAN_CACHE`, or `warpplan` in the user's cache folder.
pub fn cache_folder() -> PathBuf {
    let usual = || dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("warpplan");
    std::env::var_os("WARPPLAN_CACHE").filter(|path| !path.is_empty()).map_or_else(usual, PathBuf::from)
}
