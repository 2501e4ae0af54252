//! Puts scattered rows in the order of their groups, without their leaving the device.

use crate::backend::gpu::GpuBackend;
use crate::backend::gpu::feed::Feed;
use crate::backend::gpu::sending::send;
use crate::backend::gpu::staging::fill;
use crate::backend::gpu::submit_budget::FETCH;
use crate::data::{Design, Matrix, Values};
use crate::device::Region;
use crate::device::kernel::{Kernel, group_gather};
use crate::number::Number;
use crate::{Error, Result};

impl GpuBackend<'_> {
    /// Row-major copies of these rows of X and y.
    pub async fn gather(&mut self, design: &Design<'_>, order: &[usize]) -> Result<[Matrix<'static>; 2]> {
        let (gpu, number, rows, columns) = (self.gpu(), design.number(), order.len(), design.columns());
        if u32::try_from(design.rows()).is_err() {
            return Err(Error::TooLarge { what: "the order", bytes: 4 * rows as u64, limit: 4 << 32 });
        }
        let (variant, size) = (self.select(Kernel::GroupGather, number, number, columns)?, number.bytes());
        let buffer = async |width: usize| {
            gpu.buffer("the ordered rows", (rows * width * size) as u64, gpu.device.limits().max_buffer_size).await
        };
        let (x, y, mut feed) = (buffer(columns).await?, buffer(1).await?, Feed::new(gpu, design, None, number).await?);
        // Each piece of the copy starts where a binding can.
        let (step, per_row) =
            (gpu.caps.binding_alignment as usize / 4, self.share(FETCH * columns as f64, Number::F32));
        let most = (gpu.caps.binding_bytes as usize / (columns * size)).min(self.most_rows(per_row)).max(step);
        let most = most / step * step;
        for (start, piece) in (0..).step_by(most).zip(order.chunks(most)) {
            let order = gpu.scratch("the order", 4 * piece.len() as u64).await?;
            send(&mut self.batch, &order, 4, |part, out| fill(part, |at| piece[at] as u32, out)).await?;
            let part = |buffer, width: usize| {
                Region::of(buffer, (start * width * size) as u64, (piece.len() * width * size) as u64)
            };
            for source in feed.chunks(usize::MAX) {
                let params = group_gather::Params { rows: piece.len() as u32, first: source.start as u32 };
                let chunk = feed.load(&mut self.batch, source).await?;
                let bindings = group_gather::Bindings {
                    params,
                    view: chunk.view,
                    x_cells: chunk.x_cells,
                    y_cells: chunk.y_cells,
                    order: order.clone(),
                    ordered_x: part(&x, columns),
                    ordered_y: part(&y, 1),
                };
                self.batch.make_room(per_row * piece.len() as f64).await?;
                self.batch.dispatch(variant, bindings, self.enough(variant, piece.len() * columns)).await?;
            }
        }
        self.batch.finish().await?;
        let matrix = |buffer, width| Matrix::row_major(Values::of_buffer(buffer, number), rows, width);
        Ok([matrix(&x, columns)?, matrix(&y, 1)?])
    }
}
