//! The tightest budget that a good run meets.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use gpu_ledger_core::{Counter, Unit, Verdict};

use super::apply::matcher;
use super::{BudgetError, BudgetFile};
use crate::part::Part;
use crate::words::human;
use crate::{Report, printable};

/// How many kinds of window get a section when none is asked for by name.
const MAX_SECTIONS: usize = 12;

impl BudgetFile {
    /// The text of the tightest budget file that `run` passes, with comments. It leaves out times,
    /// and what was not measured in full.
    ///
    /// It has a section for each of `patterns` or, with none, for the busiest kinds of window. The
    /// first `skip` occurrences of each are warm-ups.
    pub fn tightest(mut run: Report, patterns: &[&str], skip: u64) -> Result<String, BudgetError> {
        let refusal = |cause| BudgetError::new(None, cause);
        // Several files may be ranks or runs of their own, so their sum has no least number of launches.
        let total = section(
            "[total]",
            "The whole run",
            &[Part::Full(&run.total)],
            run.ranks.is_empty(),
        );
        let rank = section(
            "[rank]",
            "Each file, on its own",
            &Vec::from_iter(run.ranks.iter().map(Part::Full)),
            true,
        );
        let mut sections = Vec::from_iter(total.into_iter().chain(rank));
        let mut unfit = Vec::new();
        for (index, pattern) in patterns.iter().enumerate() {
            let section = window_section(&run, pattern, skip).map_err(|why| {
                refusal(format!(
                    "the window \"{pattern}\" cannot be held to a budget: {why}"
                ))
            })?;
            sections.extend((!patterns[..index].contains(pattern)).then_some(section));
        }
        if patterns.is_empty() {
            let room = sections.len() + MAX_SECTIONS;
            // Each try scans every window, so the number of tries is bounded too.
            for (place, pattern) in busiest_patterns(&run)
                .iter()
                .enumerate()
                .take(8 * MAX_SECTIONS)
            {
                match window_section(&run, pattern, skip) {
                    Ok(section) => sections.push(section),
                    Err(why) if place < MAX_SECTIONS => {
                        unfit.push(format!("# No section for {}, as {why}.\n", quoted(pattern)));
                    }
                    Err(_) => {}
                }
                if sections.len() == room {
                    break;
                }
            }
        }
        if sections.is_empty() {
            return Err(refusal(
                "the run shows no device work that was measured in full, so no limit can be drawn from it".into(),
            ));
        }
        sections.extend((!unfit.is_empty()).then(|| unfit.concat()));
        let text = format!(
            "# The tightest budget that a good run met, written by `gpu-ledger budget`.\n\
             # Evidence: {}. Times are left out, since they vary from run to run.\n\
             # A bare value is a maximum. Check a run with: gpu-ledger check FILE --budget THIS_FILE\n\n{}",
            run.evidence.name(),
            sections.join("\n")
        );
        text.parse::<Self>()?.apply(&mut run);
        match run.verdict() {
            Some(Verdict::Pass) => Ok(text),
            _ => Err(refusal(
                "this run cannot pass any budget; `gpu-ledger check` on it says why".into(),
            )),
        }
    }
}

/// The section for `pattern`, or why the run would pass none.
fn window_section(run: &Report, pattern: &str, skip: u64) -> Result<String, &'static str> {
    if !run.kept_all(pattern) {
        return Err("the run had more windows than were kept");
    }
    let judged = judged(run, pattern, skip).filter(|judged| !judged.is_empty());
    let judged = judged.ok_or("it does not occur in every file after the warm-up")?;
    if !judged.iter().all(|window| window.tally().saw_device_work()) {
        return Err("an occurrence shows no device work");
    }
    let mut heading = format!("[window.{}]", quoted(pattern));
    if skip > 0 {
        heading += &format!("\nskip = {skip}");
    }
    let comment = format!("Each occurrence, on its own ({} seen)", judged.len());
    section(&heading, &comment, &judged, true).ok_or("none of its counters was measured in full")
}

