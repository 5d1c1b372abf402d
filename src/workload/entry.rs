//! A built-in kernel, cut from the committed PTX.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::launch::Kernel;

/// One entry point in a module of its own, since the driver compiles all of a module, at half a second a kernel.
pub fn entry(ptx: &'static str, name: String) -> Kernel {
    const ENTRY: &str = ".visible .entry ";
    static KNOWN: Mutex<BTreeMap<(usize, String), Kernel>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock();
    let kernel = known.entry((ptx.as_ptr().addr(), name)).or_insert_with_key(|(_, name)| {
        let mut parts = ptx.split(ENTRY);
        let declarations = parts.next().unwrap_or_default();
        let body = parts.find(|part| part.starts_with(&format!("{name}("))).unwrap_or_default();
        Kernel::new(format!("{declarations}{ENTRY}{body}"), name)
    });
    kernel.clone()
}
