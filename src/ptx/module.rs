//! Looks up kernels and variables in a parsed module, and builds a kernel's program.

use super::link::{Linker, size};
use super::names::{choose, listing};
use super::resolve::Resolver;
use super::{Module, Program, Space};
use crate::error::{Error, Result};

impl Module<'_> {
    /// The symbol of the kernel called `name`, mangled or not, or of the only kernel.
    pub fn kernel(&self, name: Option<&str>) -> Result<&str> {
        let kernels = self.routines.iter().filter(|routine| routine.is_kernel && routine.body.is_some());
        match (name, &kernels.map(|routine| routine.name).collect::<Vec<_>>()[..]) {
            (_, []) => Err(Error::input("there is no kernel (no `.entry`) in it")),
            (Some(name), kernels) => choose("kernel", kernels, name),
            (None, [only]) => Ok(only),
            (None, several) => Err(Error::input(format!("choose a kernel with --kernel:{}", listing(several)))),
        }
    }

    /// The symbol and size of the global or constant variable called `name`, mangled or not.
    pub fn variable(&self, name: &str) -> Result<(&str, u64)> {
        let fillable = self.variables.iter().filter(|v| matches!(v.space, Some(Space::Global | Space::Const)));
        let symbol = choose("variable", &fillable.clone().map(|v| v.name).collect::<Vec<_>>(), name)?;
        let sizes = fillable.filter(|variable| variable.name == symbol).map(size).collect::<Result<Vec<_>>>()?;
        Ok((symbol, sizes.into_iter().max().unwrap_or(0)))
    }

    pub fn program(&self, kernel: Option<&str>) -> Result<Program> {
        let mut linker = Linker::new(self);
        linker.symbol(self.kernel(kernel)?)?;
        // Each function and initialiser may name further ones.
        let mut resolved = 0;
        while let Some(routine) = linker.routine(resolved)? {
            Resolver::run(&mut linker, routine, resolved)?;
            resolved += 1;
        }
        Ok(linker.finish())
    }
}
