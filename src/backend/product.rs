//! Products with a sparse matrix, wherever they are fastest.

use std::sync::Arc;

use super::gpu::GpuBackend;
use super::{Router, Work, cpu, is_cured_by_cpu};
use crate::data::{Builder, Matrix, Parts, Values};
use crate::device::kernel::KernelRun;
use crate::device::{DeviceInfo, Gpu};
use crate::error::{ON_DEVICE, check_count};
use crate::number::Number;
use crate::options::Options;
use crate::{Error, Result};

/// Stored values, zeros included if it is dense.
fn size(matrix: &Matrix) -> f64 {
    matrix.sparsity().map_or(matrix.rows() as f64 * matrix.columns() as f64, |sparsity| sparsity.entries as f64)
}

/// The rates are rough, and assume that the entries are spread evenly.
fn work(a: &Matrix, b: &Matrix) -> Work {
    let products = size(a) * size(b) / a.columns().max(1) as f64;
    let (entries, each) =
        (products.min(a.rows() as f64 * b.columns() as f64), if a.is_sparse() { 2e-8 } else { 5e-10 });
    // Reading back is slower than uploading.
    let bytes = 8.0 * (size(a) + size(b) + 4.0 * entries);
    Work { bytes, core_seconds: products * each, resident: a.is_resident() || b.is_resident() }
}

/// A·B, where it was computed, and the variants that ran.
pub async fn multiply(
    router: &Router,
    a: &Matrix<'_>,
    b: &Matrix<'_>,
    options: &Options,
) -> Result<(Matrix<'static>, DeviceInfo, Vec<KernelRun>)> {
    check_count("the number of rows of the right operand", a.columns(), b.rows())?;
    match (a.is_sparse(), b.is_sparse()) {
        (false, false) => return Err(Error::Sparse { reason: "neither operand is one".to_owned() }),
        (true, false) => {
            let (product, device, kernels) =
                Box::pin(multiply(router, &b.transposed(), &a.transposed(), options)).await?;
            return Ok((product.transposed(), device, kernels));
        }
        _ => {}
    }
    let (work, number) = (work(a, b), a.number().max(b.number()));
    let place = router.place_work(work, options);
    if let Some(gpu) = place.gpu.as_ref().filter(|gpu| !(place.may_leave && gpu.loss().is_some())) {
        let mut stages = GpuBackend::new(gpu, options.pins.clone(), options.chunk_rows, options.profile);
        let found = match stages.passes(number).await {
            Ok(true) if work.resident => on_gpu(&mut stages, gpu, a, b, number).await,
            Ok(true) => through_gpu(&mut stages, gpu, a, b, number).await,
            Ok(false) => Err(Error::Precision { precision: number.name(), device: gpu.info.name.clone() }),
            Err(error) => Err(error),
        };
        if !(place.may_leave && found.as_ref().is_err_and(is_cured_by_cpu)) {
            return Ok((found?, DeviceInfo::of(Some(&gpu.info)), stages.log().to_vec()));
        }
    }
    if work.resident {
        return Err(ON_DEVICE);
    }
    Ok((on_cpu(a, b, number)?, DeviceInfo::of(None), Vec::new()))
}

/// Canonical lines in host memory that go the way that a product with A needs B's to.
fn sorted_for<'b>(a: &Matrix, b: &Matrix<'b>) -> Result<Matrix<'b>> {
    if a.is_sparse() { b.sorted_rows() } else { Ok(b.transposed().sorted_rows()?.transposed()) }
}

fn on_cpu(a: &Matrix, b: &Matrix, number: Number) -> Result<Matrix<'static>> {
    let b = sorted_for(a, b)?;
    let lines = b.lines().expect("it is sparse and in host memory");
    match a.host() {
        Some(dense) => {
            Matrix::row_major(Values::rounded(cpu::sparse::dsmm(dense, lines)?, number), a.rows(), b.columns())
        }
        None => {
            let a = a.sorted_rows()?;
            let rows = a.lines().expect("it is sparse");
            Ok(match number {
                Number::F32 => cpu::sparse::spgemm(rows, lines, |sum| sum as f32),
                _ => cpu::sparse::spgemm(rows, lines, |sum| sum),
            })
        }
    }
}

