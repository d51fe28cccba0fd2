//! Tests of the driver, through the official loader.
//!
//! `cargo xtask test` sets what they need: `ZEPI_ZE_LOADER`, `ZEPI_TEST_LIBS` and an OpenCL runtime.

mod devices;
mod kernels;
mod lifetimes;
mod memory;
mod misuse;
mod modules;
mod ordering;
mod rig;
mod spirv;
mod ze;
