//! Finds bytes that cross the bus twice, by their hash.

use std::hash::{DefaultHasher, Hasher};

const SLOTS: usize = 4096;

/// The hashes of recent uploads and downloads. A newer one may push out an older one, so a repeat
/// can be missed, but the memory is fixed.
pub(super) struct Contents {
    uploads: Box<[u64]>,
    downloads: Box<[u64]>,
}

/// Where the bytes of an upload were seen before.
pub(super) struct Seen {
    pub(super) uploaded: bool,
    pub(super) downloaded: bool,
}

impl Default for Contents {
    fn default() -> Self {
        Self {
            uploads: vec![0; SLOTS].into(),
            downloads: vec![0; SLOTS].into(),
        }
    }
}

pub(super) fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

impl Contents {
    pub(super) fn upload(&mut self, hash: u64) -> Seen {
        let slot = hash as usize % SLOTS;
        let uploaded = std::mem::replace(&mut self.uploads[slot], hash) == hash;
        Seen {
            uploaded,
            downloaded: self.downloads[slot] == hash,
        }
    }

    pub(super) fn download(&mut self, hash: u64) {
        self.downloads[hash as usize % SLOTS] = hash;
    }
}
