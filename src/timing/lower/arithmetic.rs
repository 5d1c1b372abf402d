//! The recipes of integer and floating-point arithmetic.

use super::fold::Fold;
use crate::ptx::{Instruction, Opcode, Operand, Type};
use crate::timing::facts::Facts;

pub fn integer(instruction: &Instruction, fold: Fold, facts: &Facts) -> Option<&'static str> {
    use Opcode::*;
    let has = |suffix| instruction.has(suffix);
    let ty = instruction.types.last().copied().unwrap_or(Type::B32);
    let (is_wide, is_signed) = (ty.bits() > 32, ty.is_signed());
    let literal = match instruction.inputs.get(1).map(|operand| facts.literal(operand)) {
        Some(Operand::Integer(value)) => Some(value.unsigned_abs()),
        _ => None,
    };
    let absorbed = if let Fold::Absorbs(opcode) = fold { Some(opcode) } else { None };
    Some(match (instruction.opcode, is_wide) {
        (Add | Sub, true) if absorbed == Some(Mul) => "IMAD.WIDE",
        (Add | Sub, true) if absorbed.is_some() => "LOP LOP",
        (Add | Sub | Addc | Subc | Neg, true) => "LOP IADD",
        (Add | Sub, false) if absorbed == Some(Mul) => "IMAD",
        (Add | Sub, false) if matches!(absorbed, Some(Add | Sub | Shr)) => "LOP",
        (Add | Sub | Addc | Subc | Neg, false) => "IADD",
        (Mul, false) if has("wide") && ty.bits() == 32 && literal.is_some_and(u64::is_power_of_two) => "IADD +LOP",
        (Mul | Mad | Madc, false) if has("hi") || (has("wide") && ty.bits() == 32) => "IMAD.WIDE",
        (Mul | Mad | Madc | Dp4a | Dp2a, false) => "IMAD",
        (Mul | Mad | Madc, true) if has("hi") => "IMAD.WIDE*2 +IMAD.WIDE +IADD*2 LOP IMAD.WIDE",
        (Mul | Mad | Madc, true) => "IMAD +IMAD.WIDE IMAD IADD",
        (Mul24 | Mad24, _) => "LOP +LOP IMAD",
        (Div | Rem, _) if literal.is_some_and(u64::is_power_of_two) => {
            if is_signed {
                "LOP*3"
            } else {
                "LOP"
            }
        }
        (Div, false) if literal.is_some() => "IMAD.WIDE LOP*2",
        (Rem, false) if literal.is_some() => "IMAD.WIDE LOP*2 IMAD",
        (Div | Rem, true) if literal.is_some() => "IMAD.WIDE*2 +IMAD.WIDE +IADD*2 LOP IMAD.WIDE LOP*3 IMAD*2",
        (Div | Rem, true) => {
            "+MOV*3 BRA.TAKEN F2F64 MUFU IADD F2F64 IMAD.WIDE*12 +IMAD.WIDE*6 +IMAD*12 IADD*8 +IADD*8 LOP*10 +LOP*8 BRA.TAKEN"
        }
        (Div, false) if is_signed => {
            "LOP MUFU*2 IADD MUFU +MOV*2 IADD IMAD IMAD.WIDE +LOP | +LOP*3 IMAD.WIDE IMAD LOP @IADD +IADD LOP @IADD*2 LOP"
        }
        (Div, false) => {
            "MUFU*2 IADD MUFU +MOV*2 IMAD IMAD.WIDE +LOP | IMAD.WIDE IADD IMAD LOP @IADD +IADD LOP @IADD LOP"
        }
        (Rem, false) if is_signed => {
            "LOP MUFU*2 IADD MUFU +MOV*2 IADD IMAD IMAD.WIDE +LOP | +LOP*2 IMAD.WIDE IMAD LOP @IADD LOP @IADD*2 LOP"
        }
        (Rem, false) => "MUFU*2 IADD MUFU +MOV*2 IMAD IMAD.WIDE +LOP | IMAD.WIDE IADD IMAD LOP @IADD LOP @IADD LOP",
        (Shl, false) if literal.is_some() => "IADD",
        (Min | Max | Abs | Sad, true) => "LOP*3 +LOP",
        (Setp, true) => "LOP LOP",
        (Set | Slct | Cnot, _) => "LOP LOP",
        (And | Or | Xor | Not | Shl | Shr | Selp, true) => "LOP +LOP",
        (Popc | Bfind | Brev, false) => "MUFU",
        (Clz, false) => "MUFU IADD",
        (Popc | Bfind | Brev | Clz, true) => "MUFU +MUFU LOP IADD",
        (Bfe, false) if literal.is_some() => "LOP LOP",
        (Bfe | Bfi, _) => "LOP*3 +LOP*2",
        (Fns, _) => "LOP*12 MUFU*5",
        (And | Or | Xor | Not | Lop3 | Shl | Shr | Shf | Prmt | Bmsk | Szext | Setp | Selp, _) => "LOP",
        (Min | Max | Abs | Sad, false) => "LOP",
        _ => return None,
    })
}

