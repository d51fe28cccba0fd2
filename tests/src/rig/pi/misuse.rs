//! Before each good call, makes it with each argument wrong in each way that its type allows.

use std::sync::mpsc;

use pi_sys::*;

use super::call_with_words;
use super::intercept::{Call, with_hook};

const UNKNOWN_VALUE: usize = 0x7654_3210;
const UNKNOWN_FLAG: usize = 1 << 40;

/// Each handle type, and the error for a bad one.
const HANDLES: [(&str, pi_result); 10] = [
    ("pi_platform", PI_ERROR_INVALID_PLATFORM),
    ("pi_device", PI_ERROR_INVALID_DEVICE),
    ("pi_context", PI_ERROR_INVALID_CONTEXT),
    ("pi_queue", PI_ERROR_INVALID_QUEUE),
    ("pi_mem", PI_ERROR_INVALID_MEM_OBJECT),
    ("pi_sampler", PI_ERROR_INVALID_SAMPLER),
    ("pi_program", PI_ERROR_INVALID_PROGRAM),
    ("pi_kernel", PI_ERROR_INVALID_KERNEL),
    ("pi_event", PI_ERROR_INVALID_EVENT),
    ("pi_ext_command_buffer", PI_ERROR_INVALID_COMMAND_BUFFER_KHR),
];

const NUMBERS: [&str; 7] = [
    "usize",
    "bool",
    "i32",
    "pi_bool",
    "pi_int32",
    "pi_uint32",
    ":: core :: ffi :: c_int",
];
const FLAGS: [&str; 4] = [
    "pi_queue_properties",
    "pi_mem_flags",
    "pi_map_flags",
    "pi_usm_migration_flags",
];
const ENUM_ENDINGS: [&str; 4] = ["_info", "_type", "_attr", "_advice"];

/// Parameters, counted from 0, that may be null although the good call gives one. The event and
/// the sync point that a command returns, and a launch's offset and group size, may be too.
const OPTIONAL: &[(&str, usize)] = &[
    // Options and properties.
    ("piProgramBuild", 3),
    ("piProgramCompile", 3),
    ("piProgramLink", 3),
    ("piSamplerCreate", 1),
    ("piextCommandBufferCreate", 2),
    ("piextKernelSetArgMemObj", 2),
    ("piextQueueCreate", 2),
    ("piextQueueCreateWithNativeHandle", 5),
    // Outputs that a caller may not want.
    ("piGetDeviceAndHostTimer", 1),
    ("piProgramCreateWithBinary", 7),
    ("piextGetGlobalVariablePointer", 3),
    ("piextQueueGetNativeHandle", 2),
    // Handles that the plugin can work out.
    ("piextDeviceCreateWithNativeHandle", 1),
    ("piextMemGetNativeHandle", 1),
    ("piextQueueCreateWithNativeHandle", 3),
    // Null is a value here: local memory, a null argument, or no allocation.
    ("piKernelSetArg", 3),
    ("piextKernelSetArgMemObj", 3),
    ("piextKernelSetArgPointer", 3),
    ("piextUSMFree", 1),
    ("piextUSMGetMemAllocInfo", 1),
];

/// Handles that name no live object of the type in question.
pub struct Impostors {
    /// Released, or never a handle at all.
    pub dead: Vec<usize>,
    /// One live handle of each type: platform, device, context, queue, memory object, sampler,
    /// program, kernel, event and command buffer. Each is wrong for all other types.
    pub live: [usize; HANDLES.len()],
}

/// What became of one wrong call.
#[derive(Debug)]
pub struct Verdict {
    pub entry_point: &'static str,
    /// `None` if it was refused as it should be.
    pub complaint: Option<String>,
}

struct Trial<'a> {
    call: &'a Call<'a>,
    verdicts: &'a mpsc::Sender<Verdict>,
}

