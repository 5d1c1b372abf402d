//! One machine instruction, as nvdisasm prints it.

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Instruction {
    /// In bytes, from the start of the kernel.
    pub address: u64,
    /// Such as `LDG.E.128`.
    pub mnemonic: String,
    pub(super) guard: Option<Operand>,
    pub(super) operands: Vec<Operand>,
    /// The compiler's remark: that it is a spill, or where an indirect branch may go.
    pub(super) remark: String,
    pub control: Control,
    /// Its line in the listing, and in the PTX that the cubin embeds.
    pub(super) line: u32,
    pub(super) ptx_line: usize,
}

/// How the compiler schedules an instruction. The hardware tracks no dependencies but these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Control {
    /// The cycles before the warp may issue its next instruction.
    pub stall: u8,
    /// The scoreboards that stay busy until its result is written, and until its operands are read.
    pub write: Option<u8>,
    pub read: Option<u8>,
    /// A bit for each scoreboard that it waits for.
    pub waits: u8,
}

impl Control {
    pub const SCOREBOARDS: usize = 6;

    /// From the upper 64 bits of an instruction.
    pub(super) fn decode(word: u64) -> Self {
        let field = |start: u32, bits: u32| (word >> start) as u8 & !(u8::MAX << bits);
        let scoreboard = |start| Some(field(start, 3)).filter(|index| usize::from(*index) < Self::SCOREBOARDS);
        Self { stall: field(41, 4), write: scoreboard(46), read: scoreboard(49), waits: field(52, 6) }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Operand {
    pub value: Value,
    /// `-`
    pub is_negated: bool,
    /// `~` or `!`
    pub is_inverted: bool,
    pub is_absolute: bool,
    /// Such as `reuse`, `64` or `H0_H0`.
    pub suffixes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Value {
    Register {
        is_uniform: bool,
        index: u32,
    },
    Predicate {
        is_uniform: bool,
        index: u32,
    },
    /// `RZ`, `URZ` and `SRZ`.
    Zero,
    /// `PT` and `UPT`.
    True,
    /// Hexadecimal numbers are bits, and decimal ones are floats.
    Bits(i64),
    Float(f64),
    Constant {
        bank: i64,
        address: Address,
    },
    Memory(Address),
    /// A label, a special register or any other name.
    Name(String),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Address {
    pub registers: Vec<Operand>,
    pub offset: i64,
}

impl Instruction {
    pub fn opcode(&self) -> &str {
        self.mnemonic.split('.').next().unwrap_or_default()
    }

    pub fn modifiers(&self) -> impl Iterator<Item = &str> + Clone {
        self.mnemonic.split('.').skip(1)
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|word| word == modifier)
    }

    pub fn is_spill(&self) -> bool {
        self.remark.contains("Spill")
    }

    /// The number in its first operand that is a name such as `SB3`, if `prefix` is `SB`.
    pub fn numbered(&self, prefix: &str) -> Option<u8> {
        self.operands.iter().find_map(|operand| operand.name()?.strip_prefix(prefix)?.parse().ok())
    }

    pub fn last_immediate(&self) -> Option<i64> {
        self.operands
            .iter()
            .rev()
            .find_map(|operand| if let Value::Bits(bits) = operand.value { Some(bits) } else { None })
    }

    /// For each operand after the result: the thread's register that it names, and whether it is kept for the next
    /// instruction.
    pub fn sources(&self) -> impl Iterator<Item = Option<(u32, bool)>> {
        let values = self.operands.iter().filter(|operand| !operand.is_predicate());
        let has_result = !self.opcode().ends_with("SETP");
        values.skip(has_result.into()).map(|operand| match operand.value {
            Value::Register { is_uniform: false, index } => Some((index, operand.has("reuse"))),
            _ => None,
        })
    }
}

impl Operand {
    pub fn has(&self, suffix: &str) -> bool {
        self.suffixes.iter().any(|word| word == suffix)
    }

    pub fn is_predicate(&self) -> bool {
        matches!(self.value, Value::Predicate { .. } | Value::True)
    }

    pub fn name(&self) -> Option<&str> {
        if let Value::Name(name) = &self.value { Some(name) } else { None }
    }
}
