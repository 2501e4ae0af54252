//! Takes the effects out of every column, and puts their estimates together once what is left has been fitted.

use crate::backend::effects::Passes;
use crate::backend::gpu::GpuBackend;
use crate::backend::{Backend, Place};
use crate::data::effects::{Effects, Method, Part};
use crate::data::{Absorbing, Design, Matrix, Names, Rows, Shape};
use crate::inference::{Absorption, Fit};
use crate::moments::probe::SAMPLE;
use crate::moments::{Absorbed, ColumnErrors, LinearPredictor, Moments, Scaling, X};
use crate::number::{Arithmetic, DoubleDouble, Number, input_rounding, unit_roundoff};
use crate::options::{Options, Precision};
use crate::solve::absorb::{self, Absorber};
use crate::solve::input::Input;
use crate::solve::{gather, policy};
use crate::{Error, Result};

/// Columns from which the effects have been taken.
pub struct Taken {
    /// What is left of them, and then minus the unknowns of each part. Each may have further columns that mean nothing.
    pub tables: Vec<Matrix<'static>>,
    pub errors: Vec<ColumnErrors>,
    /// The squares about each one's mean before that, in the scale of its errors.
    squares: Vec<f64>,
}

impl Taken {
    /// Those of its tables that are on the device.
    pub fn buffers(&self) -> Vec<wgpu::Buffer> {
        self.tables.iter().filter_map(Matrix::buffer).cloned().collect()
    }
}

#[derive(Clone, Copy)]
pub struct Job<'j> {
    pub problem: &'j Absorbing,
    pub options: &'j Options,
    /// Of X's columns and the responses.
    pub names: &'j [String],
    /// Whether what is left may stay on the device.
    pub may_stay: bool,
    /// For a step of an iteration: the share of the residual to leave, and each column's scale and whether it is left out.
    pub rough: Option<(f64, &'j [ColumnErrors])>,
}

/// The median size of a sampled column's values that are not zero, or infinity.
fn typical(values: impl Iterator<Item = f64>) -> f64 {
    let mut sizes: Vec<f64> = values.map(f64::abs).filter(|&size| size > 0.0).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or(f64::INFINITY)
}

/// The errors that a column comes with, and those of its conversion. `usual` is its length if every value were typical.
fn given_errors(moments: &Moments, slot: usize, usual: f64, (stored, number): (Number, Number)) -> ColumnErrors {
    let (scale, mass) = (moments.scaling.scales[slot], moments.mass().hi);
    let (length, offset) = (moments.length(slot), mass.sqrt() * moments.scaling.centres[slot].abs());
    let converted = if number.is_paired() { unit_roundoff(number) * length } else { 0.0 };
    let noise = converted + f64::MIN_POSITIVE * scale * mass.sqrt();
    // The rounding of a few huge values says nothing of the other rows.
    let input = input_rounding(stored) * length.hypot(offset).min(1e3 * usual);
    ColumnErrors { scale, input, noise, ..ColumnErrors::NONE }
}

