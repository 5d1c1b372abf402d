//! Asynchronous copies. Each completes at once, which is one of the orders that PTX allows.

use super::builder::{Builder, Decoded, Value, unknown_form};
use super::{mbarrier, tensor_map};
use crate::interp::fault::ThreadFault;
use crate::interp::lanes::{LANES, Lanes, Mask, each_lane, mask_where, members};
use crate::interp::spaces::{AccessRequest, Spaces};
use crate::ptx::{Operand, Space, Type};

/// What one lane moves at a time.
const CHUNK: u32 = 16;

pub fn copy(b: &mut Builder) -> Decoded {
    if b.which(&["commit_group", "wait_group", "wait_all", "prefetch"]).is_some() {
        Ok(())
    } else if b.has("reduce") {
        unknown_form()
    } else if b.has("tensor") {
        tensor(b)
    } else if b.has("bulk") {
        bulk(b)
    } else if b.has("mbarrier") {
        mbarrier::arrive_after_copies(b)
    } else {
        by_lane(b)
    }
}

fn by_lane(b: &mut Builder) -> Decoded {
    let (to, from) = (b.address(0, Space::Shared)?, b.address(1, Space::Global)?);
    let bytes @ (4 | 8 | 16) = b.immediate(2)? as u32 else { return unknown_form() };
    // The fourth operand says how much is read, or that nothing is; the rest is zeroed.
    let operands = b.instruction.inputs.len() - usize::from(b.has("L2::cache_hint"));
    let taken = match b.instruction.inputs[..operands].get(3) {
        None => b.constant(bytes),
        Some(Operand::Register(register)) if b.program.registers[register.index()].ty == Type::Pred => {
            let ignored = b.input::<bool>(3)?;
            b.map(ignored, move |ignored| if ignored { 0 } else { bytes })
        }
        Some(_) => b.input::<u32>(3)?,
    };
    b.effect(move |registers, spaces, lanes| {
        let ends = [(Space::Shared, to.of_lanes(registers)), (Space::Global, from.of_lanes(registers))];
        transfer(spaces, &ends, bytes, taken.words(registers), lanes)
    });
    Ok(())
}

/// Copies `taken` bytes for each lane and in shared memory pads them to `bytes`. The destination comes first in `ends`.
fn transfer(
    spaces: &mut Spaces,
    ends: &[(Space, Lanes<u64>); 2],
    bytes: u32,
    taken: &Lanes<u32>,
    lanes: Mask,
) -> Result<(), ThreadFault> {
    let [(to_space, to), (from_space, from)] = ends;
    let (whole, any) = (mask_where(|lane| taken[lane] >= bytes), mask_where(|lane| taken[lane] > 0));
    spaces.locate(AccessRequest { space: *from_space, write: false, bytes }, from, lanes & whole)?;
    // A part of a chunk may end where its buffer does.
    spaces.locate(AccessRequest { space: *from_space, write: false, bytes: 1 }, from, lanes & any & !whole)?;
    if spaces.locate(AccessRequest { space: *to_space, write: true, bytes }, to, lanes)?.is_empty() {
        return Ok(());
    }
    for lane in members(lanes) {
        let mut chunk = [0; CHUNK as usize];
        if taken[lane] > 0 {
            spaces.read(*from_space, lane, from[lane], &mut chunk[..taken[lane].min(bytes) as usize]);
        }
        let written = if *to_space == Space::Global { taken[lane].min(bytes) } else { bytes };
        spaces.write(*to_space, lane, to[lane], &chunk[..written as usize]);
    }
    Ok(())
}

