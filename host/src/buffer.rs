//! A table on the device, and the provider's methods that make, fill and read one.

use std::sync::{Arc, OnceLock};

use cust::memory::bytemuck::{self, Zeroable};
use cust::memory::{CopyDestination, DeviceBox, DeviceBuffer, DevicePointer};
use gpu_ledger_core::{FinalOutput, HostTransferStats, RowCountReader};
use gpu_ledger_driver::{Options, Recorder};

use crate::provider::ContextHold;
use crate::{Column, ColumnType, ColumnValue, CudaKernelProvider, Error, Result, launch_metadata};

/// A columnar table on the device. Its row count is on the device too, so one kernel can size the
/// input of the next with no download.
///
/// Kernels write to it inside [`CudaKernelProvider::produce`].
#[derive(Debug)]
pub struct CudaBuffer {
    types: Vec<ColumnType>,
    columns: Vec<DeviceBuffer<u8>>,
    capacity: u32,
    rows: DeviceBox<u32>,
    cached_rows: OnceLock<u32>,
    producer: HostTransferStats,
    /// Last, so that it outlives the memory.
    hold: ContextHold,
}

impl CudaBuffer {
    /// The types of its columns.
    pub fn column_types(&self) -> &[ColumnType] {
        &self.types
    }

    /// The rows that it can hold.
    pub const fn capacity(&self) -> u32 {
        self.capacity
    }

    /// Where each column starts, in the order of [`column_types`](Self::column_types).
    pub fn column_ptrs(&self) -> impl ExactSizeIterator<Item = DevicePointer<u8>> {
        self.columns.iter().map(|column| column.as_device_ptr())
    }

    /// Where column `index` starts, if it holds `T`.
    pub fn column_ptr<T: ColumnValue>(&self, index: usize) -> Result<DevicePointer<T>> {
        Ok(self.column::<T>(index)?.as_device_ptr().cast())
    }

    /// Where the row count is. A producer writes the true count there, even if it exceeds the
    /// capacity, so that an overflow is an error and not a short result.
    pub fn row_count_ptr(&self) -> DevicePointer<u32> {
        self.rows.as_device_ptr()
    }

    fn column<T: ColumnValue>(&self, index: usize) -> Result<&DeviceBuffer<u8>> {
        match self.types.get(index) {
            Some(found) if T::TYPES.contains(found) => Ok(&self.columns[index]),
            _ => {
                let wanted = std::any::type_name::<T>();
                Err(Error::WrongColumn {
                    index,
                    wanted,
                    columns: self.types.clone(),
                })
            }
        }
    }
}

impl Drop for CudaBuffer {
    fn drop(&mut self) {
        self.hold.enter();
    }
}

impl FinalOutput for CudaBuffer {
    fn row_capacity(&self) -> u64 {
        self.capacity.into()
    }

    fn column_count(&self) -> usize {
        self.types.len()
    }

    fn row_width_bytes(&self) -> usize {
        self.types.iter().map(|column| column.width()).sum()
    }

    fn cached_row_count(&self) -> Option<u32> {
        self.cached_rows.get().copied()
    }

    fn producer_transfers(&self) -> HostTransferStats {
        self.producer
    }
}

impl RowCountReader<CudaBuffer> for CudaKernelProvider {
    type Error = Error;

    fn read_row_count(&self, buffer: &CudaBuffer) -> Result<u32> {
        self.make_current()?;
        let rows = buffer.rows.as_host_value()?;
        Ok(*buffer.cached_rows.get_or_init(|| rows))
    }
}

impl RowCountReader<CudaBuffer> for Arc<CudaKernelProvider> {
    type Error = Error;

    fn read_row_count(&self, buffer: &CudaBuffer) -> Result<u32> {
        (**self).read_row_count(buffer)
    }
}

impl CudaKernelProvider {
    /// An empty table with room for `capacity` rows.
    pub fn alloc_buffer(&self, types: &[ColumnType], capacity: u32) -> Result<CudaBuffer> {
        self.make_current()?;
        // SAFETY: only rows below the row count are ever read, and that is 0.
        let column = |of: &ColumnType| unsafe {
            DeviceBuffer::uninitialized(of.width().saturating_mul(capacity as usize))
        };
        Ok(CudaBuffer {
            types: types.to_vec(),
            columns: types.iter().map(column).collect::<Result<_, _>>()?,
            capacity,
            rows: DeviceBox::zeroed()?,
            cached_rows: OnceLock::new(),
            producer: HostTransferStats::default(),
            hold: ContextHold::new(Arc::clone(self.context())),
        })
    }

    /// A full table of these columns, which must be equally long. The row count goes up as launch
    /// metadata.
    pub fn upload(&self, columns: &[Column<'_>]) -> Result<CudaBuffer> {
        let (types, contents): (Vec<_>, Vec<_>) =
            columns.iter().map(|column| column.parts()).unzip();
        let lengths: Vec<_> = types
            .iter()
            .zip(&contents)
            .map(|(of, bytes)| bytes.len() / of.width())
            .collect();
        let length = lengths.first().copied().unwrap_or(0);
        let rows = u32::try_from(length)
            .ok()
            .filter(|_| lengths.iter().all(|&n| n == length));
        let rows = rows.ok_or_else(|| {
            Error::InvalidInput(format!(
                "columns must be equally long, and at most {} rows; these have {lengths:?}",
                u32::MAX
            ))
        })?;

        let mut buffer = self.alloc_buffer(&types, rows)?;
        for (column, bytes) in buffer.columns.iter_mut().zip(contents) {
            column.copy_from(bytes)?;
        }
        launch_metadata(|| buffer.rows.copy_from(&rows))?;
        buffer.cached_rows = rows.into();
        Ok(buffer)
    }

    /// Runs `work`, the whole run whose kernels fill `buffer`. The buffer forgets its cached row
    /// count, and remembers the transfers that this thread made meanwhile: a download among them
    /// fails [`require_matches_final_output`](crate::EpistemicGpuFinalResultTransferTrace::require_matches_final_output).
    pub fn produce<T, E>(
        &self,
        buffer: &mut CudaBuffer,
        work: impl FnOnce(&CudaBuffer) -> Result<T, E>,
    ) -> Result<T, E> {
        buffer.cached_rows.take();
        let run = Recorder::open(Options::default());
        let result = work(buffer);
        buffer.producer = HostTransferStats::from(&run.totals());
        buffer.cached_rows.take();
        result
    }

    /// The rows in `buffer`. It is read from the device once, which is a download of four bytes.
    pub fn row_count(&self, buffer: &CudaBuffer) -> Result<u32> {
        let rows = buffer
            .cached_row_count()
            .map_or_else(|| self.read_row_count(buffer), Ok)?;
        if rows > buffer.capacity {
            return Err(Error::OutputTooSmall {
                rows: rows.into(),
                capacity: buffer.row_capacity(),
            });
        }
        Ok(rows)
    }

    /// The rows of column `index`.
    pub fn download<T: ColumnValue>(&self, buffer: &CudaBuffer, index: usize) -> Result<Vec<T>> {
        let column = buffer.column::<T>(index)?;
        self.make_current()?;
        let mut stored = vec![T::Stored::zeroed(); self.row_count(buffer)? as usize];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut stored);
        if !bytes.is_empty() {
            column.index(..bytes.len()).copy_to(bytes)?;
        }
        Ok(stored.into_iter().map(T::from_stored).collect())
    }
}
