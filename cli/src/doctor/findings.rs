//! The results of `zepi doctor`, and their output as a table or as JSON.

use serde::Serialize;

use crate::installation::REINSTALL;
use crate::problem::Problem;

/// What the doctor checks, in the order in which it is printed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Zepi,
    Variables,
    Program,
    Runtime,
    AllowList,
    Selector,
    Loader,
    Driver,
    RenderNode,
    Nvrtc,
    Opencl,
    Device,
    Kernel,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    Skipped,
    /// A program runs, but perhaps not as meant.
    Warning,
    /// No program runs with these options.
    Failed,
}

#[derive(Serialize)]
struct Finding {
    step: Step,
    status: Status,
    text: String,
    remedy: Option<String>,
}

#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, step: Step, status: Status, text: &str, remedy: Option<&str>) {
        let at = self.0.partition_point(|earlier| earlier.step <= step);
        let finding = Finding {
            step,
            status,
            text: one_line(text),
            remedy: remedy.map(one_line),
        };
        self.0.insert(at, finding);
    }

    pub fn ok(&mut self, step: Step, text: impl AsRef<str>) {
        self.add(step, Status::Ok, text.as_ref(), None);
    }

    pub fn skip(&mut self, step: Step, why: impl AsRef<str>) {
        self.add(step, Status::Skipped, why.as_ref(), None);
    }

    pub fn note(&mut self, step: Step, status: Status, problem: Problem) {
        self.add(step, status, &problem.cause, Some(&problem.remedy));
    }

    pub fn fail(&mut self, step: Step, problem: Problem) {
        self.note(step, Status::Failed, problem);
    }

    /// Records an error. If it is not a [`Problem`] with a remedy of its own, the remedy is to
    /// reinstall.
    pub fn fail_with(&mut self, step: Step, error: anyhow::Error) {
        let plain = |error| Problem::new(format!("{error:#}"), REINSTALL);
        self.fail(step, error.downcast().unwrap_or_else(plain));
    }

    pub fn has(&self, step: Step) -> bool {
        self.0.iter().any(|finding| finding.step == step)
    }

    pub fn failures(&self) -> usize {
        let failed = |finding: &&Finding| finding.status == Status::Failed;
        self.0.iter().filter(failed).count()
    }

    pub fn json(&self) -> String {
        let report = serde_json::json!({
            "version": env!("CARGO_PKG_VERSION"),
            "ok": self.failures() == 0,
            "findings": self.0,
        });
        format!("{report:#}\n")
    }

    pub fn table(&self) -> String {
        let mut table = String::new();
        for finding in &self.0 {
            let status = match finding.status {
                Status::Failed => "FAILED".into(),
                other => name(other),
            };
            table += &format!("{status:9}{:13}{}\n", name(finding.step), finding.text);
            if let Some(remedy) = &finding.remedy {
                table += &format!("{:9}{:13}{remedy}\n", "", "  remedy:");
            }
        }
        match self.failures() {
            0 => table + "\nNothing failed.\n",
            count => table + &format!("\n{count} failed.\n"),
        }
    }
}

fn name(word: impl Serialize) -> String {
    let word = serde_json::to_value(word).unwrap_or_default();
    word.as_str().unwrap_or_default().into()
}

/// Paths and other libraries' messages may hold line breaks, and codes for the terminal.
fn one_line(text: &str) -> String {
    text.trim().replace(char::is_control, " ")
}
