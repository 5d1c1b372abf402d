//! What an instruction reads and writes, with names resolved.

use strum::EnumString;

/// An index into `Program::registers`. Each function has its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(pub u32);

impl Reg {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Operand {
    Register(Reg),
    /// `!p`
    Negated(Reg),
    /// `r + 4`
    Sum(Reg, i64),
    Integer(i64),
    /// A single-precision literal, as bits.
    Single(u32),
    Double(f64),
    /// A special register, with its axis (x is 0) if it has one.
    Special(Special, u8),
    /// The address of `Program::variables[index]` in its own space, plus an offset.
    Variable {
        index: usize,
        offset: i64,
    },
    /// An index into `Program::functions`.
    Function(usize),
    /// `[base + offset]`. The base is a register, a variable or an integer.
    Address {
        base: Box<Operand>,
        offset: i64,
    },
    /// `{a, b}`, or a texture or tensor map with its coordinates.
    Vector(Vec<Operand>),
    /// An index into `Program::instructions`.
    Label(usize),
    /// `_`, a result that nobody wants.
    Sink,
}

impl Operand {
    /// The items of a vector, or else the operand itself.
    pub fn elements(&self) -> &[Self] {
        match self {
            Self::Vector(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    /// Every register named, however deeply.
    pub fn registers(&self) -> Vec<Reg> {
        match self {
            Self::Register(register) | Self::Negated(register) | Self::Sum(register, _) => vec![*register],
            Self::Address { base, .. } => base.registers(),
            Self::Vector(items) => items.iter().flat_map(Self::registers).collect(),
            _ => Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Special {
    Tid,
    Ntid,
    Ctaid,
    Nctaid,
    Laneid,
    Warpid,
    Nwarpid,
    Smid,
    Nsmid,
    Gridid,
    LanemaskEq,
    LanemaskLe,
    LanemaskLt,
    LanemaskGe,
    LanemaskGt,
    #[strum(serialize = "clock", serialize = "clock64")]
    Clock,
    /// In nanoseconds.
    #[strum(serialize = "globaltimer", serialize = "globaltimer_lo")]
    Timer,
    #[strum(serialize = "clock_hi", serialize = "globaltimer_hi")]
    ClockHigh,
    DynamicSmemSize,
    #[strum(serialize = "total_smem_size", serialize = "aggr_smem_size")]
    TotalSmemSize,
    /// Registers that the driver sets, such as `%envreg3`, and performance counters.
    #[strum(disabled)]
    Driver,
    /// `%envreg1` and `%envreg2`: the two halves of the address of a cooperative launch's barrier.
    #[strum(serialize = "envreg1")]
    WorkspaceHigh,
    #[strum(serialize = "envreg2")]
    WorkspaceLow,
    Clusterid,
    Nclusterid,
    ClusterCtaid,
    ClusterNctaid,
    ClusterCtarank,
    ClusterNctarank,
    IsExplicitCluster,
}

impl Special {
    /// Whether it tells the blocks of a grid apart, and is the same throughout one.
    pub fn varies_by_block(self) -> bool {
        matches!(self, Self::Ctaid | Self::Clusterid | Self::ClusterCtaid | Self::ClusterCtarank)
    }

    /// Whether it is the same for every thread of a launch.
    pub fn is_fixed(self) -> bool {
        use Special::*;
        matches!(self, Ntid | Nctaid | Nclusterid | ClusterNctaid | ClusterNctarank | WorkspaceHigh | WorkspaceLow)
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix('%')?;
        let set_by_driver =
            ["envreg", "pm", "reserved_smem", "current_graph"].iter().any(|stem| name.starts_with(stem));
        name.parse().ok().or(set_by_driver.then_some(Self::Driver))
    }
}
