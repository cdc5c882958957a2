//! Names, numbers and addresses drawn from a seed, so that no planner can know them beforehand.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::ops::Range;

const PLACES: &[&str] = &[
    "akl", "ams", "arn", "atl", "bcn", "bog", "bru", "cph", "cpt", "den", "dub", "fra", "gru", "hel", "hkg", "icn",
    "lis", "lon", "mad", "mel", "mia", "muc", "nbo", "nrt", "osl", "prg", "scl", "sea", "sin", "vie", "waw", "zrh",
];
const PORT_STEMS: &[&str] = &["eth", "ens", "swp", "eno"];

/// Never gives the same place, subnet or AS twice.
pub(crate) struct Draw {
    random: fastrand::Rng,
    used: HashSet<(&'static str, u32)>,
}

impl Draw {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), used: HashSet::new() }
    }

    /// A number that `pool` has not given yet. Every pool is many times larger than a topology needs.
    pub fn fresh(&mut self, pool: &'static str, range: Range<u32>) -> u32 {
        loop {
            let number = self.number(range.clone());
            if self.used.insert((pool, number)) {
                return number;
            }
        }
    }

    pub fn number(&mut self, range: Range<u32>) -> u32 {
        self.random.u32(range)
    }

    pub fn place(&mut self) -> &'static str {
        PLACES[self.fresh("place", 0..PLACES.len() as u32) as usize]
    }

    pub fn port_stem(&mut self) -> &'static str {
        PORT_STEMS[self.number(0..PORT_STEMS.len() as u32) as usize]
    }

    pub fn private_as(&mut self) -> u32 {
        self.fresh("as", 64600..65500)
    }

    /// The first address of a /24 in 10.0.0.0/8 that shares its /16 with no other.
    pub fn subnet(&mut self) -> Ipv4Addr {
        Ipv4Addr::new(10, self.fresh("subnet", 1..250) as u8, self.number(0..250) as u8, 0)
    }

    pub fn mac(&mut self) -> String {
        let [a, b, c, d] = self.fresh("mac", 0..u32::MAX).to_be_bytes();
        format!("02:4c:{a:02x}:{b:02x}:{c:02x}:{d:02x}")
    }
}

#[cfg(feature = "live")]
impl Draw {
    pub fn chance(&mut self, percent: u32) -> bool {
        self.number(0..100) < percent
    }

    /// The same on machines of any word size.
    pub fn index(&mut self, count: usize) -> usize {
        self.number(0..count as u32) as usize
    }

    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.index(choices.len())]
    }

    pub fn weighted<'a, T>(&mut self, choices: &'a [(u32, T)]) -> &'a T {
        let mut left = self.number(0..choices.iter().map(|(weight, _)| weight).sum());
        let mut index = 0;
        while left >= choices[index].0 {
            left -= choices[index].0;
            index += 1;
        }
        &choices[index].1
    }
}
