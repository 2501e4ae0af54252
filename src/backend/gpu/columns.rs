//! Puts columns that are on the device side by side.

use super::GpuBackend;
use crate::Result;
use crate::data::{Matrix, Values};
use crate::device::Region;
use crate::device::kernel::{Kernel, columns};
use crate::number::Number;

impl GpuBackend<'_> {
    /// A copy in host memory of one column on the device, which may lie among others.
    pub async fn column_on_host(&mut self, column: &Matrix<'_>) -> Result<Matrix<'static>> {
        let alone = self.side_by_side(std::slice::from_ref(column), column.number()).await?;
        self.download(&alone).await
    }

    /// A row-major matrix of these single columns, each of whose buffers fits a binding. Nothing shows that it was
    /// written until the next readback.
    pub async fn side_by_side(&mut self, parts: &[Matrix<'_>], number: Number) -> Result<Matrix<'static>> {
        let (rows, pitch) = (parts[0].rows(), parts.len());
        let buffer = self.reused("the columns", ((rows * pitch) as u64, number.bytes())).await?;
        for stored in [Number::F32, Number::F64] {
            let places: Vec<usize> = (0..pitch).filter(|&place| parts[place].number() == stored).collect();
            for some in places.chunks(4) {
                let variant = self.select(Kernel::Columns, stored, number, 1)?;
                let places = [0, 1, 2, 3].map(|at| some[at.min(some.len() - 1)]);
                let [first, second, third, fourth] =
                    places.map(|place| Region::whole(parts[place].buffer().expect("it is on the device")));
                let [offsets, strides, targets] = [
                    places.map(|place| parts[place].layout.offset as u32),
                    places.map(|place| parts[place].layout.row_stride as u32),
                    places.map(|place| place as u32),
                ];
                let params = columns::Params {
                    rows: rows as u32,
                    count: some.len() as u32,
                    pitch: pitch as u32,
                    first_offset: offsets[0],
                    first_stride: strides[0],
                    first_column: targets[0],
                    second_offset: offsets[1],
                    second_stride: strides[1],
                    second_column: targets[1],
                    third_offset: offsets[2],
                    third_stride: strides[2],
                    third_column: targets[2],
                    fourth_offset: offsets[3],
                    fourth_stride: strides[3],
                    fourth_column: targets[3],
                };
                let bindings =
                    columns::Bindings { params, cells: Region::whole(&buffer), first, second, third, fourth };
                self.batch.dispatch(variant, bindings, self.enough(variant, rows)).await?;
            }
        }
        Matrix::row_major(Values::of_buffer(&buffer, number), rows, pitch)
    }
}
