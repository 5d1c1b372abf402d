//! Reads tensor maps, and edits them on the card.

use super::builder::{Builder, Decoded, unknown_form};
use crate::interp::address::{space_of, window};
use crate::interp::fault::ThreadFault;
use crate::interp::lanes::{LANES, first, members};
use crate::interp::spaces::{AccessRequest, Spaces};
use crate::launch::TensorMap;
use crate::ptx::Space;

/// The map at a generic address, for a copy with `rank` coordinates.
pub fn read(spaces: &Spaces, address: u64, rank: usize) -> Result<TensorMap, ThreadFault> {
    let (space, mut map) = (space_of(address), TensorMap::default());
    spaces.read(space, 0, address.wrapping_sub(window(space)), bytemuck::bytes_of_mut(&mut map));
    if map.is_valid(rank) && map.box_bytes() <= spaces.shared.len() as u64 {
        return Ok(map);
    }
    Err(ThreadFault::new(1, format!("needs a tensor_map(...) of {rank} dimensions, whose box fits in shared memory")))
}

/// `tensormap.replace` and `tensormap.cp_fenceproxy`.
pub fn edit(b: &mut Builder) -> Decoded {
    if b.has("cp_fenceproxy") {
        return publish(b);
    }
    let last = b.instruction.inputs.len().saturating_sub(1);
    let axis = if last == 2 { b.immediate(1)? as usize } else { 0 };
    let field = b.instruction.suffixes().find_map(|name| TensorMap::field(name, axis));
    let Some(field) = field else { return unknown_form() };
    let space = b.instruction.space;
    let (address, value) = (b.address(0, space)?, b.input::<u64>(last)?);
    b.effect(move |registers, spaces, lanes| {
        let addresses = address.of_lanes(registers).map(|map| map.wrapping_add(field.start as u64));
        for access in
            spaces.locate(AccessRequest { space, write: true, bytes: field.len() as u32 }, &addresses, lanes)?
        {
            let access = spaces.accesses[access];
            for lane in members(access.lanes) {
                spaces.write(
                    access.space,
                    lane,
                    access.addresses[lane],
                    &value.words(registers)[lane].to_le_bytes()[..field.len()],
                );
            }
        }
        Ok(())
    });
    Ok(())
}

/// The warp copies a map from shared to global memory.
fn publish(b: &mut Builder) -> Decoded {
    let (to, from) = (b.address(0, Space::Global)?, b.address(1, Space::Shared)?);
    b.effect(move |registers, spaces, lanes| {
        let [to, from] = [to, from].map(|address| address.of_lanes(registers)[first(lanes)]);
        let words: [u64; LANES] = std::array::from_fn(|lane| to.wrapping_add(4 * lane as u64));
        spaces.locate(AccessRequest { space: Space::Global, write: true, bytes: 4 }, &words, u32::MAX)?;
        let mut map = [0; size_of::<TensorMap>()];
        spaces.read(Space::Shared, 0, from, &mut map);
        spaces.write(Space::Global, 0, to, &map);
        Ok(())
    });
    Ok(())
}
