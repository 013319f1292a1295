//! One process's messages, added up for the whole process and for each of its NVTX ranges.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use gpu_ledger_core::{Counter, CounterSet, Gap, Op};
use gpu_ledger_driver::Signal;
use gpu_ledger_driver::channel::Message;
use gpu_ledger_report::{CallSite, Event, KernelStats, SignalCounter, Span, WindowReport};

use super::audit::Audit;

const MAX_FALLBACK_REASONS: usize = 16;

/// How a process ended.
pub(super) enum End {
    /// It is the program itself, whose status the audit has.
    Program,
    Exited(u8),
    Killed,
    StillRunning,
}

pub(super) struct Process {
    pid: u32,
    program: String,
    /// Whether it has started the copy of the boundary that it links, and the one that we supply.
    started: [bool; 2],
    simulated: bool,
    /// Whether the simulator of each copy holds launches that have not run.
    queued: [bool; 2],
    /// Whether some never will.
    dropped_launches: bool,
    /// Why any of its calls may have gone unseen.
    blind_spot: Option<Gap>,
    kernels: HashMap<u32, Arc<str>>,
    occurrences: HashMap<String, u64>,
    /// The whole process, and then its ranges in the order in which they opened.
    accounts: Vec<Account>,
    /// NVTX's id of each open range, with its account.
    open: Vec<(u64, usize)>,
    /// The accounts of closed ranges, in the order in which they closed.
    closed: Vec<usize>,
    /// The closed ranges in which the last call began.
    late: Vec<usize>,
}

struct Account {
    report: WindowReport,
    order: SignalCounter,
    opened: u64,
    closed: u64,
}

impl Account {
    fn new(name: &str, opened: u64) -> Self {
        Self {
            report: WindowReport::new(name),
            order: SignalCounter::default(),
            opened,
            closed: u64::MAX,
        }
    }

    fn record(&mut self, site: &CallSite, op: Op, kernel: Option<&Arc<str>>) {
        self.report.tally.record(op);
        self.order.record(op);
        self.report.add_site(site.clone());
        if let Some(name) = kernel {
            let kernels = &mut self.report.kernels;
            match kernels.iter_mut().find(|known| known.name == *name) {
                Some(known) => known.count += 1,
                None => kernels.push(KernelStats::new(Arc::clone(name), 1, None)),
            }
        }
    }
}

pub(super) fn note_gap(report: &mut WindowReport, gap: Gap, counters: CounterSet, detail: &str) {
    report.tally.note_gap(gap, counters);
    (report.gap_details.entry(gap)).or_insert_with(|| detail.into());
}

impl Process {
    pub(super) fn new(pid: u32) -> Self {
        Self {
            pid,
            program: String::new(),
            started: [false; 2],
            simulated: false,
            queued: [false; 2],
            dropped_launches: false,
            blind_spot: None,
            kernels: HashMap::new(),
            occurrences: HashMap::new(),
            accounts: vec![Account::new("total", 0)],
            open: Vec::new(),
            closed: Vec::new(),
            late: Vec::new(),
        }
    }

    pub(super) fn take(&mut self, message: Message<'_>, audit: &mut Audit) {
        match message {
            Message::Program(name) => {
                // After an `exec`, ids start anew.
                self.close_all(audit.latest());
                self.kernels.clear();
                self.drop_launches();
                self.program = name.into();
            }
            Message::Started { simulated, linked } => {
                self.started[usize::from(!linked)] = true;
                self.simulated = simulated;
                audit.started(simulated);
            }
            Message::Queued { any, linked } => self.queued[usize::from(!linked)] = any,
            Message::Call {
                name,
                op,
                start,
                nanos,
                caller,
            } => {
                let mut site = CallSite::new(name, op);
                if let Some(caller) = caller {
                    (site.file, site.line) = (Some(audit.shorten(caller.file)), Some(caller.line));
                    site.function = caller.function.map(String::from);
                }
                self.call(&site, op, start, audit.span(start, nanos), audit);
            }
            Message::Kernel { id, name } => drop(self.kernels.insert(id, name.into())),
            Message::Gap {
                gap,
                counters,
                detail,
            } => self.for_current(|report| note_gap(report, gap, counters, detail)),
            Message::Signal { index, amount } => match Signal::ALL.get(index) {
                Some(Signal::FailedCalls) => self.for_current(|report| report.failed_calls += 1),
                Some(Signal::OwnSyncs) => self.for_current(|report| {
                    report.own_syncs = report.own_syncs.saturating_add(amount);
                }),
                Some(Signal::LongestQueryRun) => self.for_current(|report| {
                    let longest = &mut report.signals.longest_query_run;
                    *longest = amount.max(*longest);
                }),
                // The rest follow from the calls, or need the bytes that were copied.
                _ => {}
            },
            Message::FallbackReason(reason) => self.for_current(|report| {
                let reasons = &mut report.fallback_reasons;
                if reasons.len() < MAX_FALLBACK_REASONS && !reasons.iter().any(|r| r == reason) {
                    reasons.push(reason.into());
                }
            }),
            Message::Failed(error) => audit.failed_call(error),
            Message::CannotAudit(reason) => {
                self.blind_spot.get_or_insert(Gap::OtherDriverClient);
                audit.cannot_audit(&self.to_string(), reason);
            }
            Message::Open { range, name, at } if audit.admit_window(self.open.len()) => {
                let occurrence = self.occurrences.entry(name.into()).or_default();
                *occurrence += 1;
                let mut account = Account::new(name, at);
                account.report.occurrence = *occurrence;
                self.open.push((range, self.accounts.len()));
                self.accounts.push(account);
            }
            Message::Open { .. } => {}
            Message::Close { range, at } => {
                if let Some(place) = self.open.iter().rposition(|&(id, _)| id == range) {
                    let (_, index) = self.open.remove(place);
                    self.accounts[index].closed = at;
                    self.closed.push(index);
                }
            }
        }
    }