/// A pattern for each family of windows, those with the most launches first.
fn busiest_patterns(report: &Report) -> Vec<String> {
    let mut families: HashMap<String, (u64, Option<&str>)> = HashMap::new();
    for window in report.all_windows() {
        let (launches, only_name) = families
            .entry(window.family())
            .or_insert((0, Some(window.name())));
        *launches = launches.saturating_add(window.tally().totals().launches);
        *only_name = only_name.filter(|name| *name == window.name());
    }
    let mut patterns: Vec<_> = families
        .into_iter()
        // A number that never changes is part of the name, but a step's number changes between runs.
        .map(|(family, (launches, only_name))| match only_name {
            Some(name) if !family.ends_with("#*") => (Reverse(launches), name.into()),
            _ => (Reverse(launches), family),
        })
        .collect();
    patterns.sort();
    patterns.into_iter().map(|(_, pattern)| pattern).collect()
}

/// The occurrences that a section would judge; `None` if a rank has none.
fn judged<'a>(report: &'a Report, pattern: &str, skip: u64) -> Option<Vec<Part<'a>>> {
    let mut is_warm_up = matcher(pattern, skip);
    let judged = Vec::from_iter(
        report
            .all_windows()
            .filter(|&it| is_warm_up(it) == Some(false)),
    );
    let ranks: HashSet<_> = judged.iter().filter_map(|window| window.rank()).collect();
    report
        .ranks
        .iter()
        .all(|rank| ranks.contains(&*rank.name))
        .then_some(judged)
}

/// The section that all of `parts` meet, if there is one that they pass.
fn section(heading: &str, comment: &str, parts: &[Part], has_floor: bool) -> Option<String> {
    if !parts.iter().all(|part| part.tally().saw_device_work()) {
        return None;
    }
    let (mut limits, mut unmeasured) = (String::new(), Vec::new());
    for counter in Counter::EVERY
        .iter()
        .copied()
        .filter(|counter| counter.unit() != Unit::Nanos)
    {
        let mut gaps = parts.iter().flat_map(|part| part.tally().gaps().iter());
        if let Some((gap, _)) = gaps.find(|(_, counters)| counters.contains(counter)) {
            unmeasured.push((gap, counter.name()));
            continue;
        }
        let done = |part: &Part| part.count(counter);
        let least = parts.iter().map(done).min()?;
        let most = parts
            .iter()
            .map(|part| done(part).saturating_add(part.denied().get(counter)))
            .max()?;
        let value = match counter.unit() {
            // Without a floor, work that moved to the CPU would pass.
            _ if counter == Counter::Launches && least > 0 => {
                format!(
                    "{{ min = {}, max = {} }}",
                    number(if has_floor { least } else { 1 }),
                    number(most)
                )
            }
            Unit::Bytes => size(most),
            _ => number(most),
        };
        limits += &format!("{counter} = {value}\n");
    }
    unmeasured.sort_by_key(|&(gap, _)| gap);
    let left_out = unmeasured.chunk_by(|a, b| a.0 == b.0).map(|group| {
        let names: Vec<_> = group.iter().map(|&(_, name)| name).collect();
        format!(
            "# Left out, as {}: {}\n",
            group[0].0.meaning(),
            names.join(", ")
        )
    });
    (!limits.is_empty()).then(|| {
        format!(
            "# {comment}.\n{heading}\n{limits}{}",
            String::from_iter(left_out)
        )
    })
}

fn number(value: u64) -> String {
    match value {
        ..10_000 => value.to_string(),
        _ => human(value, Unit::Count).replace(',', "_"),
    }
}

fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units
        .into_iter()
        .find(|&(shift, _)| bytes.trailing_zeros() >= shift && bytes >> shift < 1024)
    {
        _ if bytes < 1024 => number(bytes),
        Some((shift, unit)) => format!("\"{} {unit}\"", bytes >> shift),
        None => format!("{} # {}", number(bytes), human(bytes, Unit::Bytes)),
    }
}

/// `text` as a TOML string that is safe to show on a terminal.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|character| match character.to_string() {
        plain if plain == "\"" || plain == "\\" => format!("\\{plain}"),
        plain if printable(&plain) == plain => plain,
        _ => format!("\\u{:04X}", u32::from(character)),
    });
    format!("\"{}\"", String::from_iter(escaped))
}
