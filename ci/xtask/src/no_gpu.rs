//! How Intel's driver is made to run with no GPU. The benchmark includes this file too.
//!
//! In an undocumented mode, that driver checks arguments, compiles SPIR-V and encodes commands for
//! a named product, and then discards them.

/// Each with slices, sub-slices and execution units, which the driver only reports.
/// The benchmark takes the first.
pub const PRODUCTS: [(&str, &str); 5] = [
    ("bmg", "5x4x8"),
    ("dg2", "8x4x16"),
    ("pvc", "4x16x8"),
    ("lnl", "2x4x8"),
    ("adlp", "1x6x16"),
];

/// The dynamic linker that goes with the C library which the driver needs.
pub const LINKER: &str = "ld-linux-x86-64.so.2";
pub const DRIVER: &str = "libze_intel_gpu.so.1";

pub fn settings(
    (product, shape): (&'static str, &'static str),
) -> [(&'static str, &'static str); 8] {
    [
        ("NEOReadDebugKeys", "1"),
        ("NEO_CACHE_PERSISTENT", "0"),
        // Encode and discard. Some other values would open a socket.
        ("SetCommandStreamReceiver", "5"),
        // Debian builds the driver without the simulator's stream.
        ("UseAubStream", "0"),
        ("UseExternalAllocatorForSshAndDsh", "0"),
        // With no GPU, dg2 otherwise aborts at any image copy on an immediate list.
        ("EnableImmediateCmdListHeapSharing", "0"),
        ("ProductFamilyOverride", product),
        ("HardwareInfoOverride", shape),
    ]
}
