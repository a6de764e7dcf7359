//! How one process's memory is shared out. Nearly half is left for rows on their way.

use std::sync::{Arc, OnceLock};

use rocksdb::{Cache, WriteBufferManager};

/// Larger files would only make one upload, and one retry, longer.
pub const MOST_FILE_BYTES: usize = 8 << 20;
/// From this size on, no snapshot merges a file only to shorten the list.
pub const LARGE_FILE_BYTES: usize = 2 << 20;
const LEAST_FILE_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Budget {
    limit: usize,
    /// One for each stateful operator of each task.
    stores: usize,
    /// One for each sink of each task.
    writers: usize,
    for_disks: Arc<OnceLock<(Cache, WriteBufferManager)>>,
}

impl Budget {
    /// It shares out the least of `limit`, the container's memory and the machine's.
    pub fn new(limit: Option<u64>, stores: usize, writers: usize) -> Self {
        let limit = limit.into_iter().chain(visible_memory()).min().unwrap_or(1 << 30);
        Self {
            limit: limit as usize,
            stores: stores.max(1),
            writers: writers.max(1),
            for_disks: Arc::default(),
        }
    }

    /// For one operator's hot table. Half as much again may be on its way to disk.
    pub fn room(&self) -> usize {
        self.limit / 5 / self.stores
    }

    /// For all changelogs that are being uploaded.
    pub fn uploads(&self) -> usize {
        self.limit / 16
    }

    /// For the files that one sink's writer is building, and as much for those that it is uploading.
    pub fn writer(&self) -> usize {
        self.limit / 16 / self.writers
    }

    /// The size at which a changelog is cut.
    pub fn slice(&self) -> usize {
        (self.room() / 8).clamp(LEAST_FILE_BYTES, MOST_FILE_BYTES)
    }

    /// All of the process's databases share these, and their write buffers count against the cache.
    pub(crate) fn for_disks(&self) -> &(Cache, WriteBufferManager) {
        self.for_disks.get_or_init(|| {
            let bytes = (self.limit / 10).max(8 << 20);
            let cache = Cache::new_lru_cache(bytes);
            (cache.clone(), WriteBufferManager::new_write_buffer_manager_with_cache(bytes / 4, false, cache))
        })
    }
}

/// The allocator keeps what a spilled table has freed, and the process would then outgrow its limit.
pub(crate) fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn visible_memory() -> impl Iterator<Item = u64> {
    let read = |path: &str| std::fs::read_to_string(path).ok();
    let of_container = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
        .map(|path| read(path)?.trim().parse().ok());
    let kibibytes =
        read("/proc/meminfo").and_then(|text| text.split_whitespace().nth(1)?.parse::<u64>().ok());
    of_container.into_iter().flatten().chain(kibibytes.map(|kibibytes| kibibytes << 10))
}
