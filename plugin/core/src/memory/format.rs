//! The shapes and pixel formats of images, and their conversion to Level Zero's.

use zepi_loader::ImageDesc;
use zepi_loader::sys::*;

use super::pitch::{resolve_pitch, span, volume};
use crate::device::Device;
use crate::error::Result;

/// The order of a pixel's channels in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChannelOrder {
    R,
    A,
    Rg,
    Ra,
    Rgb,
    /// In these three, the last channel is padding.
    Rx,
    Rgx,
    Rgbx,
    Rgba,
    Bgra,
    Argb,
    Abgr,
    /// One channel, read as all four.
    Intensity,
    /// One channel, read as red, green and blue.
    Luminance,
}

/// How each channel is stored, and in how many bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChannelType {
    Unsigned(u8),
    Signed(u8),
    UnsignedNormalized(u8),
    SignedNormalized(u8),
    Float(u8),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ImageFormat {
    pub order: ChannelOrder,
    pub channel: ChannelType,
}

#[derive(Debug, Clone, Copy)]
pub struct ImageLayout {
    pub kind: ze_image_type_t,
    pub format: ImageFormat,
    /// The size in pixels. For an image array, the entry after the image's own dimensions is the
    /// number of layers. Unused entries are 1.
    pub extent: [usize; 3],
}

/// An image's sizes as queries report them. As in OpenCL, a dimension that the image lacks is zero.
pub struct ImageShape {
    pub height: usize,
    pub depth: usize,
    pub layers: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl ChannelOrder {
    /// For each channel in memory, its index in red, green, blue, alpha.
    fn components(self) -> &'static [usize] {
        match self {
            Self::R | Self::Intensity | Self::Luminance => &[0],
            Self::A => &[3],
            Self::Rg => &[0, 1],
            Self::Ra | Self::Rx => &[0, 3],
            Self::Rgb => &[0, 1, 2],
            Self::Rgx => &[0, 1, 3],
            Self::Rgba | Self::Rgbx => &[0, 1, 2, 3],
            Self::Bgra => &[2, 1, 0, 3],
            Self::Argb => &[3, 0, 1, 2],
            Self::Abgr => &[3, 2, 1, 0],
        }
    }

    fn swizzles(self) -> [ze_image_format_swizzle_t; 4] {
        let [r, g, b, a] = [
            ZE_IMAGE_FORMAT_SWIZZLE_R,
            ZE_IMAGE_FORMAT_SWIZZLE_G,
            ZE_IMAGE_FORMAT_SWIZZLE_B,
            ZE_IMAGE_FORMAT_SWIZZLE_A,
        ];
        let (zero, one) = (ZE_IMAGE_FORMAT_SWIZZLE_0, ZE_IMAGE_FORMAT_SWIZZLE_1);
        let padding = ZE_IMAGE_FORMAT_SWIZZLE_X;
        match self {
            Self::R => [r, zero, zero, one],
            Self::A => [zero, zero, zero, r],
            Self::Rg => [r, g, zero, one],
            Self::Ra => [r, zero, zero, g],
            Self::Rgb => [r, g, b, one],
            Self::Rx => [r, padding, zero, one],
            Self::Rgx => [r, g, padding, one],
            Self::Rgbx => [r, g, b, padding],
            Self::Rgba => [r, g, b, a],
            Self::Bgra => [b, g, r, a],
            Self::Argb => [a, r, g, b],
            Self::Abgr => [a, b, g, r],
            Self::Intensity => [r; 4],
            Self::Luminance => [r, r, r, one],
        }
    }
}

impl ChannelType {
    fn parts(self) -> (ze_image_format_type_t, usize) {
        let (kind, bytes) = match self {
            Self::Unsigned(bytes) => (ZE_IMAGE_FORMAT_TYPE_UINT, bytes),
            Self::Signed(bytes) => (ZE_IMAGE_FORMAT_TYPE_SINT, bytes),
            Self::UnsignedNormalized(bytes) => (ZE_IMAGE_FORMAT_TYPE_UNORM, bytes),
            Self::SignedNormalized(bytes) => (ZE_IMAGE_FORMAT_TYPE_SNORM, bytes),
            Self::Float(bytes) => (ZE_IMAGE_FORMAT_TYPE_FLOAT, bytes),
        };
        (kind, bytes.into())
    }

