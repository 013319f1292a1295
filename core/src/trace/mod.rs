//! The five trace structs.

pub(crate) mod dispatch;
pub(crate) mod execution;
pub(crate) mod final_result;
mod residency;
pub(crate) mod timing;
pub(crate) mod transfer_budget;
