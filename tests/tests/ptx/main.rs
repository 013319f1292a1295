//! The simulator's tests of what PTX means, run through the driver. On a GPU they show that the
//! results which the simulator is held to are the hardware's.

#[path = "../../../host/sim/tests/sim/conformance/mod.rs"]
mod conformance;
#[path = "../../../host/sim/tests/sim/forms.rs"]
mod forms;
mod harness;
#[path = "../../../host/sim/tests/sim/instructions/mod.rs"]
mod instructions;
#[path = "../../../host/sim/tests/sim/optimised.rs"]
mod optimised;
#[path = "../../../host/sim/tests/sim/tensor_cores.rs"]
mod tensor_cores;
