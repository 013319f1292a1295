//! The pools of the stream-ordered allocator. None caches anything, so all that one reserves is in use.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use gpu_ledger_abi::{
    AccessRule, Handle, MemoryLocation, Placement, PoolProperties, location_type, status,
};

use crate::ffi::Value::{self, Narrow, Wide};
use crate::refusal::{Result, invalid, refusal, unsupported};
use crate::{device, handles};

pub(crate) const DEFAULT: Handle = Handle(0xB0_0000_0000);
/// `CU_MEM_ALLOCATION_TYPE_PINNED`: memory that does not migrate.
pub(crate) const PINNED: i32 = 1;
/// `CU_MEM_ACCESS_FLAGS_PROT_READWRITE`.
pub(crate) const READ_WRITE: u32 = 3;

struct Pool {
    /// 0 for no limit.
    max_bytes: u64,
    /// The three ways of reuse.
    reuse: [u32; 3],
    release_threshold: u64,
    used: u64,
    /// Of what it reserved, and of what it used.
    high_water_marks: [u64; 2],
}

impl Pool {
    fn new(max_bytes: u64) -> Self {
        Self {
            max_bytes,
            reuse: [1; 3],
            release_threshold: 0,
            used: 0,
            high_water_marks: [0; 2],
        }
    }
}

struct Pools {
    live: BTreeMap<Handle, Pool>,
    /// The one behind `cuMemAllocAsync`.
    current: Handle,
}

impl Pools {
    fn get(&mut self, handle: Handle) -> Result<&mut Pool> {
        self.live.entry(DEFAULT).or_insert_with(|| Pool::new(0));
        (self.live.get_mut(&handle)).ok_or_else(|| invalid("that is not a live memory pool"))
    }
}

fn pools() -> MutexGuard<'static, Pools> {
    static POOLS: Mutex<Pools> = Mutex::new(Pools {
        live: BTreeMap::new(),
        current: DEFAULT,
    });
    POOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An allocation's share of its pool.
pub(crate) struct Lease {
    pub(crate) pool: Handle,
    bytes: u64,
}

impl Lease {
    pub(crate) fn new(handle: Handle, bytes: u64) -> Result<Self> {
        let mut pools = pools();
        let pool = pools.get(handle)?;
        let used = pool.used.saturating_add(bytes);
        if (1..used).contains(&pool.max_bytes) {
            let (most, used) = (pool.max_bytes, pool.used);
            let detail =
                format!("{bytes} bytes do not fit in a pool of {most}, with {used} in use");
            return Err(refusal(status::OUT_OF_MEMORY, detail));
        }
        pool.used = used;
        pool.high_water_marks = pool.high_water_marks.map(|mark| mark.max(used));
        Ok(Self {
            pool: handle,
            bytes,
        })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Ok(pool) = pools().get(self.pool) {
            pool.used = pool.used.saturating_sub(self.bytes);
        }
    }
}

/// Checks that memory of this `CUmemAllocationType` is to lie on the device.
pub(crate) fn check_place(kind: i32, location: &MemoryLocation) -> Result {
    const MANAGED: i32 = 2;
    match (kind, location.kind) {
        (PINNED, location_type::DEVICE) => device::of(location.id, ()),
        (PINNED, 2..=location_type::PART_OF_DEVICE) | (MANAGED, _) => Err(unsupported(
            "pools and physical memory that are managed, or not on the whole device",
        )),
        (_, place) => Err(invalid(format!(
            "there is no memory of type {kind} at a location of type {place}"
        ))),
    }
}

pub(crate) fn check_placement(placement: &Placement) -> Result {
    check_place(placement.kind, &placement.location)?;
    match placement.handle_types {
        0 => Ok(()),
        _ => Err(unsupported("sharing memory between processes")),
    }
}

pub(crate) fn create(properties: &PoolProperties) -> Result<Handle> {
    /// A limit is rounded up, as NVIDIA's driver grows a pool in steps.
    const STEP_BYTES: u64 = 32 << 20;
    check_placement(&properties.placement)?;
    let most = (properties.max_bytes as u64).checked_next_multiple_of(STEP_BYTES);
    let handle = handles::fresh();
    pools().live.insert(handle, Pool::new(most.unwrap_or(0)));
    Ok(handle)
}

/// Its allocations stay until they are freed.
pub(crate) fn destroy(handle: Handle) -> Result {
    let mut pools = pools();
    pools.get(handle)?;
    if handle == DEFAULT {
        return Err(invalid("the default pool cannot be destroyed"));
    }
    pools.live.remove(&handle);
    if pools.current == handle {
        pools.current = DEFAULT;
    }
    Ok(())
}

pub(crate) fn check(handle: Handle) -> Result {
    pools().get(handle).map(drop)
}

pub(crate) fn current() -> Handle {
    pools().current
}

pub(crate) fn set_current(handle: Handle) -> Result {
    let mut pools = pools();
    pools.get(handle)?;
    pools.current = handle;
    Ok(())
}

/// The value of a `CUmemPool_attribute`.
pub(crate) fn attribute(handle: Handle, number: i32) -> Result<Value> {
    let mut pools = pools();
    let pool = pools.get(handle)?;
    Ok(match number {
        1..=3 => Narrow(pool.reuse[number as usize - 1]),
        4 => Wide(pool.release_threshold),
        5 | 7 => Wide(pool.used),
        6 => Wide(pool.high_water_marks[0]),
        8 => Wide(pool.high_water_marks[1]),
        9 => Narrow(PINNED as u32),
        // The types of exported handles, the location's id, and decompression.
        10 | 11 | 14 => Narrow(0),
        12 => Narrow(location_type::DEVICE),
        13 => Wide(pool.max_bytes),
        15 => return Err(unsupported("locality domains")),
        _ => return Err(invalid(format!("there is no pool attribute {number}"))),
    })
}

/// # Safety
/// `value` holds the attribute's type.
pub(crate) unsafe fn set_attribute(handle: Handle, number: i32, value: *const u8) -> Result {
    // SAFETY: each is used only for the attributes of its width.
    let (narrow, wide) = unsafe {
        (
            || value.cast::<u32>().read_unaligned(),
            || value.cast::<u64>().read_unaligned(),
        )
    };
    let mut pools = pools();
    let pool = pools.get(handle)?;
    match number {
        1..=3 => pool.reuse[number as usize - 1] = narrow(),
        4 => pool.release_threshold = wide(),
        // These can only be reset.
        6 | 8 if wide() == 0 => pool.high_water_marks[usize::from(number == 8)] = pool.used,
        _ => return Err(invalid(format!("pool attribute {number} cannot be set so"))),
    }
    Ok(())
}

/// The device always has full access to its own pools.
pub(crate) fn access(handle: Handle, location: &MemoryLocation) -> Result<u32> {
    check(handle)
        .and(check_place(PINNED, location))
        .map(|()| READ_WRITE)
}

pub(crate) fn set_access(handle: Handle, rules: &[AccessRule]) -> Result {
    check(handle)?;
    rules
        .iter()
        .try_for_each(|rule| match access(handle, &rule.location)? == rule.flags {
            true => Ok(()),
            false => Err(refusal(
                status::INVALID_DEVICE,
                "a device keeps full access to its own pool",
            )),
        })
}
