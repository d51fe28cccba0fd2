//! Graph capture, reusable events, host tasks and native commands.

use std::ffi::{CString, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use ur_sys::v2026_2::*;

use crate::harness::abi::handles::track;
use crate::harness::abi::{
    CapturedGraph, Context, Device, Event, ExecutableGraph, Handle, Mem, Queue, Result, list,
};

type Task = Box<dyn Fn() + Send>;

/// The task is leaked, so that a second call can be counted.
fn user_data(task: impl Fn() + Send + 'static) -> *mut c_void {
    Box::into_raw(Box::new(Box::new(task) as Task)).cast()
}

unsafe extern "C" fn run_task(data: *mut c_void) {
    // SAFETY: `data` is from `user_data`.
    unsafe { (*data.cast::<Task>())() }
}

impl Context {
    pub fn empty_graph(self) -> Result<CapturedGraph> {
        create!(ur! urGraphCreateExp(self.raw()))
    }

    pub fn reusable_event(self, device: Device, flags: ur_exp_event_flag_t) -> Result<Event> {
        let desc = desc!(
            UR_STRUCTURE_TYPE_EXP_EVENT_DESC,
            ur_exp_event_desc_t { flags: flags.0 }
        );
        create!(ur! urEventCreateExp(self.raw(), device.raw(), &desc))
    }
}

impl Queue {
    pub fn begin_capture(self) -> Result<()> {
        ur!(urQueueBeginGraphCaptureExp(self.raw()))
    }

    /// Ends what [`Self::begin_capture`] began.
    pub fn end_capture(self) -> Result<CapturedGraph> {
        create!(ur! urQueueEndGraphCaptureExp(self.raw()))
    }

    pub fn capture_into(
        self,
        graph: CapturedGraph,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        ur!(urQueueBeginCaptureIntoGraphExp(self.raw(), graph.raw()))?;
        work()?;
        let mut ended = null_mut();
        ur!(urQueueEndGraphCaptureExp(self.raw(), &mut ended))?;
        assert_eq!(ended, graph.raw());
        Ok(())
    }

    pub fn captured_graph(self) -> Result<CapturedGraph> {
        let mut out = null_mut();
        ur!(urQueueGetGraphExp(self.raw(), &mut out))?;
        Ok(CapturedGraph::from_bits(out.expose_provenance()))
    }

    pub fn run_graph(self, waits: &[Event], graph: ExecutableGraph) -> Result<Event> {
        let (n, waits) = list(waits);
        create!(ur! urEnqueueGraphExp(self.raw(), graph.raw(), n, waits))
    }

    /// Enqueues a barrier that signals a reusable event.
    pub fn signal(self, waits: &[Event], event: Event) -> Result<()> {
        let ((n, waits), mut out) = (list(waits), event.raw());
        ur!(urEnqueueEventsWaitWithBarrierExt(
            self.raw(),
            null(),
            n,
            waits,
            &mut out
        ))?;
        assert_eq!(out, event.raw());
        Ok(())
    }

    pub fn host_task(self, waits: &[Event], task: impl Fn() + Send + 'static) -> Result<Event> {
        unsafe extern "C" fn run(data: *mut c_void) {
            // SAFETY: `data` is from `user_data`, or null in the test of invalid calls.
            (!data.is_null()).then(|| unsafe { run_task(data) });
        }
        let ((n, waits), data) = (list(waits), user_data(task));
        create!(ur! urEnqueueHostTaskExp(self.raw(), Some(run), data, null(), n, waits))
    }

    /// `append` must not call the adapter, since a test may be intercepting its calls.
    pub fn native_command(
        self,
        waits: &[Event],
        objects: &[Mem],
        append: impl Fn() + Send + 'static,
    ) -> Result<Event> {
        unsafe extern "C" fn run(_: ur_queue_handle_t, data: *mut c_void) {
            // SAFETY: as in `host_task`.
            (!data.is_null()).then(|| unsafe { run_task(data) });
        }
        let ((n, waits), (count, objects)) = (list(waits), list(objects));
        let (data, mut out) = (user_data(append), null_mut());
        ur!(urEnqueueNativeCommandExp(
            self.raw(),
            Some(run),
            data,
            count,
            objects,
            null(),
            n,
            waits,
            &mut out
        ))?;
        Ok(track(out.expose_provenance()))
    }
}

impl CapturedGraph {
    pub fn instantiate(self) -> Result<ExecutableGraph> {
        create!(ur! urGraphInstantiateGraphExp(self.raw()))
    }

    pub fn is_empty(self) -> Result<bool> {
        let mut out = false;
        ur!(urGraphIsEmptyExp(self.raw(), &mut out)).map(|()| out)
    }

    pub fn id(self) -> Result<u64> {
        let mut out = 0;
        ur!(urGraphGetIdExp(self.raw(), &mut out)).map(|()| out)
    }

    pub fn native(self) -> Result<usize> {
        let mut out = 0;
        ur!(urGraphGetNativeHandleExp(self.raw(), &mut out)).map(|()| out)
    }

    pub fn dump(self, path: &Path) -> Result<()> {
        let path = CString::new(path.as_os_str().as_encoded_bytes()).expect("a path");
        ur!(urGraphDumpContentsExp(self.raw(), path.as_ptr()))
    }

    pub fn on_destruction(self, callback: impl Fn() + Send + 'static) -> Result<()> {
        let data = user_data(callback);
        ur!(urGraphSetDestructionCallbackExp(
            self.raw(),
            Some(run_task),
            data
        ))
    }
}

impl ExecutableGraph {
    pub fn native(self) -> Result<usize> {
        let mut out = 0;
        ur!(urGraphExecutableGraphGetNativeHandleExp(
            self.raw(),
            &mut out
        ))
        .map(|()| out)
    }
}
