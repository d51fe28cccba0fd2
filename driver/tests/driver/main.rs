//! Tests of the driver, through the official loader.
//!
//! `cargo xtask test` sets `ZEPI_ZE_LOADER` and `ZEPI_TEST_LIBS`, and provides an OpenCL runtime.

mod assertions;
mod checking;
mod child;
mod commands;
mod cuda;
mod devices;
mod faults;
mod harness;
mod hazards;
mod ipc;
mod kernels;
mod launch;
mod lifetimes;
mod memory;
mod mock_cuda;
mod modules;
mod ordering;
mod profiles;
mod rules;
mod schedules;
mod spirv;
mod violation;
mod virtual_memory;
mod waiting;
mod ze;
