//! Tests argument checking. Before each valid call of a workload, makes the same call with each
//! argument invalid in each way that its type allows, and expects an error.

use std::sync::mpsc;

use super::intercept::{Call, with_hook};
use super::{Code, Error, pi, ur};
use crate::harness::{Abi, current_abi};

const UNKNOWN_VALUE: usize = 0x7654_3210;

/// Each handle type in PI and in UR, and the error for a bad one where both have such an error.
#[rustfmt::skip]
const HANDLES: [(&str, &str, Option<Code>); 13] = [
    ("pi_platform", "ur_platform_handle_t", Some(Code::InvalidPlatform)),
    ("pi_device", "ur_device_handle_t", Some(Code::InvalidDevice)),
    ("pi_context", "ur_context_handle_t", Some(Code::InvalidContext)),
    ("pi_queue", "ur_queue_handle_t", Some(Code::InvalidQueue)),
    ("pi_mem", "ur_mem_handle_t", Some(Code::InvalidMemory)),
    ("pi_sampler", "ur_sampler_handle_t", Some(Code::InvalidSampler)),
    ("pi_program", "ur_program_handle_t", Some(Code::InvalidProgram)),
    ("pi_kernel", "ur_kernel_handle_t", Some(Code::InvalidKernel)),
    ("pi_event", "ur_event_handle_t", Some(Code::InvalidEvent)),
    ("pi_ext_command_buffer", "ur_exp_command_buffer_handle_t", Some(Code::InvalidGraph)),
    ("", "ur_adapter_handle_t", None),
    ("", "ur_usm_pool_handle_t", None),
    ("", "ur_physical_mem_handle_t", None),
];

/// Handles that name no live object of the type in question.
pub struct InvalidHandles {
    /// Released, or never a handle at all.
    pub dead: Vec<usize>,
    /// One live handle of each type: platform, device, context, queue, memory object, sampler,
    /// program, kernel, event and command buffer; in UR also adapter, pool and physical memory.
    /// Each is wrong for all other types.
    pub live: Vec<usize>,
}

/// The result of one invalid call.
#[derive(Debug)]
pub struct InvalidCall {
    pub entry_point: &'static str,
    /// `None` if it was refused as it should be.
    pub complaint: Option<String>,
}

/// What a parameter is, and so how it can be wrong.
pub(super) enum ParameterKind {
    Number,
    /// The size of the output buffer of a query.
    OutputSize,
    /// A set of flags. The value is a bit that no flag uses.
    Flags(usize),
    Enum,
    /// A handle, a pointer or a callback.
    Pointer {
        may_be_null: bool,
    },
    /// A list of events or sync points, after their count.
    WaitList,
}

struct Trial<'a> {
    call: &'a Call<'a>,
    outcomes: &'a mpsc::Sender<InvalidCall>,
    invalid_handles: &'a InvalidHandles,
}

impl Trial<'_> {
    /// Makes the call with some words replaced. It must fail, with `wanted` if that is given.
    fn refuse(&self, changes: &[(usize, usize)], what: &str, wanted: Option<Code>) {
        let (entry, mut words) = (self.call.entry, self.call.words.to_vec());
        changes
            .iter()
            .for_each(|&(index, word)| words[index] = word);
        // SAFETY: the other words are those of a good call, and the front end promises to check
        // these.
        let Error { code, raw, .. } =
            Error::new(entry.name, unsafe { self.call.make_with(&words) });
        let right = raw != 0 && wanted.is_none_or(|wanted| code == wanted);
        let complaint =
            (!right).then(|| format!("{what} as {} gave {raw}", entry.names[changes[0].0]));
        let entry_point = entry.name;
        (self.outcomes.send(InvalidCall {
            entry_point,
            complaint,
        }))
        .expect("someone listens");
    }

    fn try_invalid_values(&self, index: usize) {
        let (entry, word) = (self.call.entry, self.call.words[index]);
        let classify = match current_abi() {
            Abi::Pi => pi::invalid_calls::classify(entry, index),
            _ => ur::invalid_calls::classify(entry, index),
        };
        let (bad_handles, own_code) = self.bad_handles(entry.types[index]);
        let is_list = entry.types[index].starts_with('*');
        match classify {
            ParameterKind::OutputSize if word > 0 => self.refuse(
                &[(index, word - 1)],
                "too small a buffer",
                Some(Code::InvalidValue),
            ),
            ParameterKind::Number | ParameterKind::OutputSize => {}
            ParameterKind::Flags(bit) => {
                self.refuse(&[(index, word | bit)], "an unknown flag", None)
            }
            ParameterKind::Enum => self.refuse(&[(index, UNKNOWN_VALUE)], "an unknown value", None),
            ParameterKind::WaitList => {
                self.refuse(&[(index, 0), (index - 1, 1)], "a null list of one", None);
                for bad in bad_handles {
                    let list = (&raw const bad).expose_provenance();
                    let code = Some(Code::InvalidWaitList);
                    self.refuse(&[(index, list), (index - 1, 1)], "a bad event", code);
                }
            }
            ParameterKind::Pointer { may_be_null } => {
                if word != 0 && !may_be_null {
                    self.refuse(&[(index, 0)], "null", None);
                }
                // A pointer that is not `const` is an output, but for UR's lists of devices.
                let is_output = entry.types[index].starts_with("* mut")
                    && (entry.names[index] != "phDevices" || entry.name == "urDeviceGet");
                for bad in bad_handles.into_iter().filter(|_| !is_output) {
                    let list = [bad; 16];
                    if !is_list {
                        self.refuse(&[(index, bad)], "a bad handle", own_code);
                    } else if word != 0 {
                        let list = list.as_ptr().expose_provenance();
                        self.refuse(&[(index, list)], "a list of bad handles", own_code);
                    }
                }
            }
        }
    }

    /// Returns the invalid handles for a parameter of this type, and the error that they must give.
    fn bad_handles(&self, kind: &str) -> (Vec<usize>, Option<Code>) {
        let element = kind.rsplit(' ').next().expect("a type");
        let Some(own) = HANDLES
            .iter()
            .position(|it| it.0 == element || it.1 == element)
        else {
            return (Vec::new(), None);
        };
        let mut others = self.invalid_handles.live.clone();
        others.remove(own);
        others.extend(&self.invalid_handles.dead);
        (others, HANDLES[own].2)
    }
}

/// Runs `work`, whose calls must all be valid, and makes the invalid variants of each call first.
pub fn with_invalid_calls<T>(
    invalid_handles: InvalidHandles,
    work: impl FnOnce() -> T,
) -> (T, Vec<InvalidCall>) {
    let (outcomes, all) = mpsc::channel();
    let hook = move |call: &Call| {
        let trial = Trial {
            call,
            outcomes: &outcomes,
            invalid_handles: &invalid_handles,
        };
        (0..call.words.len()).for_each(|index| trial.try_invalid_values(index));
        call.make()
    };
    (with_hook(Box::new(hook), work), all.try_iter().collect())
}
