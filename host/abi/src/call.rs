//! A driver call, reduced to the arguments that its accounting needs.

use std::ffi::c_char;

use gpu_ledger_core::{Counter, CounterSet};

use crate::class::{Class, QUEUED_COPY, direction_between};
use crate::types::{
    Copy2d, Copy3d, CopyAttributes, Handle, LaunchConfig, Location, MemoryLocation, NodeArgument,
    Placement, Ptr, Resource, Status, memory_type,
};

/// What an entry point was asked to do. A `*mut` is the place for a result, and an
/// `Option<Handle>` is the stream of a call that has an async form.
#[derive(Clone, Copy)]
pub enum Call {
    /// Moves no data, starts no work and waits for none.
    Inert,
    /// Waits for the device.
    Synchronize,
    /// Asks whether a stream or an event has finished.
    Query(Handle),
    /// Gives the time up to this event, and so also says whether it has finished.
    ElapsedTime(Handle),
    /// May synchronize implicitly; NVIDIA does not say when.
    MayWait,
    /// Does work that no source records, and that may raise these counters.
    Opaque(CounterSet),
    /// Does work of this class, which a profiler records. Its arguments are not read, so at the
    /// boundary it may raise these counters.
    Unread(Class, CounterSet),

    /// Starts the driver.
    Init,
    /// Gives the driver's version.
    Version(*mut i32),
    /// Gives a text for a result code.
    Describe(Status, *mut *const c_char, Text),
    /// Gives an entry point, by its name, a CUDA version and flags. Only the second version of the
    /// call has the last result, which says whether one was found.
    LookUp(*const c_char, *mut Ptr, i32, u64, Option<*mut i32>),
    /// Gives the driver's private table of this id.
    ExportTable(Ptr),

    /// Creates a context with these flags, and makes it current.
    CreateContext(u32),
    /// Changes the thread's current context.
    SwitchContext,
    /// Sets a context's flags.
    SetContextFlags(u32),
    /// Takes a reference to a device's primary context.
    RetainPrimary(*mut Handle, i32),
    /// Drops a reference to a device's primary context.
    ReleasePrimary(i32),
    /// Frees all that a device's primary context holds.
    ResetPrimary(i32),
    /// Takes a further reference to the current context.
    AttachContext(*mut Handle),
    /// Drops a reference to a context. The last one destroys it.
    DetachContext(Handle),
    /// Destroys a context.
    DestroyContext(Handle),
    /// Creates a stream.
    CreateStream,

    /// Starts to capture a stream into a graph.
    BeginCapture,
    /// Ends the capture that began on a stream.
    EndCapture(Handle),
    /// Adds a node to a graph.
    AddNode(*mut Handle, NodeArgument),
    /// Sets the parameters of a node.
    SetNode(Handle, NodeArgument),
    /// Removes a node from its graph.
    DestroyNode(Handle),
    /// Clones a graph.
    CloneGraph(*mut Handle, Handle),
    /// Destroys a graph.
    DestroyGraph(Handle),
    /// Makes an executable graph of a graph, with these flags.
    Instantiate(*mut Handle, Handle, u64),
    /// The same, with a `CUDA_GRAPH_INSTANTIATE_PARAMS`.
    InstantiateWith(*mut Handle, Handle, Ptr),
    /// Gives an executable graph the parameters of a graph.
    UpdateExec(Handle, Handle),
    /// Sets the parameters of an executable graph's node.
    UpdateNode(Handle, Handle, NodeArgument),
    /// Enables or disables an executable graph's node.
    EnableNode(Handle, Handle, bool),
    /// Destroys an executable graph.
    DestroyExec(Handle),
    /// Runs an executable graph on a stream.
    LaunchGraph(Handle, Handle),

    /// Loads a module into the current context.
    LoadModule(*mut Handle, Image),
    /// Loads a library, which belongs to no context.
    LoadLibrary(*mut Handle, Image),
    /// Unloads a module or a library.
    Unload(Handle),
    /// Looks up a kernel of a module or a library by its name.
    GetFunction(*mut Handle, Handle, *const c_char),
    /// Gives the function of a library's kernel in the current context.
    GetKernelFunction(*mut Handle, Handle),
    /// Gives the address of a variable, which may be a managed one.
    GetVariable(*mut u64),
    /// Gives the address of a managed variable.
    GetManagedVariable,
    /// Runs a function on a stream.
    Launch(Handle, Handle, Arguments),
    /// Runs a function on the stream in a configuration.
    LaunchWith(*const LaunchConfig, Handle, Arguments),

