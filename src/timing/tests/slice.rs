//! The tracer computes only a slice of a program. These tests hold it against the whole interpreter.

use super::case;
use crate::interp::{Executable, Machine, Memory, Observer, Registers, Step, Verdict};
use crate::random::Draws;

struct Count(u64);

impl Observer for Count {
    fn step(&mut self, _: &Step, _: &mut Registers) -> Verdict {
        self.0 += 1;
        Verdict::Continue
    }
}

/// `A`, `B` and `D` stand for registers.
const STATEMENTS: [&str; 12] = [
    "add.cc.u32 D, A, B;",
    "sub.cc.u32 D, A, B;",
    "addc.u32 D, A, 0;",
    "subc.cc.u32 D, A, B;",
    "madc.hi.cc.u32 D, A, B, A;",
    "setp.lt.u32 q, A, B;",
    "@q xor.b32 D, A, B;",
    "shfl.sync.bfly.b32 D, A, 5, 31, -1;",
    "st.shared.u32 [tile+4], A; ld.shared.u32 D, [tile+8];",
    "st.shared.u32 [tile+8], A + 1;",
    "st.global.u32 [base+4], A; atom.global.add.u32 D, [base], B;",
    "ld.global.u32 D, [base+4];",
];

#[test]
fn a_loop_has_the_same_trips_in_the_slice_as_in_the_whole_program() {
    for seed in 0..300 {
        let draws = Draws::new(seed);
        let statement = |place: u64| {
            let pick = |which: u64, count: u64| draws.below(4 * place + which, count);
            let named = [(1, "A"), (2, "B"), (3, "D")].into_iter();
            named.fold(STATEMENTS[pick(0, 12) as usize].to_owned(), |text, (which, name)| {
                text.replace(name, &format!("r{}", pick(which, 4)))
            })
        };
        let case = case(&format!(
            "mul.lo.u32 r0, t, 0x9e3779b9; not.b32 r1, r0; mov.u32 r2, -1; mov.u32 r3, n; setp.eq.u32 q, t, 3; add.cc.u32 j, t, 0; {} \
 redux.sync.add.u32 i, r0, -1; rem.u32 i, i, 61; again: sub.s32 i, i, 1; setp.gt.s32 p, i, 0; @p bra again;",
            (0..10).map(statement).collect::<String>()
        ));
        let (executable, (mut memory, addresses)) =
            (Executable::new(&case.launch.kernel).unwrap(), Memory::generated(&case.buffers).unwrap());
        let mut whole = Count(0);
        Machine::new(&executable, &case.launch, &addresses, &mut memory).unwrap().run_block(0, &mut whole).unwrap();
        assert_eq!(case.estimate().counts.ptx_warp_instructions, whole.0, "{}", case.launch.kernel.ptx);
    }
}

#[test]
fn the_carry_flag_is_set_by_a_subtraction_that_does_not_borrow() {
    let trips = |flag: &str| {
        let body = format!("{flag} mul.lo.u32 i, i, 1000; again: sub.s32 i, i, 1; setp.gt.s32 p, i, 0; @p bra again;");
        case(&body).estimate().counts.ptx_warp_instructions / 3000
    };
    assert_eq!(trips("sub.cc.u32 j, 5, 9; addc.u32 i, 0, 0;"), 0);
    assert_eq!(trips("sub.cc.u32 j, 9, 5; addc.u32 i, 0, 0;"), 1);
    assert_eq!(trips("sub.cc.u32 j, 5, 9; subc.u32 i, 3, 0;"), 2);
    assert_eq!(trips("add.cc.u32 j, n, -1; addc.u32 i, 0, 0;"), 1);
}

#[test]
fn a_vector_register_is_passed_to_a_function() {
    let function = ".func (.reg .u32 s) both(.reg .v2 .u32 v) { add.u32 s, v.x, v.y; ret; } .visible .entry";
    let body = ".reg .v2 .u32 pair; mov.u32 pair.x, 400; mov.u32 pair.y, 600; call (i), both, (pair); \
    again: sub.s32 i, i, 1; setp.gt.s32 p, i, 0; @p bra again;";
    let case = case(body)
        .with(|case| case.launch.kernel.ptx = case.launch.kernel.ptx.replace(".visible .entry", function).into());
    assert_eq!(case.estimate().counts.ptx_warp_instructions / 100, 30);
}
