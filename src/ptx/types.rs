//! The suffixes that say what an instruction works on.

use strum::{Display, EnumString};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumString, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    Pred,
    B1,
    B8,
    B16,
    B32,
    B64,
    B128,
    U4,
    U8,
    U16,
    U32,
    U64,
    U16x2,
    S4,
    S8,
    S16,
    S32,
    S64,
    S16x2,
    E4m3,
    E5m2,
    E4m3x2,
    E5m2x2,
    F16,
    F16x2,
    Bf16,
    Bf16x2,
    Tf32,
    F32,
    F64,
}

use Type::*;

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Pred | B1 => 1,
            U4 | S4 => 4,
            B8 | U8 | S8 | E4m3 | E5m2 => 8,
            B16 | U16 | S16 | F16 | Bf16 | E4m3x2 | E5m2x2 => 16,
            B32 | U32 | S32 | U16x2 | S16x2 | F16x2 | Bf16x2 | Tf32 | F32 => 32,
            B64 | U64 | S64 | F64 => 64,
            B128 => 128,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_float(self) -> bool {
        matches!(self.element(), E4m3 | E5m2 | F16 | Bf16 | Tf32 | F32 | F64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self.element(), S4 | S8 | S16 | S32 | S64)
    }

    /// The type of each half of a packed pair; any other type is its own element.
    pub fn element(self) -> Self {
        match self {
            U16x2 => U16,
            S16x2 => S16,
            E4m3x2 => E4m3,
            E5m2x2 => E5m2,
            F16x2 => F16,
            Bf16x2 => Bf16,
            other => other,
        }
    }

    pub fn is_pair(self) -> bool {
        self.element() != self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumString, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Space {
    /// The address itself says which space it is in.
    Generic,
    Global,
    #[strum(to_string = "shared", serialize = "shared::cta", serialize = "shared::cluster")]
    Shared,
    Local,
    Const,
    /// The kernel's parameters.
    #[strum(to_string = "param", serialize = "param::entry")]
    Param,
    /// The arguments and results of device calls, which PTX also spells `.param` and the hardware keeps in registers.
    #[strum(serialize = "param::func")]
    Argument,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString)]
pub enum Rounding {
    #[strum(serialize = "rn", serialize = "rni")]
    NearestEven,
    #[strum(serialize = "rna")]
    NearestAway,
    #[strum(serialize = "rz", serialize = "rzi")]
    TowardZero,
    #[strum(serialize = "rm", serialize = "rmi")]
    Down,
    #[strum(serialize = "rp", serialize = "rpi")]
    Up,
}
