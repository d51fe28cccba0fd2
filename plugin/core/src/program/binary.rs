//! The stored form of a built program, which SYCL's persistent cache keeps on disk.
//!
//! Version 1, with numbers in little-endian order:
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | `ZEPIPROG` |
//! | 4 | The version |
//! | 4 | CRC-32 of all that follows |
//! | 8, then that many | A module's native binary; once for each module |

use crate::error::Result;

/// A driver's binaries, one for each module.
pub(super) type NativeModules = Vec<Box<[u8]>>;

const MAGIC: &[u8] = b"ZEPIPROG";
const VERSION: u32 = 1;

pub(super) fn pack(modules: &[Vec<u8>]) -> Vec<u8> {
    let mut body = Vec::new();
    for module in modules {
        body.extend((module.len() as u64).to_le_bytes());
        body.extend(module);
    }
    [
        MAGIC,
        &VERSION.to_le_bytes(),
        &crc32fast::hash(&body).to_le_bytes(),
        &body,
    ]
    .concat()
}

/// Anything that does not start with `ZEPIPROG` is taken to be a driver's own binary, as from
/// ahead-of-time compilation.
pub(super) fn unpack(bytes: &[u8]) -> Result<NativeModules> {
    ensure!(!bytes.is_empty(), InvalidValue, "the binary is empty");
    crate::limits::PROGRAM_BYTES.check(bytes.len())?;
    let Some(rest) = bytes.strip_prefix(MAGIC) else {
        return Ok(vec![bytes.into()]);
    };
    let damaged = || error!(InvalidBinary, "the program binary is damaged");
    let (version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
    let version = u32::from_le_bytes(*version);
    ensure!(
        version == VERSION,
        InvalidBinary,
        "the program binary has version {version}; this zepi reads version {VERSION}"
    );
    let (checksum, mut body) = rest.split_first_chunk().ok_or_else(damaged)?;
    if body.is_empty() || u32::from_le_bytes(*checksum) != crc32fast::hash(body) {
        return Err(damaged());
    }
    let mut modules = Vec::new();
    while !body.is_empty() {
        let (length, rest) = body.split_first_chunk().ok_or_else(damaged)?;
        let (module, rest) = rest
            .split_at_checked(u64::from_le_bytes(*length) as usize)
            .ok_or_else(damaged)?;
        modules.push(module.into());
        body = rest;
    }
    Ok(modules)
}

#[cfg(test)]
mod tests {
    use super::{pack, unpack};
    use crate::error::ErrorKind;

    /// Two modules in the format of release 0.1.0. Every later release must read this.
    const VERSION_1: &[u8] =
        b"ZEPIPROG\x01\0\0\0\x3f\x45\xbe\x72\x03\0\0\0\0\0\0\0one\x02\0\0\0\0\0\0\0tw";

    #[test]
    fn version_1_is_written_and_read() {
        assert_eq!(pack(&[b"one".to_vec(), b"tw".to_vec()]), VERSION_1);
        assert_eq!(
            unpack(VERSION_1).unwrap(),
            [b"one".as_slice().into(), b"tw".as_slice().into()]
        );
    }

    #[test]
    fn any_cut_or_flipped_bit_after_the_mark_is_refused() {
        for at in 8..VERSION_1.len() {
            let mut flipped = VERSION_1.to_vec();
            flipped[at] ^= 4;
            assert_eq!(
                unpack(&flipped).unwrap_err().kind(),
                ErrorKind::InvalidBinary
            );
            assert_eq!(
                unpack(&VERSION_1[..at]).unwrap_err().kind(),
                ErrorKind::InvalidBinary
            );
        }
    }
}
