//! Imports run one way: in the order in which `lib.rs` lists the modules, and in no circle within one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use logos::Logos;

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(Some(path.with_extension("rs")).filter(|source| source.exists())),
    }
}

#[test]
fn no_module_imports_from_a_later_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let listing = fs::read_to_string(root.join("lib.rs")).unwrap();
    let modules: Vec<&str> = listing.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    let mut imports = 0;
    for (place, module) in modules.iter().enumerate() {
        for file in sources(&root.join(module)) {
            for path in fs::read_to_string(&file).unwrap().split("crate::").skip(1) {
                let name = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                assert!(!modules[place + 1..].contains(&name), "{} imports {name}", file.display());
                imports += 1;
            }
        }
    }
    assert!(imports > modules.len());
}

/// The command is `main`'s alone, whether that is the binary's or the one that the Python package installs.
#[test]
fn only_main_calls_the_command() {
    let files = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let calls =
        |file: &&PathBuf| ["cli::", "command_line"].iter().any(|name| fs::read_to_string(file).unwrap().contains(name));
    let callers = files.iter().filter(calls).filter(|file| !file.parent().unwrap().ends_with("cli"));
    assert_eq!(
        BTreeSet::from_iter(callers.map(|file| file.file_name().unwrap().to_str().unwrap())),
        ["lib.rs", "main.rs"].into()
    );
}

/// Rust without its comments and literals, in which a path means nothing.
#[derive(Logos)]
#[logos(skip r"\s+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
#[logos(skip r#""([^"\\]|\\[\s\S])*"|r"[^"]*"|'([^'\\]|\\.)'"#)]
#[logos(skip r##"r#"([^"]|"+[^"#])*"+#"##)]
enum Token {
    #[regex(r"[a-zA-Z0-9_]+|::|[^a-zA-Z0-9_\s]")]
    Any,
}

/// A path, a name at a time. That of a module starts with `crate`.
type Names = Vec<String>;

#[derive(Default)]
struct Module {
    /// Each path in its code, as written.
    paths: Vec<Names>,
    /// What each `use` brings in, under which name. That of a glob is `*`.
    imports: Vec<(String, Names)>,
    defined: BTreeSet<String>,
}

/// The modules of a crate, less their test code.
#[derive(Default)]
struct Crate(BTreeMap<Names, Module>);

impl Crate {
    fn read(folder: &Path) -> Self {
        let mut whole = Self::default();
        whole.add_file(&folder.join("lib.rs"), folder, vec!["crate".into()]);
        whole
    }

    fn add_file(&mut self, file: &Path, folder: &Path, name: Names) {
        let text = fs::read_to_string(file).unwrap();
        let tokens: Vec<&str> = Token::lexer(&text).spanned().map(|(_, span)| &text[span]).collect();
        self.add(&tokens, folder, name);
    }

    fn add(&mut self, mut tokens: &[&str], folder: &Path, name: Names) {
        let mut module = Module::default();
        let child = |child: &str| [&name[..], &[child.into()]].concat();
        while let [_, rest @ ..] = tokens {
            tokens = match *tokens {
                ["#", "[", "cfg", "(", "test", ")", "]", ..] => &tokens[item_length(tokens)..],
                ["mod", inner, ";", ..] => {
                    let folder = folder.join(inner);
                    let file = if folder.is_dir() { folder.join("mod.rs") } else { folder.with_extension("rs") };
                    self.add_file(&file, &folder, child(inner));
                    rest
                }
                ["mod", inner, "{", ..] => {
                    self.add(&tokens[3..item_length(tokens) - 1], folder, child(inner));
                    &tokens[item_length(tokens)..]
                }
                ["struct" | "enum" | "trait" | "type" | "fn" | "const" | "static", item, ..] => {
                    module.defined.insert(item.into());
                    rest
                }
                ["use", ..] => read_paths(rest, Vec::new(), &mut |alias, path| {
                    module.paths.push(path.clone());
                    module.imports.push((alias, path));
                }),
                [_, "::", ..] => read_paths(tokens, Vec::new(), &mut |_, path| module.paths.push(path)),
                _ => rest,
            };
        }
        self.0.insert(name, module);
    }

    /// The module that defines what `path` names in `within`. What is not ours counts as the importer's own.
    fn home(&self, within: &[String], path: &[String]) -> Names {
        let Some((first, rest)) = path.split_first() else { return within.to_vec() };
        let (child, imports) = ([within, &path[..1]].concat(), &self.0[within].imports);
        let imported = imports.iter().find(|(alias, path)| alias == first && path[0] != *first);
        match (first.as_str(), imported) {
            ("crate", _) => self.home(&within[..1], rest),
            ("super", _) => self.home(&within[..within.len() - 1], rest),
            ("self" | "*", _) => self.home(within, rest),
            _ if self.0.contains_key(&child) => self.home(&child, rest),
            (_, Some((_, path))) => self.home(within, &[path, rest].concat()),
            _ => {
                let globs = imports.iter().filter(|(alias, _)| alias == "*").map(|(_, path)| &path[0]);
                let mut children = globs.map(|glob| [within, std::slice::from_ref(glob)].concat());
                let defines = |child: &Names| self.0.get(child).is_some_and(|module| module.defined.contains(first));
                children.find(defines).unwrap_or(within.to_vec())
            }
        }
    }

