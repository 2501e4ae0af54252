//! The regression problems of the benchmarks.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use olsgpu::wgpu::util::{BufferInitDescriptor, DeviceExt};
use olsgpu::{Device, Engine, Fit, Matrix, Options, Precision, Values, wgpu};
use rayon::prelude::*;

/// Independent N(mean, 1) values that depend only on the seed.
fn normals(count: usize, mean: f32, seed: u64) -> Vec<f32> {
    let mut values = vec![0.0; count];
    values.par_chunks_mut(1 << 16).enumerate().for_each(|(index, chunk)| {
        let mut random = fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed << 32 | index as u64).u64(..));
        chunk.fill_with(|| {
            mean + ((-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()) as f32
        });
    });
    values
}

/// Puts the bytes on the device, and waits until they are there.
pub fn upload(engine: &Engine, contents: &[u8]) -> wgpu::Buffer {
    let (device, queue) = engine.wgpu().unwrap();
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
    let buffer = device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
    queue.submit([]);
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    buffer
}

/// The same values as f32 and f64, on the host and the device, each made when first wanted.
struct Copies<'e> {
    engine: &'e Engine,
    narrow: Arc<Vec<f32>>,
    wide: OnceCell<Arc<Vec<f64>>>,
    resident: [OnceCell<Values<'static>>; 2],
}

impl<'e> Copies<'e> {
    fn new(engine: &'e Engine, values: Vec<f32>) -> Self {
        Self { engine, narrow: values.into(), wide: OnceCell::new(), resident: Default::default() }
    }

    fn wide(&self) -> &Arc<Vec<f64>> {
        self.wide.get_or_init(|| Arc::new(self.narrow.par_iter().map(|&value| value.into()).collect()))
    }

    fn host(&self, as_f64: bool) -> Values<'static> {
        if as_f64 { self.wide().clone().into() } else { self.narrow.clone().into() }
    }

    fn resident(&self, as_f64: bool) -> Values<'static> {
        let make = || match as_f64 {
            true => Values::f64_buffer(&upload(self.engine, bytemuck::cast_slice(self.wide()))),
            false => Values::f32_buffer(&upload(self.engine, bytemuck::cast_slice(&self.narrow))),
        };
        self.resident[usize::from(as_f64)].get_or_init(make).clone()
    }
}

/// Draws from N(1, 1), from which an X of any width is cut.
pub struct Pool<'e>(Copies<'e>);

#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub columns: usize,
    pub by_columns: bool,
    /// R² = 0.999 and every third coefficient zero. Otherwise R² = 0.5 and each |β| is between 1 and 2.
    pub close: bool,
}

impl Shape {
    fn strides(self, rows: usize) -> (usize, usize) {
        if self.by_columns { (1, rows) } else { (self.columns, 1) }
    }

    fn matrices(self, x: Values<'static>, y: Values<'static>) -> (Matrix<'static>, Matrix<'static>) {
        let y = Matrix::vector(y);
        (Matrix::strided(x, (y.rows(), self.columns), self.strides(y.rows()), 0).unwrap(), y)
    }
}

impl<'e> Pool<'e> {
    pub fn new(engine: &'e Engine) -> Self {
        Self(Copies::new(engine, normals(crate::values(), 1.0, 1)))
    }

    pub fn problem(&self, shape: Shape) -> Problem<'_> {
        let values = &self.0.narrow;
        let rows = values.len() / shape.columns;
        let strides = shape.strides(rows);
        let mut random = fastrand::Rng::with_seed(shape.columns as u64);
        let draw = |column: usize| match shape.close && column % 3 == 1 {
            true => 0.0,
            false => (1.0 + random.f64()) * if random.bool() { 1.0 } else { -1.0 },
        };
        let beta: Vec<f64> = (0..shape.columns).map(draw).collect();
        let sigma = (beta.iter().map(|b| b * b).sum::<f64>() / if shape.close { 999.0 } else { 1.0 }).sqrt();
        let mut y = normals(rows, 0.0, 2);
        y.par_iter_mut().enumerate().for_each(|(row, y)| {
            let terms =
                beta.iter().enumerate().map(|(column, b)| b * f64::from(values[row * strides.0 + column * strides.1]));
            *y = (1.5 + terms.sum::<f64>() + sigma * f64::from(*y)) as f32;
        });
        let y = Copies::new(self.0.engine, y);
        let host = shape.matrices(self.0.host(false), y.host(false));
        let options = Options::default().precision(Precision::Double);
        let reference = Engine::new(Device::Cpu).unwrap().fit(&host.0, &host.1, &options).unwrap();
        Problem { shape, x: &self.0, y, reference }
    }
}

pub struct Problem<'p> {
    pub shape: Shape,
    x: &'p Copies<'p>,
    y: Copies<'p>,
    /// From the CPU engine in f64.
    pub reference: Fit,
}

impl Problem<'_> {
    pub fn host(&self, as_f64: bool) -> (Matrix<'static>, Matrix<'static>) {
        self.shape.matrices(self.x.host(as_f64), self.y.host(as_f64))
    }

    pub fn resident(&self, as_f64: bool) -> (Matrix<'static>, Matrix<'static>) {
        self.shape.matrices(self.x.resident(as_f64), self.y.resident(as_f64))
    }

    pub fn repeated(&self, times: usize) -> (Matrix<'static>, Matrix<'static>) {
        self.shape.matrices(self.x.narrow.repeat(times).into(), self.y.narrow.repeat(times).into())
    }

    /// In f64 on the device, with the second column within 10⁻⁷ of the first, and the CPU engine's fit of that.
    pub fn nearly_collinear(&self) -> ((Matrix<'static>, Matrix<'static>), Fit) {
        let mut x = self.x.wide().to_vec();
        x.par_chunks_mut(self.shape.columns).for_each(|row| row[1] = row[0] + 1e-7 * row[1]);
        let resident = Values::f64_buffer(&upload(self.x.engine, bytemuck::cast_slice(&x)));
        let (x, y) = self.shape.matrices(x.into(), self.y.host(true));
        let reference =
            Engine::new(Device::Cpu).unwrap().fit(&x, &y, &Options::default().precision(Precision::Extended));
        (self.shape.matrices(resident, self.y.resident(true)), reference.unwrap())
    }

    /// Writes X, y, and the reference's coefficients and standard errors, for the peers.
    pub fn dump(&self, folder: &Path) {
        let write = |name: &str, bytes: &[u8]| std::fs::write(folder.join(name), bytes).unwrap();
        if !folder.join("x").exists() {
            write("x", bytemuck::cast_slice(&self.x.narrow));
        }
        write(&format!("y{}", self.shape.columns), bytemuck::cast_slice(&self.y.narrow));
        let figures =
            self.reference.coefficients().iter().copied().chain(self.reference.std_errors().iter().flatten().copied());
        write(&format!("answer{}", self.shape.columns), bytemuck::cast_slice(&figures.collect::<Vec<_>>()));
    }
}

/// Digits in which the worst coefficient agrees with the reference. Panics if the fit overstates its own.
pub fn agreement(reference: &Fit, fit: &Fit) -> f64 {
    let expected = reference.coefficients().iter().zip(reference.std_errors());
    let errors =
        expected.zip(fit.coefficients()).map(|((want, se), got)| (got - want).abs() / want.abs().max(se.unwrap()));
    let digits = -errors.max_by(f64::total_cmp).unwrap().log10();
    assert_eq!(fit.warnings(), []);
    assert!(digits >= fit.digits().min(reference.digits()) - 1.0, "only {digits:.1} digits agree with the CPU's fit");
    digits.min(15.0)
}
