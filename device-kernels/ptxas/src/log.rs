//! Reads what `ptxas -v` prints.

const KERNEL_HEADING: &str = "Compiling entry function '";

/// What one kernel uses.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// The kernel's name.
    pub name: String,
    /// Registers for each thread.
    pub registers: u64,
    /// Static shared memory for each block.
    pub shared_bytes: u64,
    /// Local memory for each thread, that of the functions it calls included.
    pub stack_bytes: u64,
    /// Bytes stored and loaded because the registers ran out.
    pub spill_bytes: u64,
}

/// What `ptxas -v` printed for a module.
#[derive(Debug, Clone)]
pub struct Log {
    text: String,
    kernels: Vec<Resources>,
}

impl Log {
    /// Reads the text. A kernel for which it has no register count is left out.
    pub fn parse(text: String) -> Self {
        let sections = text.split(KERNEL_HEADING).skip(1);
        let mut kernels: Vec<_> = sections.filter_map(resources).collect();
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        Self { text, kernels }
    }

    /// The text as it was printed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The kernels, in the order of their names.
    pub fn kernels(&self) -> &[Resources] {
        &self.kernels
    }

    /// The kernel of this name.
    pub fn kernel(&self, name: &str) -> Option<&Resources> {
        let found = self
            .kernels
            .binary_search_by(|kernel| kernel.name.as_str().cmp(name));
        found.ok().map(|index| &self.kernels[index])
    }

    /// Whether no kernel that the text names was left out.
    pub fn is_complete(&self) -> bool {
        self.text.matches(KERNEL_HEADING).count() == self.kernels.len()
    }
}

/// Reads the text from a kernel's name to the next kernel. It covers the functions that the kernel calls.
fn resources(section: &str) -> Option<Resources> {
    let figures = |unit: &'static str| {
        let before = section.match_indices(unit).map(|(end, _)| &section[..end]);
        before.filter_map(|text| text.rsplit(' ').next()?.parse::<u64>().ok())
    };
    Some(Resources {
        name: section.split_once('\'')?.0.to_owned(),
        registers: figures(" register").next()?,
        shared_bytes: figures(" bytes smem").sum(),
        stack_bytes: figures(" bytes stack frame")
            .chain(figures(" bytes cumulative stack"))
            .max()
            .unwrap_or(0),
        spill_bytes: figures(" bytes spill").sum(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_charged_for_the_spills_of_what_it_calls() {
        let log = "ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'b' for 'sm_90'
ptxas info    : Function properties for b
    40 bytes stack frame, 8 bytes spill stores, 12 bytes spill loads
ptxas info    : Used 43 registers, used 1 barriers, 56 bytes cumulative stack size, 36 bytes smem
ptxas info    : Function properties for helper
    16 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
ptxas info    : Compiling entry function 'a' for 'sm_90'
ptxas info    : Function properties for a
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 4 registers, used 0 barriers";
        let a = Resources {
            name: "a".into(),
            registers: 4,
            ..Resources::default()
        };
        let b = Resources {
            name: "b".into(),
            registers: 43,
            shared_bytes: 36,
            stack_bytes: 56,
            spill_bytes: 28,
        };
        let log = Log::parse(log.into());
        assert_eq!(log.kernel("b"), Some(&b));
        assert_eq!(log.kernel("helper"), None);
        assert_eq!(log.kernels(), [a, b]);
    }

    #[test]
    fn a_kernel_without_a_register_count_does_not_get_the_next_one() {
        let log = Log::parse(
            "Compiling entry function 'a'\nCompiling entry function 'b'\nptxas info : Used 1 register".into(),
        );
        assert_eq!(log.kernel("a"), None);
        assert_eq!(log.kernel("b").unwrap().registers, 1);
        assert!(!log.is_complete());
    }
}