    pub(super) fn lose_records(&mut self, audit: &mut Audit) {
        self.blind_spot.get_or_insert(Gap::LostRecords);
        audit.lose(format!("The records of {self} are damaged."));
    }

    /// A call belongs to the ranges in which it began. It is reported when it returns, and by then
    /// another thread may have closed them.
    fn call(&mut self, site: &CallSite, op: Op, start: u64, span: Span, audit: &mut Audit) {
        let closed = self.closed.iter().rev().copied();
        self.late.clear();
        (self.late).extend(closed.take_while(|&index| self.accounts[index].closed > start));
        self.late
            .retain(|&index| self.accounts[index].opened <= start);

        let kernel = match op {
            Op::Launch { kernel, .. } => {
                let unnamed = || "(other kernels)".into();
                Some(&*self.kernels.entry(kernel).or_insert_with(unnamed))
            }
            _ => None,
        };
        for index in current(&self.open, &self.late) {
            let account = &mut self.accounts[index];
            if account.opened <= start {
                account.record(site, op, kernel);
            }
        }
        let label = kernel.map_or_else(|| site.call.as_str().into(), Arc::clone);
        audit.add_event(Event::new(op, label, span));
    }

    fn for_current(&mut self, change: impl Fn(&mut WindowReport)) {
        for index in current(&self.open, &self.late) {
            change(&mut self.accounts[index].report);
        }
    }

    fn drop_launches(&mut self) {
        self.dropped_launches |= std::mem::take(&mut self.queued).contains(&true);
    }

    fn close_all(&mut self, at: u64) {
        for (_, index) in self.open.drain(..) {
            self.accounts[index].closed = at;
            self.closed.push(index);
        }
    }

    pub(super) fn finish(mut self, end: End, audit: &mut Audit) {
        let whole = &self.accounts[0].report;
        let used_device = self.started != [false; 2] || whole.tally.saw_device_work();
        let cut_short = match end {
            End::Exited(0) => None,
            End::Program => audit.program_failure(),
            End::Exited(status) => Some(format!("{self} exited with status {status}")),
            End::Killed => Some(format!("{self} crashed or was killed")),
            End::StillRunning => Some(format!("{self} was still running")),
        };
        if let Some(how) = cut_short.filter(|_| used_device || !self.open.is_empty()) {
            self.late.clear();
            self.for_current(|report| note_gap(report, Gap::Interrupted, CounterSet::ALL, &how));
            audit.interrupt(&how);
        }
        self.close_all(audit.latest());
        self.drop_launches();

        let gaps = self.gaps_of_all(used_device);
        let mut reports = self.accounts.into_iter().map(|mut account| {
            let report = &mut account.report;
            for (gap, counters, detail) in &gaps {
                note_gap(report, *gap, *counters, detail);
            }
            report.signals.merge(&account.order.signals());
            report.process = Some(self.pid.into());
            let nanos = account.closed.saturating_sub(account.opened);
            report.span = Some(audit.span(account.opened, nanos));
            account.report
        });
        let (whole, windows) = (reports.next(), reports.collect());
        audit.add_process(whole, windows);
    }

    /// What holds for the process, and so for each of its ranges.
    fn gaps_of_all(&self, used_device: bool) -> Vec<(Gap, CounterSet, String)> {
        let blind = self
            .blind_spot
            .map(|gap| (gap, CounterSet::ALL, self.to_string()));
        let mut gaps = Vec::from_iter(blind);
        // A fault shows at a later call, which may be outside the range that launched the kernel.
        if let Some(fault) = self.accounts[0].report.gap_details.get(&Gap::DeviceFault) {
            gaps.push((Gap::DeviceFault, CounterSet::ALL, fault.clone()));
        }
        if self.dropped_launches {
            let detail = format!("{self} ended before its kernels had run; wait for them first");
            gaps.push((Gap::Interrupted, CounterSet::ALL, detail));
        }
        if used_device && !self.started[0] {
            let detail = "only a program that links gpu-ledger can declare a fallback";
            gaps.push((Gap::NotCarried, Counter::CpuFallbacks.into(), detail.into()));
        }
        // On the simulator each copy has a device of its own, and they share no memory.
        if self.started == [true; 2] && !self.simulated {
            let detail = "the program links gpu-ledger and also loads libcuda.so.1, and neither \
                          knows which memory the other has pinned";
            gaps.push((Gap::HostMemory, CounterSet::HOST_TRANSFERS, detail.into()));
        }
        gaps
    }
}

/// The accounts that a message concerns.
fn current<'a>(open: &'a [(u64, usize)], late: &'a [usize]) -> impl Iterator<Item = usize> + 'a {
    let open = open.iter().map(|&(_, index)| index);
    [0].into_iter().chain(open).chain(late.iter().copied())
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} ({})", self.pid, self.program)
    }
}
