//! Takes NVTX ranges. Each copy of NVTX in the process loads the library that
//! `NVTX_INJECTION64_PATH` names, and lets it fill in the functions that it wants.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use gpu_ledger_channel::{Message, monotonic_nanos};

use crate::outlet;

/// A domain or a registered string: one more than its place in [`Strings`]. 0 is the default domain.
type Handle = usize;
type Wide = *const libc::wchar_t;

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    unused: [u64; 4],
    message_type: i32,
    message: *const c_void,
}

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    function_table: unsafe extern "C" fn(u32, *mut *const *mut *const (), *mut u32) -> c_int,
}

/// The ids of NVTX's modules, and of their functions.
const HOOKS: [(u32, &[(u32, *const ())]); 2] = [
    (
        1,
        &[
            (4, start::<*const Attributes> as _),
            (5, start::<*const c_char> as _),
            (6, start::<Wide> as _),
            (7, end as _),
            (8, push::<*const Attributes> as _),
            (9, push::<*const c_char> as _),
            (10, push::<Wide> as _),
            (11, pop as _),
        ],
    ),
    (
        5,
        &[
            (2, domain_start as _),
            (3, domain_end as _),
            (4, domain_push::<*const Attributes> as _),
            (5, domain_pop as _),
            (10, register::<*const c_char> as _),
            (11, register::<Wide> as _),
            (12, intern::<*const c_char> as _),
            (13, intern::<Wide> as _),
        ],
    ),
];

/// Returns 1 for success.
#[unsafe(export_name = "InitializeInjectionNvtx2")]
unsafe extern "C" fn initialize(
    export_table: unsafe extern "C" fn(u32) -> *const Callbacks,
) -> c_int {
    const CALLBACKS: u32 = 1;
    // SAFETY: NVTX gives tables of places for functions, and each hook has its function's type.
    unsafe {
        let Some(callbacks) = export_table(CALLBACKS).as_ref() else {
            return 0;
        };
        for (module, hooks) in HOOKS {
            let (mut table, mut size) = (std::ptr::null(), 0);
            if (callbacks.function_table)(module, &mut table, &mut size) == 0 {
                continue;
            }
            for &(id, hook) in hooks.iter().filter(|&&(id, _)| id < size) {
                if let Some(place) = table.add(id as usize).read().as_mut() {
                    *place = hook;
                }
            }
        }
    }
    1
}

/// One of the ways in which NVTX passes a name.
trait Name: Copy {
    /// The pointer is null, or valid for its type.
    unsafe fn text(self) -> String;
}

impl Name for *const c_char {
    unsafe fn text(self) -> String {
        if self.is_null() {
            return String::new();
        }
        // SAFETY: non-null (checked above); the caller guarantees the NUL.
        unsafe { CStr::from_ptr(self) }.to_string_lossy().into()
    }
}

impl Name for Wide {
    unsafe fn text(self) -> String {
        if self.is_null() {
            return String::new();
        }
        // SAFETY: non-null (checked above); the caller guarantees the NUL.
        let units = unsafe { std::slice::from_raw_parts(self.cast::<u32>(), libc::wcslen(self)) };
        let decode = |&unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER);
        units.iter().map(decode).collect()
    }
}

impl Name for *const Attributes {
    unsafe fn text(self) -> String {
        // SAFETY: the type says what the message is.
        unsafe {
            match self
                .as_ref()
                .map(|given| (given.message_type, given.message))
            {
                Some((1, text)) => text.cast::<c_char>().text(),
                Some((2, text)) => text.cast::<libc::wchar_t>().text(),
                Some((3, handle)) => {
                    let index = (handle as Handle).wrapping_sub(1);
                    strings().texts.get(index).cloned().unwrap_or_default()
                }
                _ => String::new(),
            }
        }
    }
}

struct Strings {
    texts: Vec<String>,
    handles: BTreeMap<String, Handle>,
}

fn strings() -> MutexGuard<'static, Strings> {
    static STRINGS: Mutex<Strings> = Mutex::new(Strings {
        texts: Vec::new(),
        handles: BTreeMap::new(),
    });
    STRINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

thread_local! {
    /// The ranges that this thread has pushed, by domain.
    static STACKS: RefCell<BTreeMap<Handle, Vec<u64>>> = const { RefCell::new(BTreeMap::new()) };
}

/// Returns the depth that `change` gives, or -1, as NVTX does where there is none.
fn with_stack(domain: Handle, change: impl FnOnce(&mut Vec<u64>) -> Option<usize>) -> c_int {
    let depth = STACKS.try_with(|stacks| change(stacks.borrow_mut().entry(domain).or_default()));
    depth.ok().flatten().map_or(-1, |depth| depth as c_int)
}

// The hooks. Each asks of its name what `Name::text` asks.

unsafe extern "C" fn intern<N: Name>(name: N) -> Handle {
    // SAFETY: passed on from the caller.
    let text = unsafe { name.text() };
    let Strings { texts, handles } = &mut *strings();
    *handles.entry(text).or_insert_with_key(|text| {
        texts.push(text.clone());
        texts.len()
    })
}

unsafe extern "C" fn register<N: Name>(_domain: Handle, name: N) -> Handle {
    // SAFETY: passed on from the caller.
    unsafe { intern(name) }
}

unsafe extern "C" fn start<N: Name>(name: N) -> u64 {
    static LAST_RANGE: AtomicU64 = AtomicU64::new(0);
    let range = LAST_RANGE.fetch_add(1, Relaxed) + 1;
    // SAFETY: passed on from the caller.
    let name = unsafe { name.text() };
    let (name, at) = (Message::clip(&name), monotonic_nanos());
    outlet::send(Message::Open { range, name, at });
    range
}

extern "C" fn end(range: u64) {
    let at = monotonic_nanos();
    outlet::send(Message::Close { range, at });
}

unsafe extern "C" fn domain_start(_domain: Handle, name: *const Attributes) -> u64 {
    // SAFETY: passed on from the caller.
    unsafe { start(name) }
}

extern "C" fn domain_end(_domain: Handle, range: u64) {
    end(range);
}

unsafe extern "C" fn domain_push<N: Name>(domain: Handle, name: N) -> c_int {
    // SAFETY: passed on from the caller.
    let range = unsafe { start(name) };
    with_stack(domain, |stack| {
        stack.push(range);
        Some(stack.len() - 1)
    })
}

extern "C" fn domain_pop(domain: Handle) -> c_int {
    with_stack(domain, |stack| {
        end(stack.pop()?);
        Some(stack.len())
    })
}

unsafe extern "C" fn push<N: Name>(name: N) -> c_int {
    // SAFETY: passed on from the caller.
    unsafe { domain_push(0, name) }
}

extern "C" fn pop() -> c_int {
    domain_pop(0)
}
