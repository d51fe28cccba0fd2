//! Binds NVIDIA's libraries at run time. NVRTC and the CUDA driver API both use it.
//!
//! `cudarc` has bindings too, but they panic if a library or symbol is missing, cannot load from a
//! given path, and return status codes as a Rust enum, which a newer library's codes would break.

/// Declares `Api`, a table of a library's C functions that return a status code, with
/// `Api::open(path)`. The library is never unloaded, so the table stays valid.
#[macro_export]
macro_rules! dynamic_api {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> std::ffi::c_int,)*
        }

        impl Api {
            /// The error names the library or function that is missing.
            ///
            /// # Safety
            /// The library must be safe to load, and its functions must have the declared types.
            unsafe fn open(path: &std::path::Path) -> Result<Self, String> {
                let load = || -> Result<Self, libloading::Error> {
                    // SAFETY: the caller guarantees both.
                    unsafe {
                        let library = std::mem::ManuallyDrop::new(libloading::Library::new(path)?);
                        Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* })
                    }
                };
                load().map_err(|error| error.to_string())
            }
        }
    };
}
