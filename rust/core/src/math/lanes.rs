//! Four `f64` lanes, with the instruction set chosen at run time.
//!
//! Write a kernel as an `#[inline(always)]` function that is generic over [`Isa`], and enter it
//! through [`vectorised!`](crate::vectorised). A closure or function that is not inlined into the
//! kernel loses the instruction set, and with it the speed.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Sub, SubAssign};

pub const LANES: usize = 4;

/// The most by which the logarithm of [`F4::exp_above`] exceeds its argument.
pub const EXP_EXCESS: f64 = 0.063;

/// Four values at rest in memory.
pub type Quad = [f64; LANES];

/// An instruction set whose vectors hold [`LANES`] values.
pub trait Isa: pulp::Simd {
    /// Whether a fused multiply-add is one instruction, and not a slow call.
    const FUSES: bool = true;

    #[inline(always)]
    fn splat(self, value: f64) -> F4<Self> {
        F4(self, self.splat_f64s(value))
    }

    #[inline(always)]
    fn load(self, values: Quad) -> F4<Self> {
        F4(self, pulp::cast(values))
    }
}

#[cfg(target_arch = "x86_64")]
impl Isa for pulp::x86::V3 {}

/// Plain arrays, which the compiler maps to the baseline vectors (SSE2 or NEON).
impl Isa for pulp::Scalar256b {
    const FUSES: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));
}

/// Evaluates the body with `$isa` bound to the best [`Isa`] of this processor.
#[macro_export]
macro_rules! vectorised {
    (|$isa:ident| $body:expr) => {
        'dispatch: {
            #[cfg(target_arch = "x86_64")]
            if let Some($isa) = pulp::x86::V3::try_new() {
                break 'dispatch $crate::math::lanes::with_avx2(
                    $isa,
                    #[inline(always)]
                    || $body,
                );
            }
            let $isa = pulp::Scalar256b;
            break 'dispatch $crate::math::lanes::out_of_line(|| $body);
        }
    };
}

/// The `FnOnce` bound matters: a closure inferred as `Fn` is called through a shim that is not
/// inlined, and so is compiled without the instruction set.
#[doc(hidden)]
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn with_avx2<T>(isa: pulp::x86::V3, kernel: impl FnOnce() -> T) -> T {
    isa.vectorize(kernel)
}

/// Keeps the portable copy of a kernel from bloating the entry to the fast one.
#[doc(hidden)]
#[inline(never)]
pub fn out_of_line<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

#[derive(Clone, Copy)]
pub struct F4<S: Isa>(S, S::f64s);

#[derive(Clone, Copy)]
pub struct Mask<S: Isa>(S, S::m64s);

/// A vector, or anything that stands for one: a number in every lane, or a [`Quad`].
pub trait Operand<S: Isa>: Copy {
    fn lanes(self, isa: S) -> F4<S>;
}

impl<S: Isa> Operand<S> for F4<S> {
    #[inline(always)]
    fn lanes(self, _: S) -> F4<S> {
        self
    }
}

impl<S: Isa> Operand<S> for f64 {
    #[inline(always)]
    fn lanes(self, isa: S) -> F4<S> {
        isa.splat(self)
    }
}

impl<S: Isa> Operand<S> for Quad {
    #[inline(always)]
    fn lanes(self, isa: S) -> F4<S> {
        isa.load(self)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $simd:ident $(, $assign_name:ident $assign:ident)?;)*) => {$(
        impl<S: Isa, T: Operand<S>> $name<T> for F4<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: T) -> Self {
                F4(self.0, self.0.$simd(self.1, other.lanes(self.0).1))
            }
        }
        impl<S: Isa> $name<F4<S>> for f64 {
            type Output = F4<S>;
            #[inline(always)]
            fn $method(self, other: F4<S>) -> F4<S> {
                other.0.splat(self).$method(other)
            }
        }
        $(impl<S: Isa, T: Operand<S>> $assign_name<T> for F4<S> {
            #[inline(always)]
            fn $assign(&mut self, other: T) {
                *self = (*self).$method(other);
            }
        })?
    )*};
}

