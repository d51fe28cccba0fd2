//! The name and details that the trace shows for a command.

use std::fmt;

use zepi_trace::Name;

use crate::command::Command;
use crate::command::launch::KernelLaunch;
use crate::command::operand::{MemoryType, Region};
use crate::context::Context;
use crate::kernel::nd_range::NdRange;

#[derive(Clone)]
pub(crate) struct Label {
    pub name: Name,
    pub details: Details,
}

/// The details of a command. `Display` formats them as the members of a JSON object.
#[derive(Clone, Copy)]
pub(crate) enum Details {
    None,
    Launch(NdRange),
    Bytes(usize),
    Pixels(usize),
}

impl Label {
    pub fn new(name: &str, details: Details) -> Self {
        Self {
            name: Name::new(name),
            details,
        }
    }

    pub fn of_launch(launch: &KernelLaunch) -> Self {
        Self {
            name: Name::of_kernel(launch.kernel.name().to_bytes()),
            details: Details::Launch(*launch.range),
        }
    }

    /// Returns the label of `command`, or `None` for a marker or barrier.
    pub fn of(command: &Command, context: &Context) -> Option<Self> {
        let count = |extent: [usize; 3]| extent.into_iter().fold(1, usize::saturating_mul);
        let memory_type = |region: Region| match region.operand.memory_type(context) {
            Ok(MemoryType::Device(_)) => "device",
            Ok(MemoryType::Shared) => "shared",
            Ok(MemoryType::Host) | Err(_) => "host",
        };
        let bytes = |name: &str, extent| Self::new(name, Details::Bytes(count(extent)));
        let pixels = |name: &str, extent| Self::new(name, Details::Pixels(count(extent)));
        Some(match *command {
            Command::Marker | Command::UseMemory(_) | Command::SignalEvent(_) => return None,
            Command::HostTask(_) => Self::new("host task", Details::None),
            Command::SignalSemaphore(..) => Self::new("signal semaphore", Details::None),
            Command::WaitForSemaphore(..) => Self::new("wait for semaphore", Details::None),
            Command::Launch(launch) => Self::of_launch(&launch),
            Command::Copy { to, from, extent } => bytes(
                &format!("copy {} to {}", memory_type(from), memory_type(to)),
                extent,
            ),
            Command::Fill { extent, .. } => bytes("fill", extent),
            Command::Prefetch { size, .. } => Self::new("prefetch", Details::Bytes(size)),
            Command::Advise { size, .. } => Self::new("advise", Details::Bytes(size)),
            Command::ReadImage { extent, .. } => pixels("read image", extent),
            Command::WriteImage { extent, .. } => pixels("write image", extent),
            Command::CopyImage { extent, .. } => pixels("copy image", extent),
            Command::FillImage { extent, .. } => pixels("fill image", extent),
        })
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::None => Ok(()),
            Self::Bytes(bytes) => write!(f, r#""bytes":{bytes}"#),
            Self::Pixels(pixels) => write!(f, r#""pixels":{pixels}"#),
            Self::Launch(NdRange { global, local, .. }) => {
                let [x, y, z] = global;
                write!(f, r#""global":"{x}x{y}x{z}""#)?;
                local.map_or(Ok(()), |[x, y, z]| write!(f, r#","local":"{x}x{y}x{z}""#))
            }
        }
    }
}
