//! Fetches from texture objects of one channel, in one or two dimensions. Coordinates are clamped to the edges.

use super::builder::{Builder, Decoded, unknown_form};
use crate::interp::address::{FIRST_BUFFER, start_of};
use crate::interp::fault::ThreadFault;
use crate::interp::lanes::{LANES, Lanes, each_lane, first, members};
use crate::interp::spaces::AccessRequest;
use crate::launch::{Texture, little_endian};
use crate::ptx::{Space, Type};

pub fn fetch(b: &mut Builder) -> Decoded {
    let (&[result_type, coordinate_type], Some(shape)) = (&b.instruction.types[..], b.which(&["1d", "2d"])) else {
        return unknown_form();
    };
    if result_type.bits() != 32 {
        return unknown_form();
    }
    let (handle, mut coordinates) = b.handle_and_coordinates::<u32>(0, coordinate_type)?;
    coordinates.truncate(if shape == "1d" { 1 } else { 2 });
    let texel = b.temporary::<u32>();
    b.effect(move |registers, spaces, lanes| {
        let handle = handle.words(registers)[first(lanes)];
        let start = Texture::buffer_of(handle).map_or(0, |buffer| start_of(FIRST_BUFFER + buffer as u64));
        let texture =
            spaces.global.allocation(start).and_then(|allocation| Texture::unpack(handle, allocation.bounds.end));
        let texture =
            texture.ok_or_else(|| ThreadFault::new(lanes, "fetches from something that is no texture(...)"))?;
        let is_filtered = texture.is_linear && coordinate_type == Type::F32;
        let position = |axis: usize, side: u64| -> Lanes<f64> {
            let Some(words) = coordinates.get(axis).map(|each| each.words(registers)) else { return [0.0; LANES] };
            let (scale, shift) =
                (if texture.is_normalised { side as f64 } else { 1.0 }, if is_filtered { 0.5 } else { 0.0 });
            words.map(|word| match coordinate_type {
                Type::F32 => f64::from(f32::from_bits(word)) * scale - shift,
                _ => (word as i32).into(),
            })
        };
        let (xs, ys) = (position(0, texture.width), position(1, texture.height));
        let (size, mut sums) = (texture.element.bytes(), [0.0; LANES]);
        for corner in 0..if is_filtered { 1 << coordinates.len() } else { 1 } {
            let clamped = |at: f64, step: u64, side: u64| ((at.floor() + step as f64) as u64).min(side - 1);
            let index = |lane: usize| {
                clamped(ys[lane], corner / 2, texture.height) * texture.width
                    + clamped(xs[lane], corner % 2, texture.width)
            };
            let addresses = each_lane(|lane| start + index(lane) * size as u64);
            if spaces
                .locate(AccessRequest { space: Space::Global, write: false, bytes: size as u32 }, &addresses, lanes)?
                .is_empty()
            {
                continue;
            }
            let weight =
                |at: f64, step: u64| if is_filtered { (1.0 - step as f64 - (at - at.floor())).abs() } else { 1.0 };
            for lane in members(lanes) {
                let mut bits = [0; 4];
                spaces.read(Space::Global, lane, addresses[lane], &mut bits[..size]);
                sums[lane] += texture.element.decode(little_endian(&bits))
                    * weight(xs[lane], corner % 2)
                    * weight(ys[lane], corner / 2);
            }
        }
        // Machine code does not name the type, which is then the texture's own.
        let is_float = result_type == Type::F32 || (result_type == Type::B32 && texture.element.is_float());
        let words = sums.map(|sum| if is_float { (sum as f32).to_bits() } else { sum as i64 as u32 });
        registers.write(texel.0, &words, lanes);
        Ok(())
    });
    let zero = b.constant(0u32);
    let mut channels = b.destination(0)?.elements().iter().enumerate();
    channels.try_for_each(|(channel, result)| b.write(result, if channel == 0 { texel } else { zero }))
}
