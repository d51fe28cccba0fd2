fn main() {
    // Worker threads and an exit handler run this library's code after any `dlclose`.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
