//! What a pass will take on a device: by the estimator for a card, and by timing a sample for the CPU.

mod card;
mod cost;
mod cpu;
mod sample_launch;

pub use card::CardPricer;
pub use cost::{DeviceCost, PerRow};
pub use cpu::price_cpu;
pub use sample_launch::{Residence, SampleLaunch};