    /// Converts a colour component to this channel type, and returns it in the low bytes. Values
    /// out of range saturate.
    fn encode(self, component: u32) -> i64 {
        let largest = (1_i64 << (8 * self.parts().1)) - 1;
        let float = f32::from_bits(component);
        let scaled = |least: f32, scale: i64| {
            (float.clamp(least, 1.0) * scale as f32).round_ties_even() as i64
        };
        match self {
            Self::Unsigned(_) => i64::from(component).min(largest),
            Self::Signed(_) => i64::from(component as i32).clamp(-(largest / 2) - 1, largest / 2),
            Self::UnsignedNormalized(_) => scaled(0.0, largest),
            Self::SignedNormalized(_) => scaled(-1.0, largest / 2),
            Self::Float(2) => half::f16::from_f32(float).to_bits().into(),
            Self::Float(_) => component.into(),
        }
    }
}

impl ImageFormat {
    pub fn pixel_size(self) -> usize {
        self.order.components().len() * self.channel.parts().1
    }

    /// Whether a bindless image can have this format. As on Intel's adapters, three channels must be
    /// unsigned integers of one or two bytes.
    pub fn is_bindless(self) -> bool {
        self.order.components().len() != 3 || matches!(self.channel, ChannelType::Unsigned(1 | 2))
    }

    /// Returns the bytes of one pixel of that colour.
    pub(crate) fn encode(self, colour: [u32; 4]) -> Vec<u8> {
        let channel = |index: &usize| {
            self.channel
                .encode(colour[*index])
                .to_le_bytes()
                .into_iter()
                .take(self.channel.parts().1)
        };
        self.order.components().iter().flat_map(channel).collect()
    }

    fn raw(self) -> Result<ze_image_format_t> {
        let (type_, bytes) = self.channel.parts();
        let layout = match (self.order.components().len(), bytes) {
            (1, 1) => ZE_IMAGE_FORMAT_LAYOUT_8,
            (1, 2) => ZE_IMAGE_FORMAT_LAYOUT_16,
            (1, 4) => ZE_IMAGE_FORMAT_LAYOUT_32,
            (2, 1) => ZE_IMAGE_FORMAT_LAYOUT_8_8,
            (2, 2) => ZE_IMAGE_FORMAT_LAYOUT_16_16,
            (2, 4) => ZE_IMAGE_FORMAT_LAYOUT_32_32,
            (3, 1) => ZE_IMAGE_FORMAT_LAYOUT_8_8_8,
            (3, 2) => ZE_IMAGE_FORMAT_LAYOUT_16_16_16,
            (3, 4) => ZE_IMAGE_FORMAT_LAYOUT_32_32_32,
            (4, 1) => ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8,
            (4, 2) => ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16,
            (4, 4) => ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32,
            _ => {
                return Err(error!(
                    UnsupportedImageFormat,
                    "Level Zero has no format {self:?}"
                ));
            }
        };
        let [x, y, z, w] = self.order.swizzles();
        Ok(ze_image_format_t {
            layout,
            type_,
            x,
            y,
            z,
            w,
        })
    }
}

impl ImageLayout {
    /// Sizes that do not apply to an image of type `kind` are ignored.
    pub fn new(
        kind: ze_image_type_t,
        format: ImageFormat,
        [width, height, depth]: [usize; 3],
        layers: usize,
    ) -> Self {
        let extent = match kind {
            ZE_IMAGE_TYPE_1D => [width, 1, 1],
            ZE_IMAGE_TYPE_1DARRAY => [width, layers, 1],
            ZE_IMAGE_TYPE_2D => [width, height, 1],
            ZE_IMAGE_TYPE_2DARRAY => [width, height, layers],
            _ => [width, height, depth],
        };
        Self {
            kind,
            format,
            extent,
        }
    }

