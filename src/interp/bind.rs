//! Puts a launch's arguments and a module's variables in place.

use super::Executable;
use super::address::window;
use super::calls::LARGEST_STACK;
use super::presets::literal;
use super::spaces::Spaces;
use crate::error::{Error, Result};
use crate::launch::{Arg, Buffer, Launch};
use crate::ptx::{Operand, Program, Space, Variable, plain_name};
use crate::units::{Bytes, KIB};

/// Refuses a launch that no card could run. The limits of a particular card are checked against its model.
pub fn check(program: &Program, launch: &Launch) -> Result<()> {
    launch.check_against(program)?;
    let needs = [
        ("shared memory a block", u64::from(program.shared_bytes) + u64::from(launch.shared_bytes), 256 * KIB),
        ("local memory a thread", program.functions.iter().map(|f| f.frame_bytes).max().unwrap_or(0), LARGEST_STACK),
        ("constant memory", program.bytes_in(Space::Const), 64 * KIB),
        ("parameters", program.bytes_in(Space::Param), 32 * KIB),
    ];
    match needs.into_iter().find(|(_, needed, limit)| needed > limit) {
        Some((what, needed, limit)) => Err(Error::over_a_limit(format!(
            "the kernel needs {} of {what}; no card has over {}",
            Bytes(needed),
            Bytes(limit)
        ))),
        None => Ok(()),
    }
}

pub fn parameters(program: &Program, launch: &Launch, addresses: &[u64]) -> Vec<u8> {
    let mut bank = vec![0; program.bytes_in(Space::Param) as usize];
    for (param, arg) in program.params().zip(&launch.args) {
        bank[param.offset as usize..][..param.bytes as usize].copy_from_slice(&arg.bytes(addresses));
    }
    bank
}

/// Gives each variable its place and, if it is new to this memory, its initial value. Returns the places.
pub fn variables(executable: &Executable, spaces: &mut Spaces) -> Result<Vec<u64>> {
    let program = &executable.program;
    spaces.constant = vec![0; program.bytes_in(Space::Const) as usize];
    let (mut places, mut fresh) = (Vec::new(), Vec::new());
    for variable in &program.variables {
        let key = (executable.module, variable.name.clone());
        let known = spaces.global.variables.get(&key).copied().filter(|_| variable.space == Space::Global);
        let place = match known {
            None if variable.space == Space::Global => {
                let name = format!("the variable `{}`", plain_name(&variable.name));
                let address = spaces.global.generate(&Buffer::repeating(&name, variable.bytes, [0]), 0)?;
                *spaces.global.variables.entry(key).or_insert(address)
            }
            _ => known.unwrap_or(variable.offset),
        };
        places.push(place);
        fresh.push(known.is_none());
    }
    for ((variable, place), fresh) in program.variables.iter().zip(&places).zip(fresh) {
        // Each kernel numbers the functions afresh, so tables of them are written again.
        for initial in variable.initial.iter().filter(|initial| fresh || matches!(initial.value, Operand::Function(_)))
        {
            let bits = match initial.value {
                Operand::Variable { index, offset } => {
                    let origin = if initial.generic { window(program.variables[index].space) } else { 0 };
                    (origin + places[index]).wrapping_add_signed(offset)
                }
                ref value => literal(value, variable.ty).unwrap_or_default(),
            };
            let bytes = u128::from(bits >> initial.shift).to_le_bytes();
            write(variable, place + initial.offset, &bytes[..variable.ty.bytes() as usize], spaces)?;
        }
    }
    Ok(places)
}

pub fn fill(variable: &Variable, place: u64, value: &Arg, addresses: &[u64], spaces: &mut Spaces) -> Result<()> {
    let Arg::Buffer(index) = value else {
        let bytes = value.bytes(addresses);
        return write(variable, place, &bytes[..bytes.len().min(variable.bytes as usize)], spaces);
    };
    let source = addresses[*index];
    if variable.space == Space::Global
        && spaces.global.allocation(source).is_some_and(|a| a.bounds.end == variable.bytes)
    {
        spaces.global.copy_allocation(source, place);
        return Ok(());
    }
    let available = spaces.global.allocation(source).map_or(0, |allocation| allocation.bounds.end);
    let mut bytes = vec![0; available.min(variable.bytes) as usize];
    spaces.global.read(source, &mut bytes)?;
    write(variable, place, &bytes, spaces)
}

fn write(variable: &Variable, address: u64, bytes: &[u8], spaces: &mut Spaces) -> Result<()> {
    match variable.space {
        Space::Global => spaces.global.write(address, bytes)?,
        Space::Const => spaces.constant[address as usize..][..bytes.len()].copy_from_slice(bytes),
        space => {
            return Err(Error::input(format!("`{}` is in {space} memory, which has no initial value", variable.name)));
        }
    }
    Ok(())
}