/// The matrix on the device in `number`, and if it is sparse, `by_rows` or by columns.
async fn placed<'a>(
    stages: &mut GpuBackend<'_>,
    gpu: &Arc<Gpu>,
    matrix: &Matrix<'a>,
    number: Number,
    by_rows: bool,
) -> Result<Matrix<'a>> {
    let is_turned = matches!((matrix.parts(), by_rows), (Parts::Csr { .. }, false) | (Parts::Csc { .. }, true));
    if matrix.is_resident() && matrix.number() == number && !is_turned {
        return Ok(matrix.clone());
    }
    let on_host = if matrix.is_resident() { stages.download(matrix).await? } else { matrix.clone() };
    let ready = match (is_turned, by_rows) {
        (false, _) => on_host,
        (true, true) => on_host.sorted_rows()?,
        (true, false) => on_host.transposed().sorted_rows()?.transposed(),
    };
    stages.upload(&ready, number, gpu.clone()).await
}

async fn on_gpu(
    stages: &mut GpuBackend<'_>,
    gpu: &Arc<Gpu>,
    a: &Matrix<'_>,
    b: &Matrix<'_>,
    number: Number,
) -> Result<Matrix<'static>> {
    let (rows, columns) = (a.rows(), b.columns());
    if size(a) == 0.0 || size(b) == 0.0 {
        let zeros = match a.is_sparse() {
            true => Matrix::csr((rows, columns), vec![0u32; rows + 1], Vec::<u32>::new(), Vec::<f32>::new())?,
            false => Matrix::strided(&[0.0f32], (rows, columns), (0, 0), 0)?,
        };
        return stages.upload(&zeros, number, gpu.clone()).await;
    }
    let (a, b) = (placed(stages, gpu, a, number, true).await?, placed(stages, gpu, b, number, a.is_sparse()).await?);
    if a.is_sparse() { stages.spgemm(&a, &b, gpu.clone()).await } else { stages.dsmm(&a, &b).await }
}

/// From host memory and back. A's rows go in as many parts as it takes for each part's product to fit a binding.
async fn through_gpu(
    stages: &mut GpuBackend<'_>,
    gpu: &Arc<Gpu>,
    a: &Matrix<'_>,
    b: &Matrix<'_>,
    number: Number,
) -> Result<Matrix<'static>> {
    let b = placed(stages, gpu, b, number, a.is_sparse()).await?;
    let a = if a.is_sparse() { a.sorted_rows()? } else { a.clone() };
    let (mut waiting, mut parts) = (vec![(0, a.rows())], Vec::new());
    while let Some((start, end)) = waiting.pop() {
        let part = async {
            let on_device = on_gpu(stages, gpu, &a.part(start..end), &b, number).await?;
            stages.download(&on_device).await
        };
        match part.await {
            Ok(part) => parts.push(part),
            Err(Error::TooLarge { .. } | Error::OutOfMemory) if end - start > 1 => {
                stages.release();
                waiting.extend([(start.midpoint(end), end), (start, start.midpoint(end))])
            }
            Err(error) => return Err(error),
        }
    }
    match &parts[..] {
        [_] => Ok(parts.remove(0)),
        _ if a.is_sparse() => {
            let built = parts.iter().filter_map(Matrix::lines).map(|lines| lines.sorted()).collect();
            Ok(Builder::join(built).into_rows(b.columns(), number))
        }
        _ => {
            let elements = parts.iter().map(Matrix::to_vec).collect::<Result<Vec<_>>>()?.concat();
            Matrix::row_major(Values::rounded(elements, number), a.rows(), b.columns())
        }
    }
}