    pub fn shape(&self) -> Result<ImageShape> {
        let ([row_pitch, slice], [_, second, third]) =
            (self.host_pitch([0; 2], self.extent)?, self.extent);
        let (height, depth, layers, slice_pitch) = match self.kind {
            ZE_IMAGE_TYPE_1D => (0, 0, 0, 0),
            ZE_IMAGE_TYPE_1DARRAY => (0, 0, second, row_pitch),
            ZE_IMAGE_TYPE_2D => (second, 0, 0, 0),
            ZE_IMAGE_TYPE_2DARRAY => (second, 0, third, slice),
            _ => (second, third, 0, slice),
        };
        Ok(ImageShape {
            height,
            depth,
            layers,
            row_pitch,
            slice_pitch,
        })
    }

    pub fn fits(&self, device: &Device) -> bool {
        let limits = &device.properties().image;
        let (one, two, layers) = (
            limits.maxImageDims1D,
            limits.maxImageDims2D,
            limits.maxImageArraySlices,
        );
        let most = match self.kind {
            ZE_IMAGE_TYPE_1D => [one, 1, 1],
            ZE_IMAGE_TYPE_1DARRAY => [one, layers, 1],
            ZE_IMAGE_TYPE_2D => [two, two, 1],
            ZE_IMAGE_TYPE_2DARRAY => [two, two, layers],
            _ => [limits.maxImageDims3D; 3],
        };
        self.extent
            .iter()
            .zip(most)
            .all(|(size, most)| (1..=most as usize).contains(size))
    }

    pub(super) fn desc_on(&self, device: &Device) -> Result<ImageDesc> {
        ensure!(
            self.fits(device),
            InvalidImageSize,
            "the device takes no image of {:?}",
            self.extent
        );
        Ok(ImageDesc {
            kind: self.kind,
            format: self.format.raw()?,
            extent: self.extent.map(|n| n as u32),
        })
    }

    fn in_bytes(&self, [width, rows, slices]: [usize; 3]) -> Result<[usize; 3]> {
        Ok([volume([width, self.format.pixel_size(), 1])?, rows, slices])
    }

    /// Checks a caller's row and slice pitch for `extent` pixels in host memory, and replaces zeros
    /// by the pitches of tight packing.
    pub fn host_pitch(&self, [row, slice]: [usize; 2], extent: [usize; 3]) -> Result<[usize; 2]> {
        // zepi treats the layers of a one-dimensional array as rows, but the caller passes their
        // distance as the slice pitch.
        let pitch = match self.kind {
            ZE_IMAGE_TYPE_1DARRAY if slice != 0 => [slice, 0],
            _ if extent[2] == 1 => [row, 0],
            _ => [row, slice],
        };
        resolve_pitch(pitch, self.in_bytes(extent)?)
    }

    /// The bytes that the whole image spans in host memory.
    pub fn host_span(&self, pitch: [usize; 2]) -> Result<usize> {
        span(
            self.in_bytes(self.extent)?,
            self.host_pitch(pitch, self.extent)?,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::{ChannelOrder, ChannelType, ImageFormat};

    #[test]
    fn colours_are_ordered_rounded_and_saturated() {
        let encode = |order, channel, colour| ImageFormat { order, channel }.encode(colour);
        let floats = [1.0_f32, 0.5, -3.0, 7.0].map(f32::to_bits);
        assert_eq!(
            encode(
                ChannelOrder::Bgra,
                ChannelType::UnsignedNormalized(1),
                floats
            ),
            [0, 128, 255, 255]
        );
        assert_eq!(
            encode(ChannelOrder::Rgba, ChannelType::SignedNormalized(1), floats),
            [127, 64, 129, 127]
        );
        assert_eq!(
            encode(ChannelOrder::Rg, ChannelType::Float(2), floats),
            [0x00, 0x3c, 0x00, 0x38]
        );
        assert_eq!(
            encode(
                ChannelOrder::Ra,
                ChannelType::Signed(1),
                [-200_i32 as u32, 0, 0, 200]
            ),
            [128, 127]
        );
    }
}
