//! Each way into the library, on generated rows.

use std::convert::Infallible;

use olsgpu::{Covariance, Engine, Fit, Groups, Matrix, Options, Precision, Result, Rows, Source};

pub struct Data {
    x: Matrix<'static>,
    /// Two responses, and the first alone.
    both: Matrix<'static>,
    y: Matrix<'static>,
    sparse: Matrix<'static>,
    /// Sparse and 3 × 3.
    small: Matrix<'static>,
    options: Options,
}

impl Data {
    pub fn new(rows: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let x: Vec<f64> = (0..3 * rows).map(|_| random.f64()).collect();
        let response = |at: usize| (seed + 1 + at as u64 % 2) as f64 * x[at / 2 * 3] - x[at / 2 * 3 + 1] + random.f64();
        let both: Vec<f64> = (0..2 * rows).map(response).collect();
        let csr = |rows: usize| {
            let (pointers, indices): (Vec<usize>, Vec<usize>) =
                ((0..=rows).map(|row| 3 * row).collect(), (0..3 * rows).map(|at| at % 3).collect());
            Matrix::csr((rows, 3), pointers, indices, x[..3 * rows].to_vec()).unwrap()
        };
        Self {
            sparse: csr(rows),
            small: csr(3),
            y: Matrix::vector(both.iter().copied().step_by(2).collect::<Vec<_>>()),
            both: Matrix::row_major(both, rows, 2).unwrap(),
            x: Matrix::row_major(x, rows, 3).unwrap(),
            options: Options::default().precision(Precision::Double).chunk_rows(rows / 2),
        }
    }

    fn rows(&self) -> Rows<'static> {
        Rows::new(&self.x, &self.y)
    }

    fn groups(&self) -> Groups {
        Groups::from_sizes([self.x.rows() / 4; 4])
    }

    fn labels(&self) -> Vec<u64> {
        (0..self.x.rows() as u64).map(|row| row % 20).collect()
    }

    fn with(&self, covariance: Covariance) -> Options {
        self.options.clone().covariance(covariance)
    }
}

#[derive(Debug)]
pub struct Answer {
    values: Vec<f64>,
    /// None for a result that has no place for any.
    pub notes: Option<Vec<String>>,
}

impl Answer {
    pub fn agrees_with(&self, other: &Self) -> bool {
        let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-8 * (1.0 + b.abs());
        !self.values.is_empty()
            && self.values.len() == other.values.len()
            && self.values.iter().zip(&other.values).all(is_near)
    }
}

fn fits(fits: impl IntoIterator<Item = Result<Fit>>) -> Result<Answer> {
    let (mut values, mut notes) = (Vec::new(), Vec::new());
    for fit in fits {
        let fit = fit?;
        values.extend(fit.coefficients().iter().chain(fit.std_errors().iter().flatten()));
        values.push(fit.n_obs() as f64);
        notes.extend(fit.summary(0.95)?.notes);
    }
    Ok(Answer { values, notes: Some(notes) })
}

fn numbers(values: Vec<f64>) -> Result<Answer> {
    Ok(Answer { values, notes: None })
}

pub type Call = (&'static str, fn(&Engine, &Data) -> Result<Answer>);

/// Those whose data stays in host memory, so that the CPU can take over.
pub const FROM_HOST: &[Call] = &[
    ("plain", |engine, data| fits([engine.fit_rows(data.rows(), &data.options)])),
    ("HC3", |engine, data| fits([engine.fit_rows(data.rows(), &data.with(Covariance::Hc3))])),
    ("sparse", |engine, data| fits([engine.fit(&data.sparse, &data.y, &data.options)])),
    ("one pass", |engine, data| {
        fits([engine.fit_rows(Source::once([(); 2].map(|()| Ok::<_, Infallible>(data.rows()))), &data.options)])
    }),
    ("clustered responses", |engine, data| {
        let rows = Rows::new(&data.x, &data.both).cluster(data.labels());
        let source = Source::replay(|| [Ok::<_, Infallible>(rows.clone())]);
        fits(engine.fit_responses(source, &data.with(Covariance::Cluster))?.into_iter().map(Ok))
    }),
    ("responses in one pass", |engine, data| {
        let source = Source::once([Ok::<_, Infallible>(Rows::new(&data.x, &data.both))]);
        fits(engine.fit_responses(source, &data.options)?.into_iter().map(Ok))
    }),
    ("groups", |engine, data| fits(engine.fit_groups(&data.rows(), &data.groups(), &data.options)?)),
    ("accumulator", |engine, data| {
        let mut sums = engine.accumulator(&data.options)?;
        sums.push(&data.rows())?;
        let mut pass = sums.second_pass(Covariance::Hc1)?;
        pass.push(&data.rows())?;
        fits([pass.solve()])
    }),
    ("prediction", |engine, data| {
        let fit = engine.fit_rows(data.rows(), &data.options)?;
        numbers(
            [engine.predict(&fit.model()?, &data.x, &data.options)?.fitted, fit.residuals(&data.x, &data.y)?.fitted]
                .concat(),
        )
    }),
    ("leverage", |engine, data| numbers(engine.gram(&data.x, &data.options)?.invert()?.leverage(&data.x)?.values)),
    ("sparse product", |engine, data| {
        numbers(engine.multiply(&data.sparse, &data.small, &data.options)?.matrix.to_vec()?)
    }),
];

/// Those that keep results on the device, or that `auto` would not give to it at these sizes.
pub const ON_DEVICE: &[Call] = &[
    ("ridge by group", |engine, data| {
        fits(engine.fit_groups(&data.rows(), &data.groups(), &data.options.clone().ridge(1e-9))?)
    }),
    ("upload", |engine, data| {
        let (dense, sparse) = (engine.upload(&data.x)?, engine.upload(&data.sparse)?);
        numbers([engine.download(&dense)?.to_vec()?, engine.download(&sparse)?.to_vec()?].concat())
    }),
    ("resident", |engine, data| fits([engine.fit(&engine.upload(&data.x)?, &engine.upload(&data.y)?, &data.options)])),
    ("table", |engine, data| {
        let rows = Rows::new(&engine.upload(&data.x)?, &engine.upload(&data.y)?);
        numbers(engine.download(&engine.tabulate_groups(&rows, &data.groups(), &data.options)?.coefficients)?.to_vec()?)
    }),
    ("projection", |engine, data| {
        numbers(engine.gram(&data.sparse, &data.options)?.invert()?.project(&data.x)?.apply(&data.y)?.values)
    }),
    ("resident product", |engine, data| {
        let product = engine.multiply(&engine.upload(&data.x)?, &data.small, &data.options)?;
        numbers(engine.download(&product.matrix)?.to_vec()?)
    }),
];
