//! The report as JUnit XML: a test case for each check.

use std::io::{self, Write};

use gpu_ledger_core::{Counter, Verdict};

use super::overview::{evidence, headline};
use super::remarks::{Remark, Severity, missing, remarks};
use crate::part::Part;
use crate::words::printable;
use crate::{Evidence, Report, WindowReport};

struct Case {
    name: String,
    /// `None` for what was not judged.
    outcome: Option<Verdict>,
    message: String,
    lines: Vec<String>,
}

impl Report {
    /// Writes the report as JUnit XML. A check that fails is a `failure`, and one that is
    /// inconclusive an `error`, so that neither shows green. What was not judged is `skipped`.
    pub fn write_junit(&self, mut out: impl Write) -> io::Result<()> {
        let (outcomes, cases) = self.cases();
        let count = |outcome| outcomes.iter().filter(|&&found| found == outcome).count();
        let counts = format!(
            r#"name="gpu-ledger" tests="{}" failures="{}" errors="{}""#,
            outcomes.len(),
            count(Some(Verdict::Fail)),
            count(Some(Verdict::Inconclusive)),
        );
        let source = self.evidence.name();
        writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(out, "<testsuites {counts}>")?;
        writeln!(out, r#"  <testsuite {counts} skipped="{}">"#, count(None))?;
        writeln!(
            out,
            r#"    <properties><property name="evidence" value="{source}"/></properties>"#
        )?;
        for case in cases {
            let (name, message) = (escaped(&case.name), escaped(&case.message));
            let body = Vec::from_iter(case.lines.iter().map(|line| escaped(line))).join("\n");
            writeln!(
                out,
                r#"    <testcase classname="gpu-ledger.{source}" name="{name}">"#
            )?;
            match case.outcome {
                Some(Verdict::Fail) => writeln!(
                    out,
                    r#"      <failure type="fail" message="{message}">{body}</failure>"#
                ),
                Some(Verdict::Inconclusive) => writeln!(
                    out,
                    r#"      <error type="inconclusive" message="{message}">{body}</error>"#
                ),
                Some(Verdict::Pass) => writeln!(out, "      <system-out>{body}</system-out>"),
                None => writeln!(
                    out,
                    r#"      <skipped message="{message}"/><system-out>{body}</system-out>"#
                ),
            }?;
            writeln!(out, "    </testcase>")?;
        }
        let about = [evidence(self)].into_iter().chain(self.notes.clone());
        let about = Vec::from_iter(about.map(|line| escaped(&line))).join("\n");
        writeln!(out, "    <system-out>{about}</system-out>")?;
        writeln!(out, "  </testsuite>\n</testsuites>")
    }

    /// The outcome of each case, and the cases, whose texts are made one at a time.
    fn cases(&self) -> (Vec<Option<Verdict>>, impl Iterator<Item = Case>) {
        let is_case = |part: &Part| part.outcome().is_some() || part.is_warm_up();
        let parts = Vec::from_iter(self.parts().filter(is_case));
        let on_missing = Some(self.verdict_on_missing());
        let mut outcomes = Vec::from_iter(parts.iter().map(|part| part.outcome()));
        outcomes.extend(self.missing.iter().map(|_| on_missing));
        let absent = self.missing.iter().map(move |window| {
            let remark = missing(window);
            let place = window.rank.as_ref().map(|rank| format!(" in {rank}"));
            Case {
                name: format!("{} occurs{}", window.pattern, place.unwrap_or_default()),
                outcome: on_missing,
                lines: lines(&remark).collect(),
                message: remark.text,
            }
        });
        // The run as a whole may be worse than its parts, or have no budget at all.
        let outcome = self.outcome();
        let run = (outcomes.iter().max() != Some(&outcome)).then(|| Case {
            name: "run".into(),
            outcome,
            message: headline(self).1,
            ..self.case(&self.total)
        });
        outcomes.extend(run.as_ref().map(|run| run.outcome));
        let judged = parts.into_iter().map(|part| self.case(&part.expand()));
        (outcomes, judged.chain(absent).chain(run))
    }

    fn case(&self, window: &WindowReport) -> Case {
        let remarks = remarks(window);
        let causes = remarks
            .iter()
            .filter(|r| matches!(r.severity, Severity::Violation | Severity::Doubt));
        let counts = Counter::EVERY.iter().map(|&counter| {
            let is_simulated = counter == Counter::KernelNanos && self.evidence == Evidence::Sim;
            let clock = if is_simulated { " (simulator)" } else { "" };
            format!("{counter}={}{clock}", window.tally.totals().get(counter))
        });
        // Many CI systems show only what is inside a case.
        let is_whole_run = std::ptr::eq(window, &self.total);
        let notes = self.notes.iter().filter(|_| is_whole_run);
        Case {
            name: Part::Full(window).label(),
            outcome: Part::Full(window).outcome(),
            message: match window.expected {
                _ if window.warm_up => "warm-up".into(),
                Some(expected) => format!("{expected} was expected"),
                None => Vec::from_iter(causes.map(|remark| remark.text.as_str())).join("; "),
            },
            lines: remarks
                .iter()
                .flat_map(lines)
                .chain(notes.map(|note| format!("note: {note}")))
                .chain([Vec::from_iter(counts).join(" ")])
                .collect(),
        }
    }
}

fn lines(remark: &Remark) -> impl Iterator<Item = String> {
    let details = remark.details.iter().map(|detail| format!("    {detail}"));
    [format!("{}: {}", remark.severity.word(), remark.text)]
        .into_iter()
        .chain(details)
}

/// `text` for an attribute or an element. XML cannot hold most controls even as references.
fn escaped(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
