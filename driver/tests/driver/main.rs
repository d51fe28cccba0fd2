//! Tests of the driver, through the official loader.
//!
//! `cargo xtask test` sets `ZEPI_ZE_LOADER` and `ZEPI_TEST_LIBS`, and provides an OpenCL runtime.

mod checking;
mod child;
mod cuda;
mod devices;
mod faults;
mod hazards;
mod ipc;
mod kernels;
mod launch;
mod lifetimes;
mod memory;
mod misuse;
mod modules;
mod ordering;
mod profiles;
mod rig;
mod rules;
mod schedules;
mod spirv;
mod stand_in;
mod virtual_memory;
mod waiting;
mod ze;
