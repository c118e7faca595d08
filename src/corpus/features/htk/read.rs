//! The frames of an HTK file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use byteorder::{BigEndian, ByteOrder, LittleEndian, ReadBytesExt};

use super::{FULL_SCALE, Header, checksum};
use crate::corpus::features::file::Fault;
use crate::corpus::parameter_kind::ParameterKind;
use crate::corpus::{Matrix, Real};

impl Header {
    /// Reads `rows`, which must exist. If they are all of the file, its checksum is verified.
    pub(crate) fn read_rows<T: Real>(
        &self,
        file: &File,
        rows: Range<usize>,
    ) -> Result<Matrix<T>, Fault> {
        let values = match self.little_endian {
            true => self.read_values::<LittleEndian>(file, rows.clone()),
            false => self.read_values::<BigEndian>(file, rows.clone()),
        };
        Ok(Matrix::from_parts(rows.len(), self.dim(), T::from_f32s(values?)))
    }

    /// Verifies the checksum, if there is one, of a file that may not fit in memory.
    pub(crate) fn verify(&self, file: &File) -> Result<(), Fault> {
        match self.little_endian {
            _ if !self.has_checksum() => Ok(()),
            true => self.verify_in::<LittleEndian>(file),
            false => self.verify_in::<BigEndian>(file),
        }
    }

    fn verify_in<Order: ByteOrder>(&self, mut file: &File) -> Result<(), Fault> {
        const BLOCK_BYTES: u64 = 1 << 20;
        file.seek(SeekFrom::Start(self.body_start))?;
        let (mut left, mut sum, mut block) = (self.body_bytes(), 0, Vec::new());
        while left > 0 {
            block.resize(left.min(BLOCK_BYTES) as usize, 0);
            file.read_exact(&mut block)?;
            sum = checksum::<Order>(sum, &block);
            left -= block.len() as u64;
        }
        expect_checksum::<Order>(file, sum)
    }

    fn read_values<Order: ByteOrder>(
        &self,
        mut file: &File,
        rows: Range<usize>,
    ) -> Result<Vec<f32>, Fault> {
        let mut scales = vec![0; self.scale_bytes()];
        if !scales.is_empty() {
            file.seek(SeekFrom::Start(self.body_start))?;
            file.read_exact(&mut scales)?;
        }
        let skipped = scales.len() as u64 + rows.start as u64 * self.row_bytes as u64;
        file.seek(SeekFrom::Start(self.body_start + skipped))?;

        let mut values = vec![0.0; rows.len() * self.dim()];
        let verifies = self.has_checksum() && rows.len() == self.frames;
        if self.kind.value_bytes() == size_of::<f32>() && !verifies {
            // Plain floats go straight into the result, and are swapped there.
            file.read_f32_into::<Order>(&mut values)?;
            return Ok(values);
        }
        let mut bytes = vec![0; rows.len() * self.row_bytes];
        file.read_exact(&mut bytes)?;
        if verifies {
            let sum = checksum::<Order>(checksum::<Order>(0, &scales), &bytes);
            expect_checksum::<Order>(file, sum)?;
        }
        self.decode::<Order>(&scales, &bytes, &mut values);
        Ok(values)
    }

    fn decode<Order: ByteOrder>(&self, scale_bytes: &[u8], bytes: &[u8], values: &mut [f32]) {
        if self.kind.value_bytes() == size_of::<f32>() {
            return Order::read_f32_into(bytes, values);
        }
        for (value, stored) in values.iter_mut().zip(bytes.chunks_exact(2)) {
            *value = Order::read_i16(stored).into();
        }
        if self.kind.base() == ParameterKind::IREFC {
            values.iter_mut().for_each(|value| *value /= FULL_SCALE);
        } else if self.kind.is_compressed() {
            let mut both = vec![0.0; 2 * self.dim()];
            Order::read_f32_into(scale_bytes, &mut both);
            let (scales, offsets) = both.split_at(self.dim());
            for row in values.chunks_exact_mut(self.dim()) {
                for ((value, scale), offset) in row.iter_mut().zip(scales).zip(offsets) {
                    *value = (*value + offset) / scale;
                }
            }
        }
    }
}

fn expect_checksum<Order: ByteOrder>(mut file: &File, computed: u16) -> Result<(), Fault> {
    match file.read_u16::<Order>()? {
        stored if stored == computed => Ok(()),
        stored => Err(Fault::Checksum { stored, computed }),
    }
}