impl Job<'_> {
    fn effects(&self) -> &Effects {
        &self.problem.effects
    }

    fn design<'a>(&self, table: &Matrix<'a>, columns: usize, response: usize) -> Result<Design<'a>> {
        let mut design =
            Design::new(&table.some_columns(0..columns), &table.some_columns(response..response + 1), true)?;
        design.weights = self.effects().weights.clone();
        Ok(design)
    }

    async fn method(&self, backend: &mut Backend<'_>, number: Number) -> Result<Method> {
        let effects = self.effects();
        match effects.method.get() {
            Some(&method) => Ok(method),
            None if effects.unknowns(Part::Others) == 0 => Ok(Method::Implicit),
            None => {
                let found = absorb::method(&mut Passes::new(backend.gpu(), effects, 4, number)).await?;
                Ok(*effects.method.get_or_init(|| found))
            }
        }
    }

    /// The results stay on the device if they can and `may_stay`.
    async fn batch(
        &self,
        backend: &mut Backend<'_>,
        places: &[usize],
        number: Number,
        may_stay: bool,
    ) -> Result<Taken> {
        let (effects, pitch) = (self.effects(), places.len().next_multiple_of(4));
        let place = |column: usize| places[column.min(places.len() - 1)];
        let mut columns: Vec<Matrix> = places.iter().map(|&place| self.problem.columns[place].clone()).collect();
        if !(number == Number::F64 && backend.gpu().is_some() && columns.iter().all(Matrix::is_resident)) {
            for column in columns.iter_mut().filter(|column| column.is_resident()) {
                let gpu = self.problem.gpu.as_deref().expect("a column is on it");
                *column = GpuBackend::plain(gpu).column_on_host(column).await?;
            }
        }
        columns.resize(pitch, columns[places.len() - 1].clone());
        let joined = backend.joined(&columns).await?;

        let method = self.method(backend, number).await?;
        if let Some((forcing, known)) = self.rough {
            let errors: Vec<ColumnErrors> = (0..pitch).map(|column| known[place(column)]).collect();
            let mut passes = Passes::new(backend.gpu(), effects, pitch, number);
            let scales: Vec<f64> = errors.iter().map(|errors| errors.scale).collect();
            let cells = passes.adopt(joined, &scales, &vec![0.0; pitch]).await?;
            let left = Absorber::new(&mut passes, (cells, errors.clone()), method, self.options)
                .await?
                .roughly(forcing)
                .await?;
            let tables = vec![passes.matrix(left, may_stay, 0).await?];
            return Ok(Taken { tables, errors: errors[..places.len()].to_vec(), squares: Vec::new() });
        }

        let names =
            Names::new((0..pitch).map(|column| self.names[place(column)].clone())).with_response(&self.names[place(0)]);
        let design = self.design(&joined.view(pitch)?, pitch, 0)?;
        let moments = gather::centred(backend, &design, &names, Arithmetic::uniform(number)).await?.moments;
        drop(design);

        let sample: Vec<Matrix> = columns.iter().map(|column| column.every(effects.rows.div_ceil(SAMPLE))).collect();
        let sample = backend.joined(&sample).await?;
        let mut passes = Passes::new(backend.gpu(), effects, pitch, number);
        let sample = passes.values(sample).await?;
        let usual = |column: usize| {
            typical(sample[column..].iter().step_by(pitch).copied())
                * moments.scaling.scales[X + column]
                * moments.mass().hi.sqrt()
        };
        let errors =
            |column| given_errors(&moments, X + column, usual(column), (self.problem.stored[place(column)], number));
        let errors = (0..pitch).map(errors).collect();
        let (scales, centres) = moments.scaling.axes(X);
        let cells = passes.adopt(joined, scales, centres).await?;
        let absorber = Absorber::new(&mut passes, (cells, errors), method, self.options).await?;
        let left = absorber.run(|column| self.names[place(column)].clone()).await?;
        let is_lost =
            |column: &usize| left.errors[*column].is_inside && left.errors[*column].noise > 1e-5 * usual(*column);
        if let Some(name) = (0..pitch).find(is_lost).map(|column| &self.names[place(column)]) {
            let reason =
                format!("some values of {name} are so huge that rounding them hides the others: drop those rows");
            return Err(Error::Effects { reason });
        }
        let mut tables = Vec::new();
        for (table, centred_rows) in
            [left.cells].into_iter().chain(left.taken).zip([0, effects.blocks[0].factor.levels(), 0])
        {
            tables.push(passes.matrix(table, may_stay, centred_rows).await?);
        }
        let squares = (X..X + places.len()).map(|slot| moments.centred(slot).hi).collect();
        Ok(Taken { tables, errors: left.errors[..places.len()].to_vec(), squares })
    }

    /// In batches of at most so many columns.
    async fn taken(&self, backend: &mut Backend<'_>, number: Number, most: usize) -> Result<Taken> {
        let places: Vec<usize> = (0..self.names.len()).collect();
        if places.len() <= most {
            return self.batch(backend, &places, number, self.may_stay).await;
        }
        let mut batches = Vec::new();
        for places in places.chunks(most) {
            batches.push(self.batch(backend, places, number, false).await?);
        }
        let joined = |table: usize| {
            let parts: Vec<Matrix> = batches.iter().map(|batch| batch.tables[table].clone()).collect();
            Matrix::side_by_side(&parts, Number::F64)
        };
        Ok(Taken {
            tables: (0..batches[0].tables.len()).map(joined).collect(),
            errors: batches.iter().flat_map(|batch| batch.errors.clone()).collect(),
            squares: batches.iter().flat_map(|batch| batch.squares.clone()).collect(),
        })
    }

    /// The response's unknowns, less the terms' times their coefficients.
    async fn unknowns(&self, backend: &mut Backend<'_>, taken: &Taken, fit: &Fit, response: usize) -> Result<Vec<f64>> {
        let (columns, host, mut unknowns) = (fit.coefficients().len(), Place::default(), Vec::new());
        let beta: Vec<DoubleDouble> = [0.0; X].iter().chain(fit.coefficients()).map(|&value| value.into()).collect();
        let scaling = Scaling::identity(columns);
        let line = LinearPredictor { scaling: &scaling, number: Number::F64, beta: &beta, mean_y: DoubleDouble::ZERO };
        for table in &taken.tables[1..] {
            let design = self.design(table, columns, response)?.unweighted();
            let pass = match table.is_resident() {
                true => backend.residuals(&design, &line, true).await?,
                false => Backend::new(&host, self.options).residuals(&design, &line, true).await?,
            };
            unknowns.extend(pass.by_row.into_iter().map(|(_, residual)| -residual));
        }
        Ok(unknowns)
    }

    /// The type that the work is in.
    pub async fn number(&self, backend: &mut Backend<'_>, shape: Shape) -> Result<Number> {
        Ok(policy::start(backend, shape, Precision::Double, Precision::Double).await?.wide)
    }

    pub async fn take(&self, backend: &mut Backend<'_>, number: Number) -> Result<Taken> {
        if number.is_paired() && !self.effects().suits_f32() {
            return Err(Error::Precision {
                precision: "double (for weights that span over 15 powers of ten)",
                device: backend.device().name,
            });
        }
        backend.gpu().into_iter().for_each(|stages| stages.spares = self.problem.spares.clone());
        let mut most = backend.most_table_columns(self.effects().rows)?.min(self.names.len().next_multiple_of(4));
        loop {
            match self.taken(backend, number, most).await {
                Err(Error::OutOfMemory) if most > 4 => {
                    backend.stages().release();
                    most = (most / 2).next_multiple_of(4);
                }
                taken => return taken,
            }
        }
    }

    /// What the effects count for in the degrees of freedom, and in those of the clusters.
    pub fn ranks(&self) -> (u64, u64) {
        let clusters = &self.problem.clusters[..self.problem.labels.len()];
        (self.effects().catalogue.rank(), self.effects().rank_beside(clusters))
    }

    /// What is left of the terms and of the response in that column.
    pub async fn input(
        &self,
        taken: &Taken,
        response: usize,
        (rank, cluster_rank): (u64, u64),
    ) -> Result<Input<'static>> {
        let (problem, terms) = (self.problem, self.names.len() - self.problem.responses.len());
        let design = self.design(&taken.tables[0], terms, response)?;
        let rows = Rows::prepared(design.clustered(problem.labels.clone(), problem.clusters.clone()));
        let mut input = Input::new(rows.into(), self.options).await?;
        let columns = [&[ColumnErrors::NONE, taken.errors[response]], &taken.errors[..terms]].concat();
        input.absorbed = Some(Absorbed { rank, cluster_rank, columns });
        Ok(input)
    }

    /// The fit of that response, with the effects' estimates.
    pub async fn completed(&self, backend: &mut Backend<'_>, taken: &Taken, fit: Fit, response: usize) -> Result<Fit> {
        let unknowns = self.unknowns(backend, taken, &fit, response).await?;
        let total = (taken.squares[response], taken.errors[response].scale);
        Ok(fit.absorbing(Absorption { catalogue: self.effects().catalogue.clone(), unknowns, total }))
    }
}
