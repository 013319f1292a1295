//! Which function accounts for each kind of call.

use gpu_ledger_abi::graph::Instantiation;
use gpu_ledger_abi::{Batch, Call, Handle, Kind, Ptr, Status};

use super::{context, copy, graph, launch, memory, module, startup, sticky, waits};
use crate::record::{self, Intercepted};

/// Makes `call`, which does `what`. `address_of` finds the boundary's own symbols.
///
/// # Safety
/// The pointers in `what` are as the driver API asks.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) unsafe fn dispatch(
    call: Intercepted<'_>,
    what: Call,
    address_of: fn(&str, bool) -> Option<Ptr>,
) -> Status {
    // SAFETY: passed on from the caller.
    unsafe {
        match what {
            Call::Inert | Call::Advise => call.forward(),
            Call::Synchronize => waits::synchronize(call),
            Call::Query(handle) | Call::ElapsedTime(handle) => waits::query(call, handle),
            Call::MayWait => waits::may_wait(call, || {}),
            Call::Opaque(counters) | Call::Unread(_, counters) => waits::opaque(call, counters),

            Call::Init => startup::init(call),
            Call::Version(out) => startup::version(call, out),
            Call::Describe(code, out, text) => startup::describe(call, code, out, text),
            Call::LookUp(name, out, version, flags, found) => {
                startup::look_up(call, address_of, (name, version, flags), (out, found))
            }
            Call::ExportTable(id) => startup::export_table(call, id),

            Call::CreateContext(flags) => context::switch(call, flags),
            Call::SwitchContext => context::switch(call, 0),
            Call::SetContextFlags(flags) => call.then(|| sticky::note_context_flags(flags)),
            Call::RetainPrimary(out, device) => context::retain(call, out, device),
            Call::ReleasePrimary(device) => context::release(call, device, false),
            Call::ResetPrimary(device) => context::release(call, device, true),
            Call::AttachContext(out) => context::attach(call, out),
            Call::DetachContext(handle) => context::detach(call, handle),
            Call::DestroyContext(handle) => context::destroy(call, handle),
            Call::CreateStream => call.then(record::observe_handle),

            Call::BeginCapture => graph::begin_capture(call),
            Call::EndCapture(stream) => graph::end_capture(call, stream),
            Call::AddNode(out, argument) => graph::describe_node(call, || out.read(), argument),
            Call::SetNode(node, argument) => graph::describe_node(call, || node, argument),
            Call::DestroyNode(node) => graph::destroy_node(call, node),
            Call::CloneGraph(out, original) => graph::clone(call, out, original),
            Call::DestroyGraph(handle) => graph::destroy(call, handle),
            Call::Instantiate(out, handle, flags) => {
                graph::instantiate(call, out, handle, || flags)
            }
            Call::InstantiateWith(out, handle, how) => {
                graph::instantiate(call, out, handle, || (*how.cast::<Instantiation>()).flags)
            }
            Call::UpdateExec(exec, handle) => graph::update(call, exec, handle),
            Call::UpdateNode(exec, node, argument) => {
                graph::update_node(call, exec, node, argument)
            }
            Call::EnableNode(exec, node, is_enabled) => {
                graph::enable_node(call, exec, node, is_enabled)
            }
            Call::DestroyExec(exec) => graph::destroy_exec(call, exec),
            Call::LaunchGraph(exec, stream) => graph::launch(call, exec, stream),

            Call::LoadModule(out, image) => {
                module::load(call, out, image, || call.driver.current_context())
            }
            Call::LoadLibrary(out, image) => module::load(call, out, image, || Handle::NULL),
            Call::Unload(handle) => module::unload(call, handle),
            Call::GetFunction(out, handle, name) => module::function(call, out, handle, name),
            Call::GetKernelFunction(out, kernel) => module::kernel_function(call, out, kernel),
            Call::GetVariable(out) => module::variable(call, out),
            Call::GetManagedVariable => call.then(module::note_managed_variable),
            Call::Launch(function, stream, arguments) => {
                launch::launch(call, function, stream, arguments)
            }
            Call::LaunchWith(config, function, arguments) => match config.as_ref() {
                Some(config) => launch::launch(call, function, config.stream, arguments),
                None => call.forward(),
            },

            Call::Memcpy(src, dst, bytes, stream) => copy::linear(call, [src, dst], bytes, stream),
            Call::Memcpy2d(copy, stream) => {
                copy::cuboid(call, copy.as_ref().map(|&copy| copy.into()), stream)
            }
            Call::Memcpy3d(copy, stream) => copy::cuboid(call, copy.as_ref().copied(), stream),
            Call::MemcpyWith(src, dst, bytes, attrs, stream) => {
                let batch = Batch {
                    dsts: &dst,
                    srcs: &src,
                    sizes: &bytes,
                    count: 1,
                    attrs,
                    num_attrs: 1,
                };
                copy::batch(call, batch, stream)
            }
            Call::MemcpyBatch(batch, stream) => copy::batch(call, batch, stream),
            Call::Memset(address, stream) => copy::memset(call, address, stream),

            Call::Alloc(extent, kind, stream) => memory::alloc(call, extent, kind, stream),
            Call::Pin(extent) => memory::alloc(call, extent, Kind::Pinned, None),
            Call::Free(address, stream) => memory::free(call, address, stream),
            Call::GetDevicePointer(out, host) => call.then(|| memory::note_alias(host, out.read())),
            Call::GetPointerAttribute(attribute) if attribute != sticky::P2P_TOKENS => {
                call.forward()
            }
            Call::GetPointerAttribute(_) | Call::SetPointerAttribute => {
                waits::may_wait(call, sticky::note_sync_memops)
            }
            Call::CreateMemory(placement, bytes) => memory::create(call, placement, bytes),
            Call::Release => memory::release(call),
            Call::CreatePool(placement) => call.then(|| {
                _ = sticky::note_placement((*placement).kind, Some(&(*placement).location))
            }),
            Call::SelectPool(location, kind) => {
                call.then(|| _ = sticky::note_placement(kind, location.as_ref()))
            }
            Call::Import => call.then(sticky::note_import),
            Call::BindTexture(address) => call.then(|| sticky::note_texture(address)),
            Call::CreateTexture(resource) => call.then(|| sticky::note_resource(&*resource)),
        }
    }
}