    /// Each pair of siblings of which the first, or something within it, names something within the second.
    fn uses(&self) -> BTreeSet<(String, String)> {
        let paths = self.0.iter().flat_map(|(name, module)| module.paths.iter().map(move |path| (name, path)));
        let siblings = |(user, path): (&Names, &Names)| {
            let home = self.home(user, path);
            let fork = user.iter().zip(&home).position(|(ours, theirs)| ours != theirs)?;
            Some((user[1..=fork].join("/"), home[1..=fork].join("/")))
        };
        paths.filter_map(siblings).collect()
    }

    /// The imports that lie on a cycle.
    fn circular_imports(&self) -> Vec<String> {
        let uses = self.uses();
        let leads_back = |(user, used): &&(String, String)| {
            let (mut reached, mut pending) = (BTreeSet::new(), vec![used]);
            while let Some(next) = pending.pop() {
                pending.extend(uses.iter().filter(|(from, to)| from == next && reached.insert(to)).map(|(_, to)| to));
            }
            reached.contains(user)
        };
        uses.iter().filter(leads_back).map(|(user, used)| format!("{user} imports {used}")).collect()
    }
}

/// The tokens up to the end of the first item.
fn item_length(tokens: &[&str]) -> usize {
    let mut depth = 0;
    let ends = |token: &&str| {
        depth += i32::from(matches!(*token, "{" | "[" | "(")) - i32::from(matches!(*token, "}" | "]" | ")"));
        depth == 0 && matches!(*token, ";" | "}")
    };
    tokens.iter().position(ends).unwrap() + 1
}

/// Tells `found` each path of `a::{b, c::d as e}` with the name that it goes by. Returns the tokens that follow.
fn read_paths<'t, 's>(tokens: &'t [&'s str], mut path: Names, found: &mut impl FnMut(String, Names)) -> &'t [&'s str] {
    if tokens[0] == "{" {
        let mut rest = tokens;
        while rest[0] != "}" {
            rest = if rest[1] == "}" { &rest[1..] } else { read_paths(&rest[1..], path.clone(), found) };
        }
        return &rest[1..];
    }
    if tokens[0] != "self" || path.is_empty() {
        path.push(tokens[0].into());
    }
    let (alias, rest) = match tokens {
        [_, "::", rest @ ..] => return read_paths(rest, path, found),
        [_, "as", alias, rest @ ..] => (alias.to_string(), rest),
        _ => (path[path.len() - 1].clone(), &tokens[1..]),
    };
    found(alias, path);
    rest
}

#[test]
fn no_siblings_import_each_other() {
    let circular = Crate::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).circular_imports();
    assert!(circular.is_empty(), "these imports run in a circle:\n{}", circular.join("\n"));
}

#[test]
fn a_cycle_is_found_however_it_is_spelled() {
    let is_circular = |code: &str| {
        let folder = tempfile::tempdir().unwrap();
        let text = format!(
            "mod top {{
                pub use first::{{Plain, Other as Renamed}}; pub use second::*; use third::Private; struct Own;
                mod first {{ use super::second::Globbed; }}
                mod second {{ pub struct Globbed; use super::third::Private; }}
                mod third {{ use super::last::Last; }}
                mod last {{ {code} }}
            }}"
        );
        fs::write(folder.path().join("lib.rs"), text).unwrap();
        !Crate::read(folder.path()).circular_imports().is_empty()
    };
    for code in [
        "use super::third::Private;",
        "use super::{Own, first::{self, Plain},};",
        "use crate::top::second;",
        "fn f() { let quote = '\"'; crate::top::first::g::<u8>(\"\") }",
        "use super::Plain;",
        "use super::Renamed;",
        "use super::Globbed;",
        "fn f(_: super::Private) {}",
        "mod inner { use super::super::Plain; }",
        "#[cfg(test)] fn f(_: [u8; 2]) {} use super::Plain;",
    ] {
        assert!(is_circular(code), "{code}");
    }
    for code in [
        "use super::Own;",
        "#[cfg(test)] mod tests { use crate::top::Plain; }",
        "/// See [`super::first`].\n const TEXT: &str = \"super::Plain\";",
    ] {
        assert!(!is_circular(code), "{code}");
    }
}