/// A run of bytes for each lane that asks, observed as whole warps of chunks.
fn bulk(b: &mut Builder) -> Decoded {
    let named: Vec<Space> = b.instruction.suffixes().filter_map(|word| word.parse().ok()).collect();
    let [to_space, from_space] = named[..] else { return unknown_form() };
    let (to, from, bytes) = (b.address(0, to_space)?, b.address(1, from_space)?, b.input::<u32>(2)?);
    let barrier = if b.has("bulk_group") { None } else { Some(b.address(3, Space::Shared)?) };
    let senders = senders(b, 4)?;
    b.effect(move |registers, spaces, lanes| {
        let (to, from, bytes) = (to.of_lanes(registers), from.of_lanes(registers), bytes.words(registers));
        for lane in members(lanes) {
            if bytes[lane] as usize > spaces.shared.len() {
                return Err(ThreadFault::new(
                    1 << lane,
                    format!("copies {} bytes, more than its shared memory holds", bytes[lane]),
                ));
            }
            for start in (0..bytes[lane]).step_by(LANES * CHUNK as usize) {
                let offset = |chunk: usize| start + chunk as u32 * CHUNK;
                let spread = |base: u64| each_lane(|chunk| base.wrapping_add(offset(chunk).into()));
                let ends = [(to_space, spread(to[lane])), (from_space, spread(from[lane]))];
                transfer(spaces, &ends, CHUNK, &[CHUNK; LANES], mask_where(|chunk| offset(chunk) < bytes[lane]))
                    .map_err(|fault| ThreadFault { lane, ..fault })?;
            }
        }
        let arriving = each_lane(|lane| bytes[lane].wrapping_mul(senders.words(registers)[lane]));
        barrier
            .map_or(Ok(()), |barrier| mbarrier::complete_copy(spaces, &barrier.of_lanes(registers), &arriving, lanes))
    });
    Ok(())
}

/// How many blocks' copies reach this one. A multicast, whose mask is operand `index`, is taken to be mutual.
fn senders(b: &mut Builder, index: usize) -> Decoded<Value<u32>> {
    if !b.has("multicast::cluster") {
        return Ok(b.constant(1));
    }
    let mask = b.input::<u32>(index)?;
    Ok(b.map(mask, |mask| (mask as u16).count_ones()))
}

/// A box of a tensor, to or from shared memory. Parts outside the tensor are read as zeros, and are not written.
fn tensor(b: &mut Builder) -> Decoded {
    let is_store = b.instruction.space == Space::Global;
    let (map, corner) = b.handle_and_coordinates::<i32>(usize::from(!is_store), Type::S32)?;
    let tile = b.address(usize::from(is_store), Space::Shared)?;
    let barrier = if is_store { None } else { Some(b.address(2, Space::Shared)?) };
    let senders = senders(b, 3)?;
    b.effect(move |registers, spaces, lanes| {
        let mut arriving = [0; LANES];
        for lane in members(lanes) {
            let blame = |fault: ThreadFault| ThreadFault { lane, ..fault };
            let map = tensor_map::read(spaces, map.words(registers)[lane], corner.len()).map_err(blame)?;
            let corner: Vec<i64> = corner.iter().map(|at| (at.words(registers)[lane] as i32).into()).collect();
            let (bytes, tile) = (map.box_bytes() as u32, tile.of_lanes(registers)[lane]);
            for start in (0..bytes).step_by(LANES * CHUNK as usize) {
                let offset = |chunk: usize| u64::from(start + chunk as u32 * CHUNK);
                let chunks: Lanes<(u64, u32)> = each_lane(|chunk| map.chunk(&corner, offset(chunk)));
                let shared = (Space::Shared, each_lane(|chunk| map.swizzled(tile.wrapping_add(offset(chunk)))));
                let (global, taken) = ((Space::Global, chunks.map(|chunk| chunk.0)), chunks.map(|chunk| chunk.1));
                let inside = mask_where(|chunk| offset(chunk) < bytes.into() && (!is_store || taken[chunk] > 0));
                let ends = if is_store { [global, shared] } else { [shared, global] };
                transfer(spaces, &ends, CHUNK, &taken, inside).map_err(blame)?;
            }
            arriving[lane] = bytes * senders.words(registers)[lane];
        }
        barrier
            .map_or(Ok(()), |barrier| mbarrier::complete_copy(spaces, &barrier.of_lanes(registers), &arriving, lanes))
    });
    Ok(())
}
