//! A strict Level Zero driver for machines with no Intel GPU.
//!
//! A module imports only modules that stand above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `diagnostic` | Errors, and the findings that report a broken rule |
//! | `product` | Data about the Intel GPUs that `ZEPI_PROFILE` can name |
//! | `fault` | Failures that a test asks for |
//! | `config`, `affinity` | The `ZEPI_*` variables, and the devices that `ZE_AFFINITY_MASK` leaves |
//! | `backend` | Runs kernels and copies: on the CPU, on a CUDA GPU, or not at all |
//! | `handle` | Finds the object behind a handle, and counts the commands that use it |
//! | `driver`, `clock` | The driver object, its devices and their timers |
//! | `scheduler` | Decides when each command runs, and wakes the threads that wait for it |
//! | `memory` | Finds the allocation behind an address, and checks accesses to it |
//! | `object` | Command lists, queues, events, modules, kernels and images |
//! | `opencl` | An OpenCL platform through which oneMKL compiles OpenCL C for the driver |
//! | `profile` | Models Intel's driver, to report calls that would do harm on it |
//! | `sanitizer` | Finds races and bad accesses in commands and kernels |
//! | `allocator` | Allocates and frees memory |
//! | `submit` | The one path by which every command is appended and submitted |
//! | `check` | The handler for memory faults, and the list of leaks at exit |
//! | `control` | Lets tests pause the device, log calls and inject failures |
//! | `init` | Starts the driver, and stops it at exit |
//! | `api` | The C entry points, and the checks on their arguments |
//!
//! Lock order: a list, a kernel, a module's linkage, the mapped pages, the IPC exports, the
//! deferred frees, a block's backing, a ring, the scheduler, the sanitizer's uses. Every other lock
//! is a leaf.

mod affinity;
mod allocator;
mod api;
mod backend;
mod check;
mod clock;
mod config;
mod control;
mod diagnostic;
mod driver;
mod fault;
mod handle;
mod init;
mod memory;
mod object;
mod opencl;
mod product;
mod profile;
mod sanitizer;
mod scheduler;
mod submit;
