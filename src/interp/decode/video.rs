//! The video instructions: on a word, two halves or four bytes, with a second operation on the result.

use super::builder::{Builder, Decoded, unknown_form};
use super::convert::range;
use super::operands::extend;
use crate::ptx::Type;

pub fn video(b: &mut Builder) -> Decoded {
    let name = b.instruction.mnemonic.split('.').next().unwrap_or_default();
    let (stem, parts) = [("2", 2), ("4", 4)]
        .into_iter()
        .find_map(|(digit, parts)| Some((name.strip_suffix(digit)?, parts)))
        .unwrap_or((name, 1));
    let narrow = |ty: Type| match (parts, ty.is_signed()) {
        (1, signed) => [Type::U32, Type::S32][usize::from(signed)],
        (2, signed) => [Type::U16, Type::S16][usize::from(signed)],
        (_, signed) => [Type::U8, Type::S8][usize::from(signed)],
    };
    let [to, left, right] = match b.instruction.types[..] {
        [left, right] => [Type::U32, left, right],
        [to, left, right] => [to, left, right],
        _ => return unknown_form(),
    }
    .map(narrow);
    let operation = operation(b, stem)?;
    // The hardware lets a sum of unsigned words wrap, whatever PTX says.
    let saturates = b.has("sat") && !(name == "vadd" && [to, left, right] == [Type::U32; 3]);
    let (least, most) = if saturates { range(to) } else { (i128::MIN, i128::MAX) };
    let part = move |x: u32, y: u32, index: u32| {
        let [x, y] = [(x, left), (y, right)].map(|(word, ty)| extend((word >> (index * ty.bits())).into(), ty) as i64);
        operation(x.into(), y.into()).clamp(least, most)
    };

    let (x, y, second) = (b.input::<u32>(0)?, b.input::<u32>(1)?, b.which(&["add", "min", "max"]));
    let z = if second.is_some() { b.input::<u32>(2)? } else { b.constant(0) };
    let result = b.map3(x, y, z, move |x, y, z| {
        let (values, third) = ((0..parts).map(|index| part(x, y, index)), i128::from(extend(z.into(), to) as i64));
        match second {
            Some("add") => values.fold(z, |sum, value| sum.wrapping_add(value as u32)),
            Some("min") => values.fold(third, i128::min) as u32,
            Some(_) => values.fold(third, i128::max) as u32,
            None => values.rev().fold(0, |word, value| word << to.bits() | value & ((1 << to.bits()) - 1)) as u32,
        }
    });
    b.result(result)
}

fn operation(b: &Builder, stem: &str) -> Decoded<fn(i128, i128) -> i128> {
    Ok(match (stem, b.which(&["wrap", "eq", "ne", "lt", "le", "gt", "ge"])) {
        ("vadd", _) => |x, y| x + y,
        ("vsub", _) => |x, y| x - y,
        ("vabsdiff", _) => |x, y| (x - y).abs(),
        ("vavrg", _) => |x, y| (x + y + i128::from(x + y >= 0)) >> 1,
        ("vmin", _) => i128::min,
        ("vmax", _) => i128::max,
        ("vshl", None) => |x, y| x << y.clamp(0, 32),
        ("vshr", None) => |x, y| x >> y.clamp(0, 32),
        ("vshl", _) => |x, y| x << (y & 31),
        ("vshr", _) => |x, y| x >> (y & 31),
        ("vset", Some("eq")) => |x, y| (x == y).into(),
        ("vset", Some("ne")) => |x, y| (x != y).into(),
        ("vset", Some("lt")) => |x, y| (x < y).into(),
        ("vset", Some("le")) => |x, y| (x <= y).into(),
        ("vset", Some("gt")) => |x, y| (x > y).into(),
        ("vset", Some("ge")) => |x, y| (x >= y).into(),
        _ => return unknown_form(),
    })
}
