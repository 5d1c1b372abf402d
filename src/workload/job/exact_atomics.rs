//! Rewrites a kernel so that its atomic additions to a job's float sums go to [exact](super::exact) limbs.
//!
//! The kernel gains parameters: the limbs, and then the address of each sum. An addition to any other address, or of a
//! value that is not finite, stays as it was. Every instruction keeps its line, so errors still name the user's.

use std::fmt::Write;

use super::exact::{ExactFormat, LIMB_BITS, LIMB_MASK};
use crate::error::Result;
use crate::launch::Kernel;
use crate::ptx::{Token, Tokens};

const PARAMETER: &str = "warpplan_exact_";

pub struct ExactSum {
    pub format: ExactFormat,
    pub count: u64,
    /// Where its limbs start among all sums'.
    pub first_limb: usize,
}

/// An `atom.add` whose result is not used, or a `red.add`, on floats that may lie in global memory.
struct Addition<'a> {
    /// `@%p1`, or nothing.
    guard: &'a str,
    instruction: &'a str,
    format: ExactFormat,
    address: &'a str,
    value: &'a str,
}

/// None if it has no such addition.
pub fn with_exact_sums(kernel: &Kernel, sums: &[ExactSum]) -> Result<Option<Kernel>> {
    let (text, tokens) = (&*kernel.ptx, Tokens::new(&kernel.ptx)?.into_vec());
    let Some(name) = tokens.windows(2).position(|pair| pair[0].text == ".entry" && pair[1].text == kernel.name) else {
        return Ok(None);
    };
    let entry = &tokens[name..];
    let [Some(parameters_end), Some(body_start)] = [")", "{"].map(|mark| find(entry, mark)) else { return Ok(None) };
    let depths = entry[body_start..].iter().scan(0, |depth, token| {
        *depth += i32::from(token.text == "{") - i32::from(token.text == "}");
        Some(*depth)
    });
    let body = &entry[body_start..][..depths.take_while(|depth| *depth > 0).count()];

    let mut copied = offset(text, entry[parameters_end].text);
    let mut rewritten = text[..copied].to_owned();
    (0..=sums.len()).for_each(|index| _ = write!(rewritten, ", .param .u64 {PARAMETER}{index}"));
    let additions = Vec::from_iter((0..body.len()).filter_map(|place| addition(text, body, place)));
    for addition in &additions {
        let start = offset(text, if addition.guard.is_empty() { addition.instruction } else { addition.guard });
        rewritten += &text[copied..start];
        rewritten += &exactly(addition, sums);
        copied = offset(text, addition.instruction) + addition.instruction.len();
    }
    Ok((!additions.is_empty()).then(|| Kernel::new(rewritten + &text[copied..], &kernel.name)))
}

fn find(tokens: &[Token], text: &str) -> Option<usize> {
    tokens.iter().position(|token| token.text == text)
}

