//! User objects: destructors that run when the program and all graphs have let go of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpu_ledger_abi::{Handle, Ptr};

use crate::handles;
use crate::refusal::{Result, invalid};

struct UserObject {
    destroy: unsafe extern "C" fn(Ptr),
    data: usize,
}

impl Drop for UserObject {
    fn drop(&mut self) {
        let (destroy, data) = (self.destroy, self.data);
        // On a thread of its own, as with NVIDIA's driver: it may wait for a lock of the caller's.
        // SAFETY: the program gave the function for this data.
        std::thread::spawn(move || unsafe { destroy(data as Ptr) });
    }
}

/// The references of one owner, each with its count.
#[derive(Clone, Default)]
pub(super) struct References(BTreeMap<Handle, (Arc<UserObject>, u64)>);

impl References {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// # Safety
    /// `destroy` is null or a `CUhostFn`, which takes `data` on any thread.
    pub(super) unsafe fn create(
        &mut self,
        data: Ptr,
        destroy: Ptr,
        count: u32,
        flags: u32,
    ) -> Result<Handle> {
        const NO_DESTRUCTOR_SYNC: u32 = 1;
        // SAFETY: passed on from the caller.
        let destroy =
            unsafe { std::mem::transmute::<Ptr, Option<unsafe extern "C" fn(Ptr)>>(destroy) };
        let Some(destroy) = destroy.filter(|_| count != 0 && flags == NO_DESTRUCTOR_SYNC) else {
            return Err(invalid(
                "a user object needs a destructor, a reference and CU_USER_OBJECT_NO_DESTRUCTOR_SYNC",
            ));
        };
        let (handle, data) = (handles::fresh(), data as usize);
        self.0.insert(
            handle,
            (Arc::new(UserObject { destroy, data }), count.into()),
        );
        Ok(handle)
    }

    /// `count` new references to an object that this owner holds.
    pub(super) fn share(&self, handle: Handle, count: u32) -> Result<Self> {
        let found = self.0.get(&handle).filter(|_| count != 0);
        let (object, _) =
            found.ok_or_else(|| invalid("that is not a held user object, or the count is 0"))?;
        Ok(Self([(handle, (Arc::clone(object), count.into()))].into()))
    }

    pub(super) fn add(&mut self, more: Self) {
        for (handle, (object, count)) in more.0 {
            self.0.entry(handle).or_insert((object, 0)).1 += count;
        }
    }

    pub(super) fn release(&mut self, handle: Handle, count: u32) -> Result {
        let found = self
            .0
            .get_mut(&handle)
            .filter(|(_, held)| (1..=*held).contains(&count.into()));
        let (_, held) = found.ok_or_else(|| {
            invalid(format!(
                "{count} references to that user object are not held"
            ))
        })?;
        *held -= u64::from(count);
        if *held == 0 {
            self.0.remove(&handle);
        }
        Ok(())
    }
}