impl Trial<'_> {
    /// Makes the call with some words replaced. It must fail, with `wanted` if that is given.
    fn refuse(&self, changes: &[(usize, usize)], what: &str, wanted: Option<pi_result>) {
        let mut words = self.call.words.to_vec();
        changes
            .iter()
            .for_each(|&(index, word)| words[index] = word);
        // SAFETY: the other words are those of a good call, and the plugin promises to check these.
        let code = unsafe { call_with_words(self.call.address, &words) };
        let right = code != PI_SUCCESS && wanted.is_none_or(|wanted| code == wanted);
        let complaint =
            (!right).then(|| format!("{what} as argument {} gave {}", changes[0].0, code.0));
        let entry_point = self.call.signature.name;
        (self.verdicts.send(Verdict {
            entry_point,
            complaint,
        }))
        .expect("someone listens");
    }

    fn may_be_null(&self, index: usize) -> bool {
        let (name, types) = (self.call.signature.name, self.call.signature.parameters);
        let is_launch = name.ends_with("KernelLaunch") || name.ends_with("NDRangeKernel");
        let is_callback = |kind: &str| kind.contains("fn (") || kind.ends_with("deleter");
        let is_user_data = index > 0 && is_callback(types[index - 1]);
        is_user_data
            || (types[index] == "* mut pi_event" && name.contains("Enqueue"))
            || types[index] == "* mut pi_ext_sync_point"
            || (is_launch && [3, 5].contains(&index))
            || OPTIONAL.contains(&(name, index))
    }

    fn spoil(&self, index: usize, impostors: &Impostors) {
        let (name, types) = (self.call.signature.name, self.call.signature.parameters);
        let (kind, word) = (types[index], self.call.words[index]);
        if NUMBERS.contains(&kind) {
            let is_room = name.ends_with("Info") && index + 3 == types.len() && kind == "usize";
            if is_room && word > 0 {
                self.refuse(
                    &[(index, word - 1)],
                    "too little room",
                    Some(PI_ERROR_INVALID_VALUE),
                );
            }
            return;
        }
        if FLAGS.contains(&kind) {
            return self.refuse(&[(index, word | UNKNOWN_FLAG)], "an unknown flag", None);
        }
        if !kind.starts_with('*') && ENUM_ENDINGS.iter().any(|end| kind.ends_with(end)) {
            return self.refuse(&[(index, UNKNOWN_VALUE)], "an unknown value", None);
        }

        // All that is left is a handle, a pointer or a callback.
        if word != 0 && !self.may_be_null(index) {
            self.refuse(&[(index, 0)], "null", None);
        }
        let (element, is_list) = kind
            .strip_prefix("* const ")
            .map_or((kind, false), |it| (it, true));
        let is_wait_list = is_list && element == "pi_event" && name != "piEventsWait";
        if is_wait_list || kind == "* const pi_ext_sync_point" {
            self.refuse(&[(index, 0), (index - 1, 1)], "a null list of one", None);
        }
        let Some(own) = HANDLES.iter().position(|(it, _)| *it == element) else {
            return;
        };
        let others = (0..HANDLES.len())
            .filter(|&it| it != own)
            .map(|it| impostors.live[it]);
        for bad in others.chain(impostors.dead.iter().copied()) {
            let (list, code) = ([bad; 16], Some(HANDLES[own].1));
            let list = list.as_ptr().expose_provenance();
            if is_wait_list {
                let code = Some(PI_ERROR_INVALID_EVENT_WAIT_LIST);
                self.refuse(&[(index, list), (index - 1, 1)], "a bad event", code);
            } else if !is_list {
                self.refuse(&[(index, bad)], "a bad handle", code);
            } else if word != 0 {
                self.refuse(&[(index, list)], "a list of bad handles", code);
            }
        }
    }
}

/// Runs `work`, whose calls must all be good, and spoils each one first.
pub fn misusing<T>(impostors: Impostors, work: impl FnOnce() -> T) -> (T, Vec<Verdict>) {
    let (verdicts, all) = mpsc::channel();
    let hook = move |call: &Call| {
        let trial = Trial {
            call,
            verdicts: &verdicts,
        };
        (0..call.words.len()).for_each(|index| trial.spoil(index, &impostors));
        call.make()
    };
    (with_hook(Box::new(hook), work), all.try_iter().collect())
}
