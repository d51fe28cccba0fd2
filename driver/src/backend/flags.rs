//! Splits and reads the build flags of a module.

pub fn words(flags: &str) -> impl Iterator<Item = &str> {
    flags.split(|letter: char| letter == ',' || letter.is_whitespace())
}

/// A flag without its `-ze-` or `-cl-` prefix, which is all that Level Zero and OpenCL spell
/// differently.
pub fn common_name(flag: &str) -> Option<&str> {
    flag.strip_prefix("-ze-").or(flag.strip_prefix("-cl-"))
}