/// Of a part of `text`.
fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The addition whose opcode is at this place in the body.
fn addition<'a>(text: &'a str, body: &[Token<'a>], place: usize) -> Option<Addition<'a>> {
    let span = |tokens: &[Token]| {
        let (first, last) = (tokens.first()?.text, tokens.last()?.text);
        Some(&text[offset(text, first)..offset(text, last) + last.len()])
    };
    let (opcode, rest) = (body[place].text, &body[place..]);
    let statement = ["atom", "red"].contains(&opcode).then(|| Some(&rest[..=find(rest, ";")?]))??;
    let (open, close) = (find(statement, "[")?, find(statement, "]")?);
    let has = |suffix: &str| statement[..open].iter().any(|token| token.text.starts_with(suffix));
    let element = [".f32", ".f64"].into_iter().find(|suffix| has(suffix))?[1..].parse().ok()?;
    let is_read = |register: &str| body.iter().filter(|token| token.text == register).count() > 1;
    if !has(".add") || has(".shared") || has(".v") || (opcode == "atom" && is_read(statement[open - 2].text)) {
        return None;
    }
    let value = statement[close + 2..].split(|token| [",", ";"].contains(&token.text)).next()?;
    let guard = (place.saturating_sub(3)..place).find(|start| body[*start].text == "@");
    Some(Addition {
        guard: guard.and_then(|start| span(&body[start..place])).unwrap_or_default(),
        instruction: span(statement)?,
        format: ExactFormat::of(element),
        address: span(&statement[open + 1..close])?,
        value: span(value)?,
    })
}

/// A block that does the same as [`ExactFormat::add`].
fn exactly(Addition { guard, instruction, format, address, value }: &Addition, sums: &[ExactSum]) -> String {
    let (ExactFormat { element, fraction_bits, .. }, top_exponent) = (*format, format.top_exponent());
    let (width, (base, displacement)) = (element.bytes(), address.split_once('+').unwrap_or((address, "0")));
    let mut code = format!(
        "{{ .reg .pred $wanted, $exact, $test; .reg .{element} $value; .reg .b{bits} $raw; .reg .b32 $limb, $shift, $back;
        .reg .b64 $address, $limbs, $at, $in, $bits, $exponent, $mantissa, $part, $negated;
        mov.pred $wanted, 0; {guard} mov.pred $wanted, 1;
        mov.b64 $address, {base}; add.s64 $address, $address, {displacement};
        ld.param.u64 $limbs, [{PARAMETER}0]; cvta.to.global.u64 $limbs, $limbs; mov.b64 $at, 0;",
        bits = 8 * width
    );
    // $at becomes the first limb of the element at that address, if it is one of a sum.
    for (ExactSum { count, first_limb, .. }, index) in sums.iter().zip(1..).filter(|(sum, _)| sum.format == *format) {
        code += &format!(
            " ld.param.u64 $in, [{PARAMETER}{index}]; sub.u64 $in, $address, $in; setp.lt.u64 $test, $in, {bytes};
            mad.lo.u64 $in, $in, {stretch}, $limbs; add.u64 $in, $in, {start}; selp.b64 $at, $in, $at, $test;",
            bytes = count * width as u64,
            stretch = format.limbs() * size_of::<i64>() / width,
            start = first_limb * size_of::<i64>(),
        );
    }
    code += &format!(
        " mov.{element} $value, {value}; mov.b{bits} $raw, $value; cvt.s64.s{bits} $bits, $raw;
        shr.u64 $exponent, $bits, {fraction_bits}; and.b64 $exponent, $exponent, {top_exponent};
        setp.ne.and.u64 $exact, $at, 0, $wanted; setp.ne.and.u64 $exact, $exponent, {top_exponent}, $exact;
        and.b64 $mantissa, $bits, {fraction}; setp.ne.u64 $test, $exponent, 0;
        @$test or.b64 $mantissa, $mantissa, {one}; @$test sub.u64 $exponent, $exponent, 1;
        cvt.u32.u64 $shift, $exponent; div.u32 $limb, $shift, {LIMB_BITS}; rem.u32 $shift, $shift, {LIMB_BITS};
        mad.wide.u32 $at, $limb, 8, $at; setp.lt.s64 $test, $bits, 0;",
        bits = 8 * width,
        one = 1u64 << fraction_bits,
        fraction = (1u64 << fraction_bits) - 1,
    );
    for part in 0..format.parts() {
        code += &match part * LIMB_BITS {
            0 => " shl.b64 $part, $mantissa, $shift;".to_owned(),
            below => format!(" sub.u32 $back, {below}, $shift; shr.u64 $part, $mantissa, $back;"),
        };
        code += &format!(
            " and.b64 $part, $part, {LIMB_MASK}; neg.s64 $negated, $part; selp.b64 $part, $negated, $part, $test;
            @$exact red.global.add.u64 [$at+{}], $part;",
            part as usize * size_of::<i64>()
        );
    }
    format!("{} xor.pred $wanted, $wanted, $exact; @$wanted {instruction} }}", code.replace('\n', " "))
}
