//! Every state space that a block can address, and a warp's loads and stores in them.

use super::address::{RANK_SHIFT, offset_in_region, region_of, space_of, start_of, window};
use super::cluster::{Cluster, SHARED_STRIDE};
use super::fault::ThreadFault;
use super::lanes::{LANES, Lanes, Mask, Word, each_lane, first, holds, mask_where, members};
use super::memory::{Backing, Memory};
use super::observe::Access;
use crate::ptx::Space;

/// What a fault's message calls shared memory.
pub const SHARED_MEMORY: &str = "shared memory (static, plus --shared)";

pub struct Spaces<'m> {
    pub global: &'m mut Memory,
    /// Of each block that runs, and the size of each.
    pub shared: Vec<u8>,
    pub shared_bytes: usize,
    pub constant: Vec<u8>,
    pub params: Vec<u8>,
    /// Each thread's stack.
    pub local: Vec<Vec<u8>>,
    /// The warp that is running.
    pub warp: usize,
    /// The accesses of the current instruction.
    pub accesses: Vec<Access>,
    /// Whether the current instruction only reports its addresses, and moves no data.
    pub dry: bool,
    /// Whether a stray load gives zero and a stray store is lost, where each would be a fault.
    pub forgiving: bool,
    pub cluster: Option<Cluster>,
    /// Whether the current instruction can use another block's shared memory.
    pub reaches_cluster: bool,
}

/// An access, before its addresses are known.
#[derive(Clone, Copy)]
pub struct AccessRequest {
    pub space: Space,
    pub write: bool,
    /// A power of two.
    pub bytes: u32,
}