operators! {
    Add add add_f64s, AddAssign add_assign;
    Sub sub sub_f64s, SubAssign sub_assign;
    Mul mul mul_f64s, MulAssign mul_assign;
    Div div div_f64s;
}

impl<S: Isa> Neg for F4<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        F4(self.0, self.0.neg_f64s(self.1))
    }
}

impl<S: Isa> Mask<S> {
    #[inline(always)]
    pub fn select(self, yes: impl Operand<S>, no: impl Operand<S>) -> F4<S> {
        let isa = self.0;
        F4(isa, isa.select_f64s(self.1, yes.lanes(isa).1, no.lanes(isa).1))
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        let [a, b, c, d]: [u64; LANES] = pulp::cast(self.1);
        (a | b | c | d) != 0
    }

    #[inline(always)]
    pub fn lanes(self) -> LaneSet {
        let [a, b, c, d]: [u64; LANES] = pulp::cast(self.1);
        LaneSet((a >> 63 | b >> 63 << 1 | c >> 63 << 2 | d >> 63 << 3) as u8)
    }
}

/// Some lanes, as bits: a branch on each lane would often be mispredicted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LaneSet(pub u8);

impl Iterator for LaneSet {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then(|| self.0.trailing_zeros() as usize % LANES)?;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}

/// A double in [2^20, 2^21) keeps its integer part in its upper 32 bits, so that shifts of
/// 32-bit words move it to and from the exponent field.
const WORD_ALIGNED: f64 = 1_048_576.0;
const EXPONENT_BIAS: f64 = 1023.0;

impl<S: Isa> F4<S> {
    #[inline(always)]
    pub fn isa(self) -> S {
        self.0
    }

    #[inline(always)]
    pub fn quad(self) -> Quad {
        pulp::cast(self.1)
    }

    /// `self * factor + addend`, fused where the processor can.
    #[inline(always)]
    pub fn mul_add(self, factor: impl Operand<S>, addend: impl Operand<S>) -> Self {
        let isa = self.0;
        if !S::FUSES {
            return self * factor + addend;
        }
        F4(isa, isa.mul_add_e_f64s(self.1, factor.lanes(isa).1, addend.lanes(isa).1))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        F4(self.0, self.0.sqrt_f64s(self.1))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        // pulp's own `abs_f64s` makes a call that is not inlined.
        F4(self.0, self.0.and_f64s(self.1, self.0.splat_f64s(f64::from_bits(u64::MAX >> 1))))
    }

    #[inline(always)]
    pub fn min(self, other: impl Operand<S>) -> Self {
        F4(self.0, self.0.min_f64s(self.1, other.lanes(self.0).1))
    }

    #[inline(always)]
    pub fn max(self, other: impl Operand<S>) -> Self {
        F4(self.0, self.0.max_f64s(self.1, other.lanes(self.0).1))
    }

    #[inline(always)]
    pub fn below(self, other: impl Operand<S>) -> Mask<S> {
        Mask(self.0, self.0.less_than_f64s(self.1, other.lanes(self.0).1))
    }

    #[inline(always)]
    pub fn above(self, other: impl Operand<S>) -> Mask<S> {
        other.lanes(self.0).below(self)
    }

    #[inline(always)]
    pub fn is_number(self) -> Mask<S> {
        Mask(self.0, self.0.equal_f64s(self.1, self.1))
    }

    /// With 0 for the NaN of a missing value.
    #[inline(always)]
    pub fn or_zero(self) -> Self {
        self.is_number().select(self, 0.0)
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        let [a, b, c, d] = self.quad();
        (a + c) + (b + d)
    }

    #[inline(always)]
    pub fn largest(self) -> f64 {
        self.0.reduce_max_f64s(self.1)
    }

    /// The polynomial with these coefficients, constant first, as two interleaved Horner chains.
    #[inline(always)]
    pub fn polynomial<const PAIRS: usize>(self, coefficients: &[[f64; 2]; PAIRS]) -> Self {
        let square = self * self;
        let [even, odd] = coefficients[PAIRS - 1];
        let (mut even, mut odd) = (self.0.splat(even), self.0.splat(odd));
        for pair in coefficients[..PAIRS - 1].iter().rev() {
            even = even.mul_add(square, pair[0]);
            odd = odd.mul_add(square, pair[1]);
        }
        odd.mul_add(self, even)
    }

