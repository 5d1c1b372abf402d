//! Tells a [`Footprint`] what a workload and its devices read.

use std::path::Path;

use super::fleet::FleetFlags;
use crate::error::Result;
use crate::files::Footprint;
use crate::model::{DeviceKind, DeviceSpec, Fleet};
use crate::workload::Request;

pub fn of_request(request: &Request, footprint: &mut Footprint) -> Result<()> {
    request.reads().map(|paths| paths.iter().for_each(|path| footprint.read_rows("an input", path)))
}

pub fn of_fleet(flags: &FleetFlags, footprint: &mut Footprint) {
    flags.fleet.iter().for_each(|path| footprint.read("--fleet", path));
    of_devices(flags.named().iter().flat_map(Fleet::devices), footprint);
}

pub fn of_devices<'a>(devices: impl IntoIterator<Item = &'a DeviceSpec>, footprint: &mut Footprint) {
    for spec in devices {
        if let DeviceKind::Model(name) | DeviceKind::Emulated(name) = &spec.kind
            && Path::new(name).is_file()
        {
            footprint.read("a device's model", Path::new(name));
        }
    }
}