    /// Copies bytes in one piece, from the first end to the second.
    Memcpy(End, End, usize, Option<Handle>),
    /// Copies a rectangle.
    Memcpy2d(*const Copy2d, Option<Handle>),
    /// Copies a box.
    Memcpy3d(*const Copy3d, Option<Handle>),
    /// Copies bytes from the first address to the second, with attributes, on a stream.
    MemcpyWith(u64, u64, usize, *const CopyAttributes, Handle),
    /// Makes several copies on a stream.
    MemcpyBatch(Batch, Handle),
    /// Fills memory from this address on.
    Memset(u64, Option<Handle>),

    /// Allocates device or managed memory.
    Alloc(Extent, Kind, Option<Handle>),
    /// Allocates pinned memory, or pins the caller's.
    Pin(Extent),
    /// Frees or unpins the memory at an address.
    Free(u64, Option<Handle>),
    /// Frees memory that has a handle and no address.
    Release,
    /// Gives the device's address for pinned memory.
    GetDevicePointer(*mut u64, u64),
    /// Reads this attribute of an allocation.
    GetPointerAttribute(i32),
    /// Sets `SYNC_MEMOPS`, the one attribute of an allocation that can be set.
    SetPointerAttribute,
    /// Gives advice on managed memory.
    Advise,
    /// Creates physical memory of this size, which may lie on the host.
    CreateMemory(*const Placement, usize),
    /// Creates a pool, whose memory may lie on the host or be managed.
    CreatePool(*const Placement),
    /// Gets or sets the pool of a location and a `CUmemAllocationType`.
    SelectPool(*const MemoryLocation, i32),
    /// Takes in the memory of another API or process, wherever that lies.
    Import,
    /// Binds a texture or a tensor map to an address.
    BindTexture(u64),
    /// Creates a texture object.
    CreateTexture(*const Resource),
}

impl Call {
    /// What it does, apart from its addresses and sizes.
    pub(crate) fn class(self) -> Class {
        use Call::*;
        match self {
            Launch(..) | LaunchWith(..) => Class::Launch,
            Memcpy(src, dst, _, stream) => Class::Copy {
                blocking: stream.is_none(),
                direction: (src.is_host().zip(dst.is_host()))
                    .map(|(from, to)| direction_between(from, to)),
            },
            Memcpy2d(_, stream) | Memcpy3d(_, stream) => Class::Copy {
                blocking: stream.is_none(),
                direction: None,
            },
            MemcpyWith(..) | MemcpyBatch(..) => QUEUED_COPY,
            LaunchGraph(..) => Class::GraphLaunch,
            EndCapture(_) | AddNode(..) | SetNode(..) | DestroyNode(_) | CloneGraph(..) => {
                Class::Other
            }
            DestroyGraph(_) | Instantiate(..) | InstantiateWith(..) | UpdateExec(..) => {
                Class::Other
            }
            UpdateNode(..) | EnableNode(..) | DestroyExec(_) => Class::Other,
            Memset(..) => Class::Memset,
            Synchronize => Class::Sync,
            Query(_) | ElapsedTime(_) => Class::Query,
            Alloc(_, Kind::Managed, _) => Class::ManagedAlloc,
            Alloc(..) | CreateMemory(..) => Class::Alloc,
            Pin(_) => Class::HostAlloc,
            Advise => Class::OnManaged,
            Free(_, stream) => Class::Free {
                blocking: stream.is_none(),
            },
            Release | Unload(_) | ResetPrimary(_) | DetachContext(_) | DestroyContext(_) => {
                Class::Free { blocking: true }
            }
            LoadModule(..) | LoadLibrary(..) => Class::Load,
            MayWait | ReleasePrimary(_) | SetPointerAttribute => {
                Class::Opaque(Counter::Syncs.into())
            }
            Opaque(counters) => Class::Opaque(counters),
            Unread(class, _) => class,
            Inert | Init | Version(_) | Describe(..) | LookUp(..) | ExportTable(_) => Class::Other,
            CreateContext(_) | SwitchContext | SetContextFlags(_) | RetainPrimary(..) => {
                Class::Other
            }
            AttachContext(_) | CreateStream | BeginCapture | GetFunction(..) => Class::Other,
            GetKernelFunction(..) | GetVariable(_) | GetManagedVariable => Class::Other,
            GetDevicePointer(..) | GetPointerAttribute(_) | CreatePool(_) => Class::Other,
            SelectPool(..) | Import | BindTexture(_) | CreateTexture(_) => Class::Other,
        }
    }
}

