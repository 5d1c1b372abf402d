//! A fleet file: hosts, their devices, and the links that devices share.

use std::fmt::Display;
use std::num::NonZero;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use super::DeviceSpec;
use super::spec::checked_price;
use crate::error::{Error, Result};
use crate::store::{self, Format};
use crate::units::{Bytes, BytesPerSecond, Seconds, Spelled};

const MOST_DEVICES: usize = 1 << 16;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fleet {
    pub format: Format,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
    pub hosts: Vec<Host>,
}

/// The network between any two hosts.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    pub latency: Spelled<Seconds>,
    pub bandwidth: Spelled<BytesPerSecond>,
}

impl Default for Network {
    /// TCP over 10 Gb/s Ethernet.
    fn default() -> Self {
        Self { latency: Spelled(Seconds(50e-6)), bandwidth: Spelled(BytesPerSecond(1.25e9)) }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The number of identical hosts. Reading a fleet expands them into separate entries.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "perhaps_quoted")]
    pub count: Option<NonZero<u16>>,
    /// The price of an hour, in addition to those of its devices.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "perhaps_quoted")]
    pub price: Option<f64>,
    /// The time from requesting the host until it can run. That time is billed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub startup: Option<Spelled<Seconds>>,
    /// The least time for which it and its devices are billed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub least_billed: Option<Spelled<Seconds>>,
    /// Memory that can hold rows. Unlimited if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Spelled<Bytes>>,
    /// The speed at which rows are read, and results written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Spelled<BytesPerSecond>>,
    /// Devices with a link of their own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<DeviceSpec>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<SharedLink>,
}

/// A switch or bridge, and the cards behind it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SharedLink {
    pub bandwidth: Spelled<BytesPerSecond>,
    pub devices: Vec<DeviceSpec>,
}

fn perhaps_quoted<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(from: D) -> Result<Option<T>, D::Error> {
    let text = match Value::deserialize(from)? {
        Value::Null => return Ok(None),
        Value::String(text) => text,
        other => other.to_string(),
    };
    text.trim().parse().map(Some).map_err(|cause| de::Error::custom(format!("`{text}`: {cause}")))
}

impl Host {
    /// In the order of a plan's members.
    pub fn devices(&self) -> impl Iterator<Item = &DeviceSpec> {
        self.devices.iter().chain(self.links.iter().flat_map(|link| &link.devices))
    }

    pub fn device_lists_mut(&mut self) -> impl Iterator<Item = &mut Vec<DeviceSpec>> {
        [&mut self.devices].into_iter().chain(self.links.iter_mut().map(|link| &mut link.devices))
    }

    fn copies(&self) -> usize {
        self.count.map_or(1, |count| count.get().into())
    }
}

impl Fleet {
    pub fn one_host(devices: Vec<DeviceSpec>) -> Self {
        Self { format: Format, network: None, hosts: vec![Host { devices, ..Host::default() }] }
    }

    /// A model file's path is relative to the fleet file.
    pub fn read(path: &Path) -> Result<Self> {
        let mut fleet: Self = store::read_yaml(path)?;
        if fleet.devices().next().is_none() {
            return Err(Error::input(format!("{} lists no device", path.display())));
        }
        fleet.locate_models(store::folder_of(path));
        fleet.spelled_out().map_err(|error| error.at(path.display()))
    }

    /// Expands each `count` into separate hosts, and drops hosts without devices.
    pub fn spelled_out(mut self) -> Result<Self> {
        self.hosts.iter().filter_map(|host| host.price).try_for_each(|price| checked_price(price).map(drop))?;
        self.hosts.retain(|host| host.devices().next().is_some());
        self.check_size()?;
        let copy = |host: &Host, index: usize| {
            let numbered = |name: &String| if host.copies() > 1 { format!("{name}-{index}") } else { name.clone() };
            Host { name: host.name.as_ref().map(numbered), count: None, ..host.clone() }
        };
        let hosts = self.hosts.iter().flat_map(|host| (0..host.copies()).map(move |index| copy(host, index)));
        Ok(Self { hosts: hosts.collect(), ..self })
    }

    pub fn check_size(&self) -> Result<()> {
        let devices = |host: &Host| host.copies() * host.devices().map(|spec| spec.each().size_hint().0).sum::<usize>();
        if self.hosts.iter().map(devices).sum::<usize>() > MOST_DEVICES {
            return Err(Error::input(format!("a fleet may have {MOST_DEVICES} devices at most")));
        }
        Ok(())
    }

    /// Keeps only the devices with these indices, numbered across all hosts.
    pub fn among(mut self, places: &[usize]) -> Result<Self> {
        let mut is_kept = (0..).map(|place| places.binary_search(&place).is_ok());
        for specs in self.device_lists_mut() {
            *specs = specs.iter().flat_map(DeviceSpec::each).filter(|_| is_kept.next() == Some(true)).collect();
        }
        self.hosts.iter_mut().for_each(|host| host.links.retain(|link| !link.devices.is_empty()));
        self.spelled_out()
    }

    pub fn with_absolute_paths(mut self) -> Self {
        self.locate_models(&store::absolute(Path::new(".")));
        self
    }

    fn locate_models(&mut self, folder: &Path) {
        for spec in self.device_lists_mut().flatten() {
            spec.locate_model(folder);
        }
    }

    pub fn devices(&self) -> impl Iterator<Item = &DeviceSpec> {
        self.hosts.iter().flat_map(Host::devices)
    }

    pub fn device_lists_mut(&mut self) -> impl Iterator<Item = &mut Vec<DeviceSpec>> {
        self.hosts.iter_mut().flat_map(Host::device_lists_mut)
    }
}
