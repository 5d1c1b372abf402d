//! Products of matrices. Each becomes a statement with the shape and the types of its PTX, from which it is priced.

use super::writer::{Attempt, Writer, register_name};
use crate::sass::instruction::{Operand, Value};

const WARP: u32 = 32;
const WARPGROUP: u32 = 128;

struct Product {
    shape: [u32; 3],
    /// The type of the factors' elements and of the sums, each with its bits.
    element: (&'static str, u32),
    sum: (&'static str, u32),
    threads: u32,
}

pub fn lift(w: &mut Writer, opcode: &str) -> Attempt {
    matches!(opcode, "HMMA" | "IMMA" | "DMMA" | "QMMA" | "BMMA" | "HGMMA" | "QGMMA" | "IGMMA").then(|| {
        let product = Product::of(w, opcode)?;
        // The others are scaled, sparse, mixed or of Volta's steps, or their layout has not been compared with ptxas'.
        let is_plain = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_digit())
                || ["F32", "F16", "BF16", "TF32", "S8"].contains(&word)
        };
        let is_signed = |operand: &Operand| operand.is_negated || operand.has("negA") || operand.has("negB");
        let is_known = w.current.modifiers().all(is_plain) && !w.operands().iter().any(is_signed);
        match product.threads {
            _ if !w.computes_products || !is_known || opcode == "BMMA" => product.opaque(w),
            WARP => product.of_warp(w),
            _ => product.of_warpgroup(w),
        }
    })
}

impl Product {
    fn of(w: &Writer, opcode: &str) -> Option<Self> {
        let shape = w.current.modifiers().find(|word| word.starts_with(|first: char| first.is_ascii_digit()))?;
        let shape = if shape.contains('x') {
            let sides = shape.split('x').map(|side| side.parse().ok().filter(|side| *side <= 256));
            sides.collect::<Option<Vec<_>>>()?.try_into().ok()?
        } else {
            let (m, k) = shape.strip_prefix("168").map(|k| (16, k)).or(shape.strip_prefix("88").map(|k| (8, k)))?;
            [m, 8, k.parse::<u8>().ok()?.into()]
        };
        let element = match opcode.as_bytes()[0] {
            b'D' => ("f64", 64),
            b'I' if w.has("S4") || w.has("U4") => ("s4", 4),
            b'I' => ("s8", 8),
            b'Q' => ("e4m3", 8),
            b'B' => ("b1", 1),
            _ if w.has("TF32") => ("tf32", 32),
            _ if w.has("BF16") => ("bf16", 16),
            _ => ("f16", 16),
        };
        let sum = match element.0 {
            "f64" => element,
            "s8" | "s4" | "b1" => ("s32", 32),
            _ if w.which(&["F16", "F32"]).as_deref() == Some("f16") => ("f16", 16),
            _ => ("f32", 32),
        };
        Some(Self { shape, element, sum, threads: if opcode.ends_with("GMMA") { WARPGROUP } else { WARP } })
    }

    fn suffixes(&self) -> String {
        let (&[m, n, k], element, sum) = (&self.shape, self.element.0, self.sum.0);
        format!("m{m}n{n}k{k}.{sum}.{element}.{element}")
    }

    /// The registers of a thread for the left factor, the right one and the sums.
    fn words(&self) -> [u32; 3] {
        let [m, n, k] = self.shape;
        [m * k * self.element.1, k * n * self.element.1, m * n * self.sum.1]
            .map(|bits| (bits / 32 / self.threads).max(1))
    }

    fn opaque(&self, w: &mut Writer) -> Option<()> {
        let [result, left, ..] = w.operands() else { return None };
        let left = if matches!(left.value, Value::Register { .. }) { "{0, 0}" } else { "0" };
        let (results, group) =
            (w.destinations(result, self.words()[2])?, if self.threads == WARP { "" } else { ".wgmma" });
        w.emit_main(&format!("opaque{group}{}.{} {results}, {left}", w.if_has("SP", ".sp"), self.suffixes()));
        Some(())
    }

    fn of_warp(&self, w: &mut Writer) -> Option<()> {
        let ([result, a, b, c], words) = (w.operands(), self.words()) else { return self.opaque(w) };
        let (mut matrices, is_wide) = (Vec::new(), self.sum.1 == 64);
        for (matrix, words) in [a, b, c].into_iter().zip(words) {
            let mut terms = (0..words).map(|word| w.word(matrix, word)).collect::<Option<Vec<_>>>()?;
            if is_wide {
                terms = terms.as_chunks().0.iter().map(|[low, high]| w.pack(low, high)).collect();
            }
            matrices.push(format!("{{{}}}", terms.join(", ")));
        }
        let count = words[2] * 32 / self.sum.1.max(32);
        let sums = (0..count).map(|word| if is_wide { Some(w.temporary('w')) } else { w.destination(result, word) });
        let (sums, suffixes) = (sums.collect::<Option<Vec<_>>>()?, self.suffixes());
        w.emit_main(&format!(
            "mma.sync.aligned.{suffixes}.{} {{{}}}, {}",
            self.sum.0,
            sums.join(", "),
            matrices.join(", ")
        ));
        for (word, sum) in (0..).step_by(2).zip(sums).filter(|_| is_wide) {
            let (low, high) = (w.destination(result, word)?, w.destination(result, word + 1)?);
            w.emit(&format!("mov.b64 {{{low}, {high}}}, {sum}"));
        }
        Some(())
    }

    /// `gdesc` names four uniform registers: the descriptor of the left factor, and then that of the right one.
    fn of_warpgroup(&self, w: &mut Writer) -> Option<()> {
        let at = w.operands().iter().position(|operand| matches!(operand.value, Value::Memory(_)))?;
        let ([result, in_registers @ ..], [factors, addend, rest @ ..]) = w.operands().split_at(at) else {
            return None;
        };
        let (Value::Memory(address), [left_words, _, words]) = (&factors.value, self.words()) else { return None };
        if addend.value != result.value && addend.value != Value::Zero {
            return self.opaque(w);
        }
        let mut descriptor = |word| {
            let first = address.registers.first()?;
            Some(w.pack(&register_name(first, word)?, &register_name(first, word + 1)?))
        };
        let (right, turned) = (descriptor(2)?, |name| u8::from(factors.has(name)));
        let (left, turns) = match in_registers {
            [left] => (w.words(left, left_words)?, turned("tnspB").to_string()),
            _ => (descriptor(0)?, format!("{}, {}", turned("tnspA"), turned("tnspB"))),
        };
        let keeps_sum = match rest.first().filter(|first| first.is_predicate()) {
            _ if addend.value == Value::Zero => "0".to_owned(),
            Some(keeps) => w.predicate(keeps)?,
            None => "1".to_owned(),
        };
        let (results, suffixes) = (w.destinations(result, words)?, self.suffixes());
        w.emit_main(&format!(
            "wgmma.mma_async.sync.aligned.{suffixes} {results}, {left}, {right}, {keeps_sum}, 1, 1, {turns}"
        ));
        Some(())
    }
}
