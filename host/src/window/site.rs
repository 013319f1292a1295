//! The call site of an offending call.

use std::path::Path;

use gpu_ledger_driver::Offender;
use gpu_ledger_report::CallSite;

pub(super) fn resolve(offender: &Offender) -> CallSite {
    let mut site = CallSite::new(offender.call, offender.op);
    site.counters = offender.counters;
    if let Some(caller) = offender.caller() {
        site.function.clone_from(&caller.function);
        site.file = caller.file.as_ref().map(Path::new).map(shortened);
        (site.line, site.column) = (caller.line, caller.column);
    }
    site
}

fn shortened(file: &Path) -> String {
    let here = std::env::current_dir()
        .ok()
        .filter(|here| here.parent().is_some());
    let relative = here.and_then(|here| file.strip_prefix(here).ok());
    relative.unwrap_or(file).to_string_lossy().into_owned()
}
