//! Reads the flags of a build.

pub fn words(flags: &str) -> impl Iterator<Item = &str> {
    flags.split(|letter: char| letter == ',' || letter.is_whitespace())
}

/// What follows the prefix of a flag that Level Zero and OpenCL spell alike but for that.
pub fn common_name(flag: &str) -> Option<&str> {
    flag.strip_prefix("-ze-").or(flag.strip_prefix("-cl-"))
}
