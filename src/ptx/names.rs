//! Finds kernels and variables by the names that their authors gave them.

use cpp_demangle::{DemangleOptions, Symbol};

use crate::error::{Error, Result};
use crate::suggest::did_you_mean;

/// A name without mangling, parameters or result type: `blas::axpy<float>`.
pub fn plain_name(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_params().no_return_type())
}

fn full_name(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_return_type())
}

fn demangle(symbol: &str, options: DemangleOptions) -> String {
    // Without the prefix, `f` would be read as the type `float`.
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    let Some(name) = parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok()) else {
        return symbol.to_owned();
    };
    // Numba appends a long hash to each name, as `[abi:...]`.
    let mut parts = name.split("[abi:");
    parts.next().into_iter().chain(parts.filter_map(|tagged| Some(tagged.split_once(']')?.1))).collect()
}

/// The one symbol that `wanted` names. Parameters, template arguments and namespaces may be left out, in that order.
pub fn choose<'a>(what: &str, symbols: &[&'a str], wanted: &str) -> Result<&'a str> {
    if let Some(exact) = symbols.iter().find(|symbol| **symbol == wanted) {
        return Ok(exact);
    }
    let squeeze = |name: &str| name.trim_start_matches("void ").replace(' ', "");
    let spellings = |symbol: &str| {
        let plain = plain_name(symbol);
        let stem = plain.split('<').next().unwrap_or_default();
        let namespace = stem.rfind("::").map_or(0, |at| at + 2);
        [&full_name(symbol), &plain, stem, &plain[namespace..], &stem[namespace..]].map(squeeze)
    };
    let (spelled, key): (Vec<_>, _) = (symbols.iter().map(|symbol| spellings(symbol)).collect(), squeeze(wanted));
    for precision in 0..5 {
        let found = symbols.iter().zip(&spelled).filter(|(_, spellings)| spellings[precision] == key);
        match found.map(|(symbol, _)| *symbol).collect::<Vec<_>>()[..] {
            [] => {}
            [only] => return Ok(only),
            ref several => return Err(Error::input(format!("`{wanted}` could be any of:{}", listing(several)))),
        }
    }
    Err(Error::input(match symbols {
        [] => format!("there is no {what} `{wanted}`, nor any other"),
        _ => {
            let near = did_you_mean(wanted, spelled.iter().map(|spellings| &spellings[4]));
            format!("there is no {what} `{wanted}`{near}; the {what}s are:{}", listing(symbols))
        }
    }))
}

/// A list of names to follow a colon in a message. Long names get a line each.
pub fn listing(symbols: &[&str]) -> String {
    let names: Vec<_> = symbols.iter().map(|symbol| full_name(symbol)).collect();
    if names.iter().any(|name| name.contains('(')) {
        format!("\n  {}", names.join("\n  "))
    } else {
        format!(" {}", names.join(", "))
    }
}
