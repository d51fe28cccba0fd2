fn main() {
    // The library is never unloaded, since its exit handlers and thread-local destructors run after
    // the runtime's `dlclose`.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // Other plugins export the same names, so our function table must bind to our own functions.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic-functions");
}
