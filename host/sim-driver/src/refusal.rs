//! How a call fails.

use gpu_ledger_abi::{Status, status};

/// Why a call fails.
pub(crate) struct Refusal {
    pub(crate) code: Status,
    pub(crate) detail: String,
}

pub(crate) type Result<T = (), E = Refusal> = std::result::Result<T, E>;

impl From<gpu_ledger_sim::Error> for Refusal {
    fn from(error: gpu_ledger_sim::Error) -> Self {
        refusal(error.code(), error.to_string())
    }
}

pub(crate) fn refusal(code: Status, detail: impl Into<String>) -> Refusal {
    let detail = detail.into();
    Refusal { code, detail }
}

pub(crate) fn invalid(detail: impl Into<String>) -> Refusal {
    refusal(status::INVALID_VALUE, detail)
}

pub(crate) fn unsupported(what: &str) -> Refusal {
    let detail = format!("the simulator does not support {what}");
    refusal(status::NOT_SUPPORTED, detail)
}

pub(crate) fn check_flags(flags: u32, known: u32) -> Result {
    match flags & !known {
        0 => Ok(()),
        unknown => Err(invalid(format!("the flags {unknown:#x} mean nothing here"))),
    }
}