impl Spaces<'_> {
    /// Checks the lanes' addresses and records them in `accesses`. Returns their indices there, or none in a dry run.
    #[inline(always)]
    pub fn locate(
        &mut self,
        request: AccessRequest,
        addresses: &Lanes<u64>,
        mut lanes: Mask,
    ) -> Result<std::ops::Range<usize>, ThreadFault> {
        let start = self.accesses.len();
        while lanes != 0 {
            let lead = addresses[first(lanes)];
            let space = if request.space == Space::Generic { space_of(lead) } else { request.space };
            let (together, origin) = match request.space {
                Space::Generic | Space::Global => {
                    (lanes & mask_where(|lane| region_of(addresses[lane]) == region_of(lead)), window(space))
                }
                _ => (lanes, 0),
            };
            // The hardware ignores the high half of an address in the small spaces.
            let kept = if space == Space::Global { u64::MAX } else { u32::MAX.into() };
            let addresses = each_lane(|lane| {
                if holds(together, lane) { addresses[lane] } else { lead }.wrapping_sub(origin) & kept
            });
            let mut access =
                Access { space, write: request.write, bytes: request.bytes, lanes: together, remote: 0, addresses };
            let cluster = self.cluster.filter(|_| space == Space::Shared);
            if cluster.is_some() {
                access.addresses = addresses.map(|address| address % (1 << RANK_SHIFT));
            }
            if !self.forgiving && !self.is_sound(&access) {
                return Err(self.blame(&access));
            }
            if let Some(cluster) = cluster {
                let rank = |lane| if self.reaches_cluster { cluster.rank_in(addresses[lane]) } else { cluster.running };
                access.remote = together & mask_where(|lane| rank(lane) != cluster.running);
                if cluster.is_whole {
                    access.addresses =
                        each_lane(|lane| access.addresses[lane] % SHARED_STRIDE + cluster.start_of(rank(lane)));
                }
            }
            self.accesses.push(access);
            lanes &= !together;
        }
        Ok(start..if self.dry { start } else { self.accesses.len() })
    }

    #[inline(always)]
    fn is_sound(&self, access: &Access) -> bool {
        let (start, len) = self.extent(access, first(access.lanes));
        let last = len.wrapping_sub(access.bytes.into());
        let (mut signs, mut low_bits) = (last, 0);
        for address in access.addresses {
            let offset = address.wrapping_sub(start);
            signs |= offset | last.wrapping_sub(offset);
            low_bits |= offset;
        }
        let read_only = access.write && matches!(access.space, Space::Const | Space::Param);
        signs >> 63 == 0 && low_bits & u64::from(access.bytes - 1) == 0 && !read_only
    }

    /// The start and length of what a lane may address.
    #[inline(always)]
    fn extent(&self, access: &Access, lane: usize) -> (u64, u64) {
        let address = access.addresses[lane];
        match access.space {
            Space::Global => {
                let bounds = self.global.allocation(address).map_or(0..0, |found| found.bounds.clone());
                (start_of(region_of(address)).wrapping_add(bounds.start), bounds.end - bounds.start)
            }
            Space::Shared => (0, self.shared_bytes as u64),
            space => (0, self.bank(space, lane).len() as u64),
        }
    }

    #[cold]
    fn blame(&self, access: &Access) -> ThreadFault {
        let (verb, bytes) = (if access.write { "writes" } else { "reads" }, u64::from(access.bytes));
        let complaint = |lane: usize| {
            let (address, (start, len)) = (access.addresses[lane], self.extent(access, lane));
            let place = match (access.space, self.global.allocation(address)) {
                (Space::Global, Some(allocation)) => allocation.name.clone(),
                (Space::Shared, _) => SHARED_MEMORY.to_owned(),
                (space, _) => format!("{space} memory"),
            };
            if access.space == Space::Global
                && let Err(why) = self.global.offset_of(address, bytes)
            {
                Some(why)
            } else if address - start + bytes > len {
                Some(format!(
                    "out of bounds: {bytes} bytes at offset {} of {place}, which has {len} bytes",
                    address as i32
                ))
            } else {
                (address % bytes != 0)
                    .then(|| format!("{bytes} bytes at the misaligned offset {} of {place}", address - start))
            }
        };
        let found = members(access.lanes).find_map(|lane| Some((1 << lane, complaint(lane)?)));
        let (lanes, why) = found.unwrap_or((access.lanes, format!("{} memory, which is read-only", access.space)));
        ThreadFault::new(lanes, format!("{verb} {why}"))
    }

    /// The `N` bytes that lie `skip` bytes into each lane's part of `accesses[index]`.
    #[inline(always)]
    pub fn load<W: Word, const N: usize>(&self, index: usize, skip: u64) -> Lanes<W> {
        let access = &self.accesses[index];
        let lead = access.addresses[0];
        let (bank, start): (&[u8], u64) = match (access.space, self.global.allocation(lead).map(|found| &found.storage))
        {
            (Space::Global, Some(Backing::Held(held))) => (held, start_of(region_of(lead))),
            (Space::Global, Some(Backing::Generated(generated))) => {
                let words = generated.load::<N>(&offsets(access, skip));
                return each_lane(|lane| W::truncate(u64::from_le_bytes(words[lane]) & u64::MAX >> (64 - 8 * N)));
            }
            (Space::Local | Space::Argument, _) => {
                let own = |lane: usize| self.bank(Space::Local, lane).as_chunks().0;
                return each_lane(|lane| word_at::<W, N>(own(lane), access.addresses[lane].wrapping_add(skip)));
            }
            (space, _) => (self.bank(space, 0), 0),
        };
        let (words, origin) = (bank.as_chunks::<N>().0, start.wrapping_sub(skip));
        let offset = lead.wrapping_sub(origin);
        if strides_by(access, 0) {
            [word_at(words, offset); LANES]
        } else if strides_by(access, N as u64)
            && let Some(run) = words.get(offset as usize / N..).and_then(<[_]>::first_chunk::<LANES>)
        {
            each_lane(|lane| word(run[lane]))
        } else {
            each_lane(|lane| word_at(words, access.addresses[lane].wrapping_sub(origin)))
        }
    }

    #[inline(always)]
    pub fn store<W: Word, const N: usize>(&mut self, index: usize, skip: u64, values: &Lanes<W>) {
        let Access { space, lanes, ref addresses, .. } = self.accesses[index];
        let (bank, start) = match (space, self.global.allocation_mut(addresses[0]).map(|found| &mut found.storage)) {
            (Space::Shared, _) => (&mut self.shared[..], 0),
            (Space::Global, Some(Backing::Held(held))) => (&mut held[..], start_of(region_of(addresses[0]))),
            (Space::Global, Some(Backing::Generated(generated))) => {
                let words = each_lane(|lane| values[lane].widen());
                return generated.store::<N>(&offsets(&self.accesses[index], skip), &words, lanes);
            }
            _ => {
                let addresses = *addresses;
                return members(lanes).for_each(|lane| {
                    self.write(
                        space,
                        lane,
                        addresses[lane].wrapping_add(skip),
                        &values[lane].widen().to_le_bytes()[..N],
                    );
                });
            }
        };
        let (words, origin) = (bank.as_chunks_mut::<N>().0, start.wrapping_sub(skip));
        // Where lanes collide, the lowest one's value stays.
        for lane in (0..LANES).rev().filter(|&lane| holds(lanes, lane)) {
            if let Some(place) = words.get_mut(addresses[lane].wrapping_sub(origin) as usize / N) {
                place.copy_from_slice(&values[lane].widen().to_le_bytes()[..N]);
            }
        }
    }

    /// One lane's bytes. Where they are out of bounds, `bytes` stays as it is.
    #[inline(always)]
    pub fn read(&self, space: Space, lane: usize, address: u64, bytes: &mut [u8]) {
        let (bank, offset) = match (space, self.global.allocation(address).map(|found| &found.storage)) {
            (Space::Global, Some(Backing::Held(held))) => (&held[..], offset_in_region(address)),
            (Space::Global, Some(Backing::Generated(generated))) => {
                return generated.read(offset_in_region(address), bytes);
            }
            _ => (self.bank(space, lane), address),
        };
        if let Some(held) = bank.get(offset as usize..).and_then(|rest| rest.get(..bytes.len())) {
            bytes.copy_from_slice(held);
        }
    }

    #[inline(always)]
    pub fn write(&mut self, space: Space, lane: usize, address: u64, bytes: &[u8]) {
        let (bank, offset) = match (space, self.global.allocation_mut(address).map(|found| &mut found.storage)) {
            (Space::Global, Some(Backing::Held(held))) => (&mut held[..], offset_in_region(address)),
            (Space::Global, Some(Backing::Generated(generated))) => {
                return generated.write(offset_in_region(address), bytes);
            }
            (Space::Shared, _) => (&mut self.shared[..], address),
            (Space::Local | Space::Argument, _) => (&mut self.stack(lane)[..], address),
            _ => return,
        };
        if let Some(place) = bank.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..bytes.len())) {
            place.copy_from_slice(bytes);
        }
    }

    /// Changes the `N` bytes that lie `skip` bytes into each lane's part of `accesses[index]`, from the lowest lane up.
    /// Returns what each lane found.
    #[inline(always)]
    pub fn update<const N: usize>(
        &mut self,
        index: usize,
        skip: u64,
        change: impl Fn(usize, u64) -> u64,
    ) -> Lanes<u64> {
        let (Access { space, lanes, addresses, .. }, mut olds) = (self.accesses[index], [0; LANES]);
        for lane in members(lanes) {
            let (address, mut old) = (addresses[lane].wrapping_add(skip), [0; N]);
            self.read(space, lane, address, &mut old);
            olds[lane] = word(old);
            self.write(space, lane, address, &change(lane, olds[lane]).to_le_bytes()[..N]);
        }
        olds
    }

    /// The shared memory of the block that is running.
    pub fn own_shared(&self) -> &[u8] {
        let start = self.cluster.map_or(0, |cluster| cluster.start_of(cluster.running));
        &self.shared[start as usize..][..self.shared_bytes]
    }

    pub fn stack(&mut self, lane: usize) -> &mut Vec<u8> {
        &mut self.local[self.warp * LANES + lane]
    }

    #[inline(always)]
    fn bank(&self, space: Space, lane: usize) -> &[u8] {
        match space {
            Space::Shared => &self.shared,
            Space::Const => &self.constant,
            Space::Param => &self.params,
            Space::Local | Space::Argument => &self.local[self.warp * LANES + lane],
            Space::Global | Space::Generic => &[],
        }
    }
}

/// Where each lane's bytes lie in their buffer, `skip` bytes on.
#[inline(always)]
fn offsets(access: &Access, skip: u64) -> Lanes<u64> {
    each_lane(|lane| offset_in_region(access.addresses[lane].wrapping_add(skip)))
}

#[inline(always)]
fn strides_by(access: &Access, stride: u64) -> bool {
    let mut differences = 0;
    for (lane, address) in access.addresses.iter().enumerate() {
        differences |= address.wrapping_sub(stride.wrapping_mul(lane as u64)) ^ access.addresses[0];
    }
    differences == 0
}

#[inline(always)]
fn word_at<W: Word, const N: usize>(words: &[[u8; N]], offset: u64) -> W {
    words.get(offset as usize / N).map_or(W::default(), |bytes| word(*bytes))
}

#[inline(always)]
fn word<W: Word, const N: usize>(bytes: [u8; N]) -> W {
    let mut padded = [0; 8];
    padded[..N].copy_from_slice(&bytes);
    W::truncate(u64::from_le_bytes(padded))
}
