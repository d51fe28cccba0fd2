//! The description of one release of the SYCL runtime.

use std::sync::OnceLock;

use ur_sys::Layout;

/// Lists entry points by module. The compiler compares each function's type with its declaration in
/// `api`, which names the release's module of `ur-sys`.
macro_rules! entry_points {
    (@ self $name:ident) => { self::$name };
    (@ $module:ident $name:ident) => { crate::$module::$name };
    ($($module:ident { $($name:ident)* })*) => {&[$($({
        let [_declared, function] = [api::$name, entry_points!(@ $module $name)];
        crate::release::EntryPoint { name: stringify!($name), function: function as *const () }
    },)*)*]};
}

pub struct Release {
    pub layout: Layout,
    /// Whether Intel's adapters of this release leave a kernel's `assert` to the driver.
    pub native_assert: bool,
    /// Whether libsycl leaves out the events that a kernel on an in-order queue depends on.
    pub drops_dependencies: bool,
    /// Those that differ from the next release's.
    pub entry_points: &'static [EntryPoint],
}

pub struct EntryPoint {
    pub name: &'static str,
    pub function: *const (),
}

// SAFETY: the pointer is that of a function.
unsafe impl Sync for EntryPoint {}

/// Every handle points to the same dispatch table, so a process can have only one release.
pub static SERVED: OnceLock<&Release> = OnceLock::new();

pub fn served_release() -> Option<&'static Release> {
    SERVED.get().copied()
}
