//! Finds an NVRTC (NVIDIA's runtime compiler) for the cuda driver.

use anyhow::Result;
use libloading::Library;
use zepi_translator::nvrtc::{DRIVER_LIBRARY, NO_NVRTC, VARIABLE};

use crate::discover::Search;
use crate::environment::{Environment, inherited};
use crate::probe::{self, Devices};

pub const GPU_REMEDY: &str = "see that `nvidia-smi` shows a GPU and CUDA_VISIBLE_DEVICES does not \
                              hide it, or use `--driver cpu`";

/// Whether NVIDIA's driver is installed, which is quicker to tell than whether it has a GPU.
pub fn is_installed() -> bool {
    // SAFETY: NVIDIA's library has no requirements of whoever loads it.
    unsafe { Library::new(DRIVER_LIBRARY) }
        .map(std::mem::forget)
        .is_ok()
}

/// Returns the variable's name if the user has set it to choose an NVRTC.
pub fn users_choice() -> Option<&'static str> {
    inherited(VARIABLE).map(|_| VARIABLE)
}

pub fn nvrtc_remedy() -> String {
    match users_choice() {
        Some(name) => format!("unset {name}, or have it name a libnvrtc.so"),
        None => "run `zepi setup`, which fetches NVRTC".into(),
    }
}

pub fn lacks_nvrtc(devices: &Devices) -> bool {
    matches!(devices, Devices::Absent(why) if why.contains(NO_NVRTC))
}

/// If the driver finds no NVRTC by itself, sets the first one found that works. Returns the result
/// of probing for devices.
pub fn place(environment: &mut Environment, search: &Search) -> Result<Devices> {
    let devices = probe::ask(environment)?;
    if !lacks_nvrtc(&devices) || users_choice().is_some() {
        return Ok(devices);
    }
    for nvrtc in search.nvrtcs() {
        let mut trial = environment.clone();
        trial.set(VARIABLE, nvrtc);
        if let present @ Devices::Present { .. } = probe::ask(&trial)? {
            *environment = trial;
            return Ok(present);
        }
    }
    Ok(devices)
}
