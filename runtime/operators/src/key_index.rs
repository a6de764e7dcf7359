//! Finds slots by 32 bits of their keys' hashes, with linear probing.
//!
//! A library's table keeps its tags apart from its buckets, so a lookup in a large one misses the cache twice, and
//! it cannot be asked where a lookup will go. Here it is one line of memory, which a caller can fetch beforehand.

pub type Slot = u32;

const VACANT: Bucket = Bucket { hash: 0, slot: Slot::MAX };
const LEAST_BUCKETS: usize = 4;
const SPREAD: usize = 8;
const MOST_SPREAD_BUCKETS: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Bucket {
    hash: u32,
    slot: Slot,
}

#[derive(Default)]
pub struct KeyIndex {
    /// Their number is zero or a power of two, and at most five eighths are taken.
    buckets: Vec<Bucket>,
    len: usize,
}

impl KeyIndex {
    /// Leaves most buckets of a small index vacant, so that the first that a lookup tries nearly always settles it.
    pub fn spread_out(&mut self) {
        while self.buckets.len() < (self.len * SPREAD).min(MOST_SPREAD_BUCKETS) {
            self.grow();
        }
    }

    /// Reads each hash's first bucket. No read waits for another, so their cache misses overlap.
    pub fn warm(&self, hashes: &[u32]) {
        std::hint::black_box(hashes.iter().fold(0, |all, hash| all ^ self.buckets[self.home(*hash)].slot));
    }

    #[inline]
    pub fn find(&self, hash: u32, is_key: impl Fn(Slot) -> bool) -> Option<Slot> {
        (self.len > 0).then(|| self.probe(hash, is_key).ok())?.map(|place| self.buckets[place].slot)
    }

    /// Returns the key's slot if it has one, and else gives it `unused`.
    #[inline]
    pub fn find_or_insert(&mut self, hash: u32, is_key: impl Fn(Slot) -> bool, unused: Slot) -> Option<Slot> {
        if (self.len + 1) * 8 > self.buckets.len() * 5 {
            self.grow();
        }
        match self.probe(hash, is_key) {
            Ok(place) => return Some(self.buckets[place].slot),
            Err(vacant) => self.buckets[vacant] = Bucket { hash, slot: unused },
        }
        self.len += 1;
        None
    }

    /// Later buckets move up into the gap, so that there are no tombstones.
    pub fn remove(&mut self, hash: u32, slot: Slot) {
        let Ok(mut gap) = self.probe(hash, |other| other == slot) else { return };
        let (mask, mut place) = (self.buckets.len() - 1, gap);
        loop {
            place = (place + 1) & mask;
            let bucket = self.buckets[place];
            if bucket == VACANT {
                break;
            }
            if place.wrapping_sub(self.home(bucket.hash)) & mask >= place.wrapping_sub(gap) & mask {
                self.buckets[std::mem::replace(&mut gap, place)] = bucket;
            }
        }
        self.buckets[gap] = VACANT;
        self.len -= 1;
    }

    /// Its cost grows with the slots that it held, not with the most that it ever did.
    pub fn clear(&mut self) {
        self.buckets.truncate((self.len * SPREAD).next_power_of_two().max(LEAST_BUCKETS));
        self.buckets.fill(VACANT);
        self.len = 0;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn memory_bytes(&self) -> usize {
        self.buckets.capacity() * size_of::<Bucket>()
    }

    /// By the top bits, so that growing reads and writes memory in order.
    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.buckets.len() as u64) >> 32) as usize
    }

    /// The key's place, or else the vacant one where it belongs.
    #[inline]
    fn probe(&self, hash: u32, is_key: impl Fn(Slot) -> bool) -> Result<usize, usize> {
        let mut place = self.home(hash);
        loop {
            match self.buckets[place] {
                VACANT => return Err(place),
                bucket if bucket.hash == hash && is_key(bucket.slot) => return Ok(place),
                _ => place = (place + 1) & (self.buckets.len() - 1),
            }
        }
    }

    #[cold]
    fn grow(&mut self) {
        let count = (self.buckets.len() * 2).max(LEAST_BUCKETS);
        for bucket in std::mem::replace(&mut self.buckets, vec![VACANT; count]) {
            if bucket != VACANT {
                let (Ok(place) | Err(place)) = self.probe(bucket.hash, |_| false);
                self.buckets[place] = bucket;
            }
        }
    }
}