/// One end of a copy, as the call describes it.
#[derive(Clone, Copy)]
pub enum End {
    /// An address on the host.
    Host(u64),
    /// An address on the device.
    Device(u64),
    /// An address on either.
    Unified(u64),
    /// A CUDA array.
    Array,
}

impl End {
    /// The end `offset` bytes into `location`, if its memory type is one that exists.
    pub fn at(location: Location, offset: usize) -> Option<Self> {
        let past = |base: u64| base.saturating_add(offset as u64);
        Some(match location.memory_type {
            memory_type::HOST => Self::Host(past(location.host as u64)),
            memory_type::DEVICE => Self::Device(past(location.device)),
            memory_type::UNIFIED => Self::Unified(past(location.device)),
            memory_type::ARRAY => Self::Array,
            _ => return None,
        })
    }

    const fn is_host(self) -> Option<bool> {
        match self {
            Self::Host(_) => Some(true),
            Self::Device(_) | Self::Array => Some(false),
            Self::Unified(_) => None,
        }
    }
}

/// The lists of `cuMemcpyBatchAsync`.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the fields are the call's arguments")]
pub struct Batch {
    pub dsts: *const u64,
    pub srcs: *const u64,
    pub sizes: *const usize,
    pub count: usize,
    pub attrs: *const CopyAttributes,
    pub num_attrs: usize,
}

/// A kind of memory that the driver hands out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// On the device.
    Device,
    /// On the host, and page-locked.
    Pinned,
    /// Migrates between the two.
    Managed,
}

/// Where a call says that new memory lies.
#[derive(Clone, Copy)]
pub enum Extent {
    /// It has no address, like an array.
    None,
    /// The caller's own address, and a size.
    Given(u64, usize),
    /// The driver writes the address; and a size.
    At(*mut u64, usize),
    /// The driver writes the address and the pitch; and a number of rows.
    Rows(*mut u64, *mut usize, usize),
}

/// Where a module's code is.
#[derive(Clone, Copy)]
pub enum Image {
    /// In the file at this path.
    File(*const c_char),
    /// At this address.
    Memory(Ptr),
}

/// Which text of a result code is wanted.
#[derive(Clone, Copy)]
pub enum Text {
    /// Such as `CUDA_ERROR_NOT_READY`.
    Name,
    /// A phrase.
    Meaning,
}

/// How a launch passes its arguments.
#[derive(Clone, Copy)]
pub enum Arguments {
    /// A pointer to each.
    List(*mut Ptr),
    /// Keys and values, among them one buffer that holds them all.
    Extra(*mut Ptr),
    /// By earlier calls, in the oldest launch API.
    Hidden,
}

// The keys in the `extra` list of a launch.
const END: usize = 0;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

impl Arguments {
    /// The `extra` list for a buffer and its size.
    pub fn extra(buffer: *const u8, size: *const usize) -> [Ptr; 5] {
        [
            BUFFER_POINTER as Ptr,
            buffer as Ptr,
            BUFFER_SIZE as Ptr,
            size as Ptr,
            END as Ptr,
        ]
    }

    /// Those of a call that takes both a list and `extra`.
    #[inline(always)]
    pub fn new(list: *mut Ptr, extra: *mut Ptr) -> Self {
        if list.is_null() && !extra.is_null() {
            Self::Extra(extra)
        } else {
            Self::List(list)
        }
    }

    /// The buffer in the `extra` list of a launch, and its size.
    ///
    /// # Safety
    /// `extra` is pairs of a key and a value, up to `CU_LAUNCH_PARAM_END`.
    pub unsafe fn packed(mut extra: *mut Ptr) -> Option<(*const u8, usize)> {
        let (mut buffer, mut size) = (None, None);
        // SAFETY: the loop stops at the end mark, and the value of a size key points at a size.
        unsafe {
            loop {
                match extra.read() as usize {
                    END => return buffer.zip(size),
                    BUFFER_POINTER => buffer = Some(extra.add(1).read().cast_const().cast()),
                    BUFFER_SIZE => size = extra.add(1).read().cast::<usize>().as_ref().copied(),
                    _ => return None,
                }
                extra = extra.add(2);
            }
        }
    }
}
