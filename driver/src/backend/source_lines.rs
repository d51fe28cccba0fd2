//! What a finding says about an instrumented kernel: its name, and the source line of each site.

use std::sync::{Arc, LazyLock};

use zepi_findings::{Frame, demangle};
use zepi_spirv::checks::Site;
use zepi_spirv::{Module, SourceLine, SourceMap};

type Read = Box<dyn FnOnce() -> Vec<SourceMap> + Send>;

/// The lines of a program. Its modules are read only if there is a finding.
pub struct SourceLines(LazyLock<Vec<SourceMap>, Read>);

impl SourceLines {
    /// `modules` returns them as they were just before they were instrumented.
    pub fn new(modules: impl FnOnce() -> Vec<Module> + Send + 'static) -> Self {
        Self(LazyLock::new(Box::new(|| {
            modules().iter().map(SourceMap::new).collect()
        })))
    }
}

pub struct CheckedKernel {
    pub mangled_name: String,
    pub lines: Arc<SourceLines>,
    /// For each work-item.
    pub private_memory_size: usize,
}

impl CheckedKernel {
    pub fn name(&self) -> String {
        demangle(&self.mangled_name)
    }

    /// Returns at least one frame, innermost first, and none of SYCL's headers if there are others.
    /// The second site is the program's call of the header that has the first, if there is one.
    pub fn frames(&self, sites: [Site; 2]) -> Vec<Frame> {
        let lines_of = |site: &Site| Some(self.lines.0.get(site.module())?.lines(site.index()));
        let lines = sites
            .iter()
            .filter(|it| it.0 != 0)
            .filter_map(lines_of)
            .flatten();
        let (mut lines, in_headers): (Vec<_>, Vec<_>) = lines.partition(|it| !it.is_in_header());
        if lines.is_empty() {
            lines.extend(in_headers.into_iter().next());
        }
        let frame = |it: SourceLine| Frame {
            function: demangle(it.function),
            location: it.file.into(),
            line: Some(it.line),
        };
        let mut frames = Vec::from_iter(lines.into_iter().map(frame));
        if frames.is_empty() {
            frames.push(Frame {
                function: self.name(),
                location: format!("SPIR-V instruction {}", sites[0].index()),
                line: None,
            });
        }
        frames
    }
}
