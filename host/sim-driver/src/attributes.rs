//! The launch attributes of a stream or of a kernel node. They are kept, and change nothing.

use std::collections::BTreeMap;

use crate::refusal::{Result, invalid};

/// A `CUlaunchAttributeValue`.
pub(crate) type AttributeValue = [u32; 16];

pub(crate) const PRIORITY: i32 = 8;

#[derive(Clone, Default)]
pub(crate) struct Attributes(BTreeMap<i32, AttributeValue>);

impl Attributes {
    pub(crate) fn get(&self, id: i32) -> Result<AttributeValue> {
        /// The window of the access policy, the policy of synchronisation, the priority, the memory
        /// domains, the shared memory's carve-out and NVLink's scheduling.
        const HINTS: [i32; 7] = [1, 3, PRIORITY, 9, 10, 14, 16];
        match HINTS.contains(&id) {
            true => Ok(self.0.get(&id).copied().unwrap_or_default()),
            false => Err(invalid(format!("attribute {id} means nothing here"))),
        }
    }

    pub(crate) fn set(&mut self, id: i32, value: AttributeValue) -> Result {
        self.get(id).map(|_| _ = self.0.insert(id, value))
    }
}

/// A value that is one number.
pub(crate) fn number(first: u32) -> AttributeValue {
    std::array::from_fn(|index| if index == 0 { first } else { 0 })
}
