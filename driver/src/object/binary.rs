//! The native binary format.
//!
//! A binary is a header (magic, version, checksum of the rest), the identity of the device that it
//! is for, each SPIR-V source with its flags and constants, and the backend's compiled code.

use std::sync::Arc;

use zepi_spirv as spirv;

use crate::backend::interface::BuildInput;
use crate::diagnostic::error::{Result, failure};

const MAGIC: &[u8] = b"zepi-bin";
const VERSION: u32 = 1;

pub struct Binary<'a> {
    pub sources: Vec<Arc<BuildInput>>,
    /// Empty if the backend has none, or the module was not linked.
    pub compiled: &'a [u8],
}

#[derive(Default)]
struct Writer(Vec<u8>);

impl Writer {
    fn number(&mut self, number: usize) {
        self.0.extend((number as u64).to_le_bytes());
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len());
        self.0.extend(bytes);
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number(&mut self) -> Option<usize> {
        Some(u64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?) as usize)
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.0.split_off(..length)
    }

    fn source(&mut self) -> Option<Arc<BuildInput>> {
        let spirv = self.bytes()?.to_vec();
        let flags = String::from_utf8(self.bytes()?.to_vec()).ok()?;
        let constants =
            (0..self.number()?).map(|_| Some((self.number()? as u32, self.bytes()?.to_vec())));
        let constants = constants.collect::<Option<_>>()?;
        Some(Arc::new(BuildInput {
            interface: spirv::read(&spirv).ok()?,
            spirv,
            flags,
            constants,
        }))
    }

    fn binary(&mut self) -> Option<Binary<'a>> {
        let sources = (0..self.number()?)
            .map(|_| self.source())
            .collect::<Option<Vec<_>>>()?;
        let compiled = self.bytes()?;
        (self.0.is_empty() && !sources.is_empty()).then_some(Binary { sources, compiled })
    }
}

impl<'a> Binary<'a> {
    /// `device` is the product, a space, and all else that decides whether compiled code can be
    /// reused. On the same product with another compiler, the sources are compiled again.
    pub fn encode(&self, device: &str) -> Vec<u8> {
        let mut body = Writer::default();
        body.bytes(device.as_bytes());
        body.number(self.sources.len());
        for source in &self.sources {
            body.bytes(&source.spirv);
            body.bytes(source.flags.as_bytes());
            body.number(source.constants.len());
            for (id, value) in &source.constants {
                body.number(*id as usize);
                body.bytes(value);
            }
        }
        body.bytes(self.compiled);
        [
            MAGIC,
            &VERSION.to_le_bytes(),
            &crc32fast::hash(&body.0).to_le_bytes(),
            &body.0,
        ]
        .concat()
    }

    pub fn decode(bytes: &'a [u8], device: &str) -> Result<Self> {
        let refuse = |problem| {
            failure!(
                ZE_RESULT_ERROR_INVALID_NATIVE_BINARY,
                "the native binary {problem}"
            )
        };
        let bytes = bytes
            .strip_prefix(MAGIC)
            .ok_or_else(|| refuse("is not this driver's"))?;
        let bytes = bytes
            .strip_prefix(&VERSION.to_le_bytes())
            .ok_or_else(|| refuse("is of another version"))?;
        let body = bytes
            .split_first_chunk()
            .filter(|(sum, body)| u32::from_le_bytes(**sum) == crc32fast::hash(body));
        let mut body = Reader(body.ok_or_else(|| refuse("is damaged"))?.1);
        let product = |identity: &[u8]| identity.split(|it| *it == b' ').next().map(Vec::from);
        let made_for = body.bytes().unwrap_or_default();
        if product(made_for) != product(device.as_bytes()) {
            return Err(refuse("is for another kind of device"));
        }
        let mut binary = body.binary().ok_or_else(|| refuse("is damaged"))?;
        if made_for != device.as_bytes() {
            binary.compiled = &[];
        }
        Ok(binary)
    }
}