    /// e^x, for x up to 709. It is exactly 0 below about −708.7.
    #[inline(always)]
    pub fn exp(self) -> Self {
        const ROUNDER: f64 = 6_755_399_441_055_744.0;
        const SERIES: [[f64; 2]; 6] = [
            [1.0, 1.0],
            [0.5000000000000019, 0.1666666666666668],
            [0.0416666666664881, 0.008333333333319601],
            [0.0013888888952314775, 0.00019841269890047113],
            [2.4801485482328494e-05, 2.755724091857897e-06],
            [2.763263963904103e-07, 2.5110037605963777e-08],
        ];
        let isa = self.0;
        let x = self.max(-709.0);
        let twos = x.mul_add(LOG2_E, ROUNDER) - ROUNDER;
        let biased = twos + (WORD_ALIGNED + EXPONENT_BIAS);
        let scale = isa.wrapping_dyn_shl_u32s(pulp::cast(biased.1), isa.splat_u32s(20));
        twos.mul_add(-LN_2, x).polynomial(&SERIES) * F4(isa, pulp::cast(scale))
    }

    /// A little more than e^x, for x within ±700 (Schraudolph, 1999).
    #[inline(always)]
    pub fn exp_above(self) -> Self {
        // A double in [2^11, 2^12) has its integer part and nine more bits in its upper word.
        const OFFSET: f64 = 2048.0 + EXPONENT_BIAS + 1.0 / 256.0;
        let (isa, biased) = (self.0, self.max(-700.0).min(700.0).mul_add(LOG2_E, OFFSET));
        F4(isa, pulp::cast(isa.wrapping_dyn_shl_u32s(pulp::cast(biased.1), isa.splat_u32s(11))))
    }

    /// The natural logarithm of a positive, normal number. Zero gives about −709.
    #[inline(always)]
    pub fn ln(self) -> Self {
        const SERIES: [[f64; 2]; 4] = [
            [2.0, 0.6666666666666765],
            [0.3999999999930234, 0.2857142876064168],
            [0.22222197056726048, 0.18183631680229329],
            [0.1531252814836419, 0.14809710360655276],
        ];
        let isa = self.0;
        // The offset centres the mantissa on 1, in [√½, √2).
        let bits: S::u64s = pulp::cast(self.1);
        let offset = isa.splat_u64s(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
        let exponent = isa.and_u64s(isa.add_u64s(bits, offset), isa.splat_u64s(0x7ff << 52));
        let unscaled = isa.sub_u64s(isa.add_u64s(bits, isa.splat_u64s(1f64.to_bits())), exponent);
        let mantissa = F4(isa, pulp::cast(unscaled));
        let lowered = isa.wrapping_dyn_shr_u32s(pulp::cast(exponent), isa.splat_u32s(20));
        let biased = isa.or_f64s(pulp::cast(lowered), isa.splat_f64s(WORD_ALIGNED));
        let twos = F4(isa, biased) - (WORD_ALIGNED + EXPONENT_BIAS);
        let ratio = (mantissa - 1.0) / (mantissa + 1.0);
        (ratio * ratio).polynomial(&SERIES).mul_add(ratio, twos * LN_2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(isa: impl Isa) {
        for step in -7000..7000 {
            let x = f64::from(step) * 0.1001;
            assert!((isa.splat(x).exp().quad()[1] / x.exp() - 1.0).abs() < 1e-13);
            let rough = isa.splat(x).exp_above().quad()[3] / x.clamp(-700.0, 700.0).exp();
            assert!((0.0..EXP_EXCESS).contains(&rough.ln()));
            for y in [x.exp(), 1.0 + x * 1e-5] {
                assert!((isa.splat(y).ln().quad()[2] - y.ln()).abs() <= 1e-15 * y.ln().abs());
            }
        }
        assert_eq!(isa.splat(f64::NEG_INFINITY).exp().quad(), [0.0; LANES]);
    }

    #[test]
    fn exp_and_ln_match_the_standard_library_on_every_instruction_set() {
        crate::vectorised!(|isa| check(isa));
        check(pulp::Scalar256b);
    }
}
