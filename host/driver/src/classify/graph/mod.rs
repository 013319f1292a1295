//! Graphs. When one is instantiated, its nodes are read back from the driver, so it does not matter how
//! it was built. That copy follows each update, and a launch counts what its nodes do.

mod building;
mod launch;
mod plans;
mod work;

pub(super) use building::{
    begin_capture, clone, describe_node, destroy, destroy_node, end_capture,
};
pub(super) use launch::launch;
pub(super) use plans::{destroy_exec, enable_node, instantiate, update, update_node};
