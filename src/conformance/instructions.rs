//! Builds a kernel for each line of `instructions.txt`, which tries all its forms on edge cases and ordinary values.

use std::fs;

use super::case::{Case, Output};
use super::fixture;
use crate::launch::{Arg, Buffer, Kernel, Launch, Scalar};
use crate::random::Draws;

/// The edge cases of each kind of operand. The first `EDGES * EDGES` threads take every pair of them, and as many more
/// take ordinary values.
const EDGES: usize = 32;
const THREADS: usize = 2 * EDGES * EDGES;

/// The letter that names each kind of operand, and its bits.
const OPERANDS: [(char, usize); 11] = [
    ('f', 32),
    ('d', 64),
    ('x', 32),
    ('h', 16),
    ('y', 32),
    ('b', 16),
    ('r', 32),
    ('l', 64),
    ('s', 16),
    ('n', 32),
    ('c', 32),
];

const RESULTS: [(&str, Scalar); 6] = [
    ("S", Scalar::U16),
    ("R", Scalar::U32),
    ("T", Scalar::U32),
    ("L", Scalar::U64),
    ("P", Scalar::U32),
    ("Q", Scalar::U32),
];

const PROLOGUE: &str = "
    .version 8.4
    .target sm_90
    .address_size 64
    .visible .entry forms(.param .u64 operands, .param .u64 results) {
    .shared .align 8 .b8 scratch[2048];
    .reg .b16 S, h<4>, b<4>, s<4>;
    .reg .b32 R, T, f<4>, x<4>, y<4>, r<4>, n<4>, c<4>, thread, own, word;
    .reg .b64 L, d<4>, l<4>, out, base, place;
    .reg .pred P, Q, p<2>;
    mov.u32 word, %tid.x; mov.u32 own, scratch; mad.lo.u32 own, word, 8, own;
    mov.u32 thread, %ctaid.x; mad.lo.u32 thread, thread, 256, word;
    ld.param.u64 base, [operands]; mad.wide.u32 place, thread, 8, base;
    ld.param.u64 base, [results]; mad.wide.u32 out, thread, 8, base;
";

pub fn cases() -> impl Iterator<Item = Case> {
    let columns = OPERANDS.iter().flat_map(|&(kind, _)| (0..4).map(move |number| (kind, number)));
    let values: Vec<u64> =
        columns.flat_map(|(kind, number)| (0..THREADS).map(move |thread| operand(kind, number, thread))).collect();
    let operands = Buffer::repeating("operands", 8 * values.len() as u64, bytemuck::cast_slice(&values).to_vec());
    let text = fs::read_to_string(fixture("instructions.txt")).unwrap();
    let lines: Vec<_> =
        text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect();
    lines.into_iter().map(move |line| case(&line, operands.clone()))
}

fn case(line: &str, operands: Buffer) -> Case {
    let (pattern, approximate) =
        line.split_once(" ~ ").map_or((line, None), |(pattern, rest)| (pattern, rest.split_once(' ')));
    let mut ptx = PROLOGUE.to_owned();
    for (column, (kind, bits)) in OPERANDS.iter().enumerate() {
        ptx.extend((0..4).map(|number| {
            format!("ld.global.b{bits} {kind}{number}, [place+{}];\n", (4 * column + number) * 8 * THREADS)
        }));
    }
    ptx += "setp.ne.u32 p0, c0, 0; setp.ne.u32 p1, c1, 0;\n";
    let (mut outputs, mut end) = (Vec::new(), 8 * THREADS);
    for form in expand(pattern, None) {
        ptx += &format!("{form};\n");
        for (name, element) in
            RESULTS.into_iter().filter(|(name, _)| form.split(|c: char| !c.is_alphanumeric()).any(|word| word == *name))
        {
            let (bytes, is_predicate) = (element.bytes(), "PQ".contains(name));
            ptx.extend(is_predicate.then(|| format!("selp.u32 word, 1, 0, {name};")));
            let register = if is_predicate { "word" } else { name };
            ptx += &format!(
                "mad.wide.u32 place, thread, {bytes}, base; st.global.b{} [place+{end}], {register};\n",
                8 * bytes
            );
            let start = end + if approximate.is_some() { EDGES * EDGES * bytes } else { 0 };
            end += THREADS * bytes;
            let is_double =
                name == "L" && form.split(';').any(|part| part.contains(".f64 L") || part.contains("add.f64"));
            let element = approximate
                .map_or(if is_double { Scalar::F64 } else { element }, |(element, _)| element.parse().unwrap());
            let tolerance = approximate.map(|(_, tolerance)| tolerance.parse().unwrap());
            outputs.push(Output {
                name: format!("{name} of {form}"),
                buffer: 1,
                bytes: start..end,
                element,
                tolerance,
            });
        }
    }
    let kernel = Kernel::new(ptx + "}", "forms");
    let (grid, args) = ((THREADS as u32 / 256).into(), vec![Arg::Buffer(0), Arg::Buffer(1)]);
    let buffers = vec![operands, Buffer::repeating("results", end as u64, [0])];
    Case {
        id: line.to_owned(),
        launch: Launch { kernel, grid, block: 256.into(), shared_bytes: 0, args },
        buffers,
        symbols: Vec::new(),
        outputs,
    }
}

fn expand(pattern: &str, first_choice: Option<&str>) -> Vec<String> {
    let Some((before, (choices, after))) =
        pattern.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
    else {
        return vec![pattern.replace('@', first_choice.unwrap_or_default())];
    };
    choices
        .split('|')
        .flat_map(|choice| expand(&format!("{before}{choice}{after}"), first_choice.or(Some(choice))))
        .collect()
}

fn operand(kind: char, number: usize, thread: usize) -> u64 {
    let draws = Draws::new(kind.into()).fork(number as u64).fork(thread as u64);
    let pick = [thread % EDGES, thread / EDGES].get(number).copied().unwrap_or(draws.below(0, EDGES as u64) as usize);
    let edge = (thread < EDGES * EDGES).then_some(pick);
    let pair = |exponent, fraction| {
        float(exponent, fraction, edge, draws)
            | float(exponent, fraction, edge.map(|pick| 31 - pick), draws.fork(1)) << 16
    };
    match kind {
        'f' => float(8, 23, edge, draws),
        'd' => float(11, 52, edge, draws),
        'x' | 'h' => pair(5, 10),
        'y' | 'b' => pair(8, 7),
        'r' => integer(32, edge, draws),
        'l' => integer(64, edge, draws),
        's' => integer(16, edge, draws),
        'n' => match edge {
            Some(pick @ 13..) => {
                [15, 16, 17, 23, 24, 30, 31, 32, 33, 40, 47, 48, 63, 64, 65, 255, 256, 260, !0][pick - 13]
            }
            Some(pick) => pick as u64,
            None => draws.below(1, 40),
        },
        _ => draws.below(1, 2),
    }
}

fn float(exponent_bits: u32, fraction_bits: u32, edge: Option<usize>, draws: Draws) -> u64 {
    let unit = 1u64 << fraction_bits;
    let (one, infinity) = (((1 << (exponent_bits - 1)) - 1) * unit, ((1 << exponent_bits) - 1) * unit);
    let power = |exponent: u64| (one + exponent * unit).min(infinity - unit);
    let edges =
        [0, 1, unit - 1, unit, one - unit, one - 1, one, one + 1, one + unit / 2, power(1) + unit / 4, power(16) - 1];
    let edges = edges.into_iter().chain([power(31), power(63), infinity - 1, infinity, infinity + unit / 2 + 1]);
    // Short fractions make ties.
    let dropped = draws.below(2, 2) * draws.below(3, fraction_bits.into());
    let ordinary = (one - 3 * unit + draws.below(4, 6 * unit)) >> dropped << dropped;
    let (sign, magnitude) =
        edge.map_or((draws.below(5, 2), ordinary), |pick| (pick as u64 % 2, edges.clone().nth(pick / 2).unwrap()));
    sign << (exponent_bits + fraction_bits) | magnitude
}

fn integer(bits: u32, edge: Option<usize>, draws: Draws) -> u64 {
    let (top, half) = (1u64 << (bits - 1), 1u64 << (bits / 2));
    let edges =
        [0, 1, 2, 7, 127, 128, 255, 256, 32767, 32768, 0x80_0000, 0x100_0001, half / 2, half - 1, half, top - 1];
    let (flipped, value) = edge
        .map_or((draws.below(1, 2), draws.bits(2) >> draws.below(3, 64)), |pick| (pick as u64 % 2, edges[pick / 2]));
    if flipped == 1 { !value } else { value }
}
