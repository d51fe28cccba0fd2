fn main() {
    // Exit handlers and thread-local destructors of ours outlive the runtime's `dlclose`.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // Other plugins export the same names; our table must hold our own functions.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic-functions");
}
