//! A decoded image, with its own channels and depth. Its samples are kept like any other decoded rows.

use crate::data::layout::Layout;
use crate::data::spool::Room;
use crate::data::stored::{Spooler, Stored};
use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::units::{Bytes, MIB};

const LARGEST: Bytes = Bytes(512 * MIB);
const BLOCK_PIXELS: u64 = 1 << 14;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Picture {
    pub width: u32,
    pub height: u32,
}

impl Picture {
    pub(super) fn pixels(self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    /// A header can promise any number of pixels, so this comes before they are decoded.
    pub(super) fn checked(width: u32, height: u32, pixel: Layout) -> Result<Self> {
        let size = Self { width, height };
        match size.pixels().saturating_mul(pixel.row_bytes() as u64) <= LARGEST.0 {
            true => Ok(size),
            false => Err(Error::input(format!("{width} x {height} pixels are beyond the limit of {LARGEST}"))),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Pixel {
    pub grey: f64,
    /// Red, green and blue. In a grey image all three are the grey.
    pub colour: [f64; 3],
    /// Zero if the image has none.
    pub alpha: f64,
}

#[derive(Clone)]
pub struct Raster {
    pub size: Picture,
    /// A row is a pixel: grey, or red, green and blue, and then perhaps alpha.
    pub(super) pixel: Layout,
    pub(super) samples: Stored,
}

impl Raster {
    pub(super) fn element(&self) -> Scalar {
        self.pixel.element
    }

    pub(super) fn has_colour(&self) -> bool {
        self.pixel.dims >= 3
    }

    pub(super) fn has_alpha(&self) -> bool {
        self.pixel.dims.is_multiple_of(2)
    }

    /// In raster order.
    pub(super) fn for_each_pixel(&self, mut take: impl FnMut(Pixel) -> Result<()>) -> Result<()> {
        let (layout, all, mut block) = (self.pixel, self.size.pixels(), Vec::new());
        for start in (0..all).step_by(BLOCK_PIXELS as usize) {
            let count = BLOCK_PIXELS.min(all - start) as usize;
            block.resize(count * layout.row_bytes(), 0);
            self.samples.read_at(start * layout.row_bytes() as u64, &mut block)?;
            for pixel in 0..count {
                let sample = |channel| layout.element.decode(layout.bits(&block, count, pixel, channel));
                let colour = if self.has_colour() { [0, 1, 2].map(sample) } else { [sample(0); 3] };
                let grey = if self.has_colour() { luma(colour, layout.element) } else { colour[0] };
                take(Pixel { grey, colour, alpha: if self.has_alpha() { sample(layout.dims - 1) } else { 0.0 } })?;
            }
        }
        Ok(())
    }

    /// As a viewer shows it, if the file has this EXIF orientation.
    pub(super) fn upright(self, orientation: u8, room: &Room) -> Result<Self> {
        if !(2..=8).contains(&orientation) {
            return Ok(self);
        }
        let (Picture { width, height }, pixel_bytes) = (self.size, self.pixel.row_bytes());
        let is_transposed = orientation >= 5;
        let size = if is_transposed { Picture { width: height, height: width } } else { self.size };
        let (mut stored, mut turned) = (vec![0; self.samples.len() as usize], Spooler::new(room));
        self.samples.read_at(0, &mut stored)?;
        for (x, y) in (0..size.height).flat_map(|y| (0..size.width).map(move |x| (x, y))) {
            let (x, y) = if is_transposed { (y, x) } else { (x, y) };
            let x = if matches!(orientation, 2 | 3 | 7 | 8) { width - 1 - x } else { x };
            let y = if matches!(orientation, 3 | 4 | 6 | 7) { height - 1 - y } else { y };
            turned.add(&stored[(y as usize * width as usize + x as usize) * pixel_bytes..][..pixel_bytes])?;
        }
        Ok(Self { size, samples: turned.finish()?, ..self })
    }
}

/// By the weights of ITU-R BT.601, as in JPEG, Pillow and OpenCV. Whole levels give a whole level.
fn luma([red, green, blue]: [f64; 3], element: Scalar) -> f64 {
    let grey = (19595.0 * red + 38470.0 * green + 7471.0 * blue) / 65536.0;
    if element.is_float() { grey } else { (grey + 0.5).floor() }
}

pub fn undecodable(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot decode the image, which may be damaged or cut short: {}", cause.to_string().trim()))
}

pub fn several_images(what: &str) -> Error {
    Error::input(format!("it has several {what}; save each as a file of its own, and give their folder"))
}
