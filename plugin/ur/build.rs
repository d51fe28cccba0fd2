fn main() {
    // The library is never unloaded, since its exit handlers and thread-local destructors run after
    // the runtime's `dlclose`.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
