fn main() {
    // Exit handlers and thread-local destructors of ours outlive the runtime's `dlclose`.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
