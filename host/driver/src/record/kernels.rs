//! The kernels that the process has looked up: their ids, and where their parameters may point.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpu_ledger_abi::Handle;
use gpu_ledger_channel::{self as channel, Message};
use indexmap::IndexSet;

use super::signature::{Parameter, Signatures};

/// Kernels with further names, and those whose name is unknown, share [`OTHER`].
pub(super) const MAX_KERNEL_IDS: usize = if cfg!(all(test, loom)) { 2 } else { 1024 };
const OTHER: u32 = 0;

#[derive(Debug, Default)]
pub(crate) struct Kernel {
    pub(crate) id: u32,
    pub(crate) name: String,
    /// `None` if it was not loaded from PTX.
    pub(crate) parameters: Option<Vec<Parameter>>,
    /// Every place in the parameters that is wide enough for an address.
    pub(crate) words: Vec<Word>,
    pub(crate) has_managed_globals: bool,
    pub(crate) module: Handle,
}

impl Kernel {
    pub(crate) fn is(&self, module: Handle, name: &str) -> bool {
        self.module == module && self.name == name
    }
}

/// Eight bytes of a parameter.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Word {
    pub(crate) parameter: usize,
    pub(crate) in_parameter: usize,
    pub(crate) in_buffer: usize,
}

#[derive(Default)]
struct Module {
    context: Handle,
    signatures: Signatures,
    /// Those that were looked up. A handle may since have been given to another module's.
    functions: Vec<Handle>,
}

#[derive(Default)]
pub(crate) struct Kernels {
    modules: BTreeMap<Handle, Module>,
    functions: BTreeMap<Handle, Arc<Kernel>>,
    /// The name of id `n` is at `n - 1`.
    names: IndexSet<String>,
}

impl Kernels {
    pub(crate) fn add_module(&mut self, handle: Handle, context: Handle, signatures: Signatures) {
        self.remove_module(handle);
        let module = self.modules.entry(handle).or_default();
        (module.context, module.signatures) = (context, signatures);
    }

    pub(crate) fn remove_module(&mut self, module: Handle) {
        for function in self.modules.remove(&module).unwrap_or_default().functions {
            if self.get(function).module == module {
                self.functions.remove(&function);
            }
        }
    }

    pub(super) fn remove_context(&mut self, context: Handle) {
        let owned = self
            .modules
            .iter()
            .filter(|(_, module)| module.context == context);
        for module in Vec::from_iter(owned.map(|(&handle, _)| handle)) {
            self.remove_module(module);
        }
    }

    /// Makes `function` a second handle for `kernel`.
    pub(crate) fn add_alias(&mut self, function: Handle, kernel: Arc<Kernel>) {
        let module = self.modules.entry(kernel.module).or_default();
        module.functions.push(function);
        self.functions.insert(function, kernel);
    }

    pub(crate) fn add_function(&mut self, function: Handle, module: Handle, name: &str) {
        let id = self.id_of(name);
        let signatures = self.modules.get(&module).map(|known| &known.signatures);
        let parameters = signatures
            .and_then(|known| known.kernels.get(name))
            .cloned();
        let kernel = Kernel {
            id,
            name: name.to_owned(),
            words: parameters
                .iter()
                .flatten()
                .enumerate()
                .flat_map(words_of)
                .collect(),
            parameters,
            has_managed_globals: signatures.is_some_and(|known| known.has_managed_globals),
            module,
        };
        self.add_alias(function, Arc::new(kernel));
    }

    pub(crate) fn get(&self, function: Handle) -> Arc<Kernel> {
        self.functions.get(&function).cloned().unwrap_or_default()
    }

    pub(super) fn name(&self, id: u32) -> &str {
        let name = id
            .checked_sub(1)
            .and_then(|index| self.names.get_index(index as usize));
        name.map_or("(other kernels)", String::as_str)
    }

    fn id_of(&mut self, name: &str) -> u32 {
        if let Some(index) = self.names.get_index_of(name) {
            return index as u32 + 1;
        }
        if self.names.len() + 1 == MAX_KERNEL_IDS {
            return OTHER;
        }
        self.names.insert(name.to_owned());
        let id = self.names.len() as u32;
        if let Some(connection) = channel::connection() {
            let (id, name) = (connection.unique(id), Message::clip(name));
            channel::send(&Message::Kernel { id, name });
        }
        id
    }
}

fn words_of((index, parameter): (usize, &Parameter)) -> impl Iterator<Item = Word> {
    // In a packed struct an address can lie at any multiple of the struct's own alignment.
    let starts = (0..parameter.size.saturating_sub(7)).step_by(parameter.align.min(8));
    starts.map(move |at| Word {
        parameter: index,
        in_parameter: at,
        in_buffer: parameter.offset + at,
    })
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_function_dies_with_its_own_module() {
        let [first, second, function, other] = [1, 2, 3, 4].map(Handle);
        let mut kernels = Kernels::default();
        kernels.add_function(function, first, "k");
        kernels.add_function(other, second, "k");
        assert!(kernels.get(function).is(first, "k"));
        assert!(!kernels.get(function).is(second, "k"));
        assert!(!kernels.get(function).is(first, "l"));

        kernels.remove_module(first);
        assert!(!kernels.get(function).is(first, "k"));
        assert!(kernels.get(other).is(second, "k"));
    }

    #[test]
    fn each_name_has_an_id_until_they_run_out() {
        let mut kernels = Kernels::default();
        for _ in 0..2 {
            let ids = (1..=MAX_KERNEL_IDS).map(|name| kernels.id_of(&name.to_string()));
            assert!(ids.eq((1..MAX_KERNEL_IDS as u32).chain([OTHER])));
        }
        assert_eq!(
            [7, OTHER].map(|id| kernels.name(id)),
            ["7", "(other kernels)"]
        );
    }
}