pub fn floating(instruction: &Instruction) -> Option<&'static str> {
    use Opcode::*;
    let has = |suffix| instruction.has(suffix);
    let ty = instruction.types.last().copied()?;
    // Without `.ftz`, the special-function unit's operand is scaled out of the subnormal range and back.
    let scaled = if has("ftz") { "MUFU" } else { "LOP @FFMA MUFU FFMA" };
    Some(match (instruction.opcode, ty.element()) {
        (Add | Sub | Mul | Mad | Fma | Abs | Neg, Type::F32) => "FFMA",
        (Add | Sub | Mul | Mad | Fma | Abs | Neg | Setp | Testp, Type::F64) => "DFMA",
        (Add | Sub | Mul | Mad | Fma | Abs | Neg | Setp | Set, Type::F16 | Type::Bf16) => "HFMA",
        (Min | Max, Type::F64) => "+MOV*3 DFMA LOP +LOP*2",
        (Selp, Type::F64) => "LOP +LOP",
        (Set, Type::F64) => "DFMA LOP",
        (Min | Max | Setp | Set | Selp | Testp | Copysign, _) => "LOP",
        (Div, Type::F64) => "+MOV +LOP +UMOV MUFU DFMA*6 DFMA3*2 FFMA LOP @BRA.TAKEN BSYNC",
        (Rcp, Type::F64) if has("approx") => "MUFU +MOV",
        (Rcp, Type::F64) => "+IADD +LOP +UMOV MUFU DFMA*5 BRA.TAKEN BSYNC",
        (Sqrt, Type::F64) => "+MOV*3 +IADD*2 +LOP +UMOV MUFU DFMA*6 DFMA3*2 BRA.TAKEN BSYNC",
        (Rsqrt, Type::F64) if has("ftz") => "MUFU +MOV",
        (Rsqrt, Type::F64) => "+MOV*3 +IADD +LOP +UMOV MUFU DFMA*5 BRA.TAKEN BSYNC",
        (Div, _) if has("approx") && has("ftz") => "MUFU FFMA",
        (Div, _) if has("approx") => "LOP @FFMA MUFU | +FFMA FFMA",
        (Div, _) if has("full") => "LOP +LOP @FFMA*2 MUFU | +FFMA*2 FFMA",
        (Div, _) => "+UMOV +MUFU MUFU FFMA*3 FFMA3*2 BRA.TAKEN BSYNC",
        (Rcp, _) if has("approx") => {
            if has("ftz") {
                "MUFU"
            } else {
                "+LOP LOP*3 FFMA MUFU FFMA"
            }
        }
        (Rcp, _) => "+UMOV IADD LOP*2 @BRA.TAKEN MUFU FFMA*3 BSYNC",
        (Sqrt, _) if !has("approx") => "+UMOV +MUFU IADD LOP @BRA.TAKEN +FFMA FFMA*2 FFMA3 BSYNC",
        (Ex2 | Tanh, _) if ty.is_pair() => "+MUFU MUFU LOP",
        (Tanh, _) | (Ex2, Type::F16 | Type::Bf16) => "MUFU",
        (Sqrt | Rsqrt | Ex2 | Lg2, _) => scaled,
        (Sin | Cos, _) => "FFMA MUFU",
        _ => return None,
    })
}
