//! What a pass will take on a device.

mod cache;
mod card;
mod cost;
mod sample_launch;

pub use cache::{PriceKey, Prices};
pub use card::CardPricer;
pub use cost::{DeviceCost, PerRow};
pub use sample_launch::{PricedFor, Residence, SampleLaunch};
