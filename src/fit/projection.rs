//! The third and fourth stages with C stored: C = BXᵀ and D = Cy.

use std::fmt;

use super::Inverse;
use super::backend::host_data;
use super::names::Names;
use crate::error::{check_count, check_memory};
use crate::kernel::{KernelRun, Number};
use crate::matrix::{Design, Matrix};
use crate::moments::{Frame, ONES, SparseRows, Weights, X, Y};
use crate::{Error, Result, cpu, stage};

/// C = BXᵀ, kept on the device, from [`Inverse::project`]. Each further response costs one product.
pub struct Projection {
    inverse: Inverse,
    stored: Stored,
    rows: usize,
    kernels: Vec<KernelRun>,
}

enum Stored {
    Gpu(stage::StoredProjection),
    Cpu(cpu::StoredProjection),
}

/// D = Cy, from [`Projection::apply`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Coefficients {
    /// The intercept if there is one, then one for each column of X. An aliased column's is zero.
    pub values: Vec<f64>,
    /// The variants that ran.
    pub kernels: Vec<KernelRun>,
}

impl Inverse {
    /// The third stage: C = BXᵀ for the X that B was made from. It is dense, and takes about as much memory as a dense X.
    /// One that the host could not hold is refused at once.
    pub fn project(&self, x: &Matrix) -> Result<Projection> {
        let (system, design) = (&*self.system, self.design(x, None)?);
        if system.moments.tally.weighted {
            return Err(Error::Weighted { what: "the explicit projection" });
        }
        check_count("the number of rows of X", system.moments.tally.rows as usize, x.rows())?;
        let value_bytes = system.moments.arithmetic.product.max(Number::F64).bytes();
        check_memory("C", x.rows() as u128 * ((x.columns() + 1) * value_bytes) as u128)?;
        let frame = system.moments.frame.without_response();
        let b = self.entries()?;
        let weights = Weights {
            frame: &frame,
            number: system.moments.arithmetic.product,
            entry: &|input, output| b.weight(input, output),
        };
        self.record.run(async |backend| {
            backend.exact_ranges(&design, &self.record.options.names).await?;
            let stored = match (backend.gpu(), SparseRows::of(&design, &frame)) {
                (Some(stages), z) => {
                    let pass = async |stages: &mut stage::Stages<'_>| match &z {
                        Some(z) => stages.sparse_project(z, &weights).await,
                        None => stages.project(&design, &weights).await,
                    };
                    stages.gpu().memory.check(x.rows() as u64 * ((x.columns() + 1) * weights.number.bytes()) as u64)?;
                    Stored::Gpu(stages.shrinking(design.rows(), pass).await?)
                }
                (None, Some(z)) => Stored::Cpu(cpu::sparse::project(&z, &weights)),
                (None, None) => Stored::Cpu(cpu::project(host_data(&design, &frame)?, &weights)),
            };
            Ok(Projection { inverse: self.clone(), stored, rows: x.rows(), kernels: backend.kernels() })
        })
    }
}

impl Projection {
    /// The fourth stage: D = Cy, the least-squares coefficients for the response `y`.
    ///
    /// They are not refined. [`Inverse::digits`] says how far to trust them.
    pub fn apply(&self, y: &Matrix) -> Result<Coefficients> {
        let (system, record) = (&*self.inverse.system, &self.inverse.record);
        check_count("the number of rows of y", self.rows, y.rows())?;
        let design = Design::new(y, y, system.moments.tally.intercept)?;
        record.run(async |backend| {
            let ranges = backend.exact_ranges(&design, &Names::of_response()).await?;
            let frame = Frame::from_ranges(&ranges, design.intercept, design.number());
            let mut product = match &self.stored {
                Stored::Gpu(stored) => {
                    backend.stages().apply(stored, &design, &frame, system.moments.arithmetic.wide).await?
                }
                Stored::Cpu(stored) => stored.apply(host_data(&design, &frame)?),
            };
            // C takes a constant to the intercept alone, so y's shift comes back there.
            product[ONES] = product[ONES] + frame.centres[Y].into();
            let in_units = |slot: usize| {
                let value = system.in_units(slot, product[slot].hi, frame.scales[Y]);
                if value.is_finite() {
                    Ok(value)
                } else {
                    Err(Error::OutOfRange { term: record.options.names.of(slot) })
                }
            };
            Ok(Coefficients {
                values: system.terms().map(in_units).collect::<Result<_>>()?,
                kernels: backend.kernels(),
            })
        })
    }

    /// Copies C to the host, by rows: one for each coefficient, with an entry for each row of X.
    pub fn to_vec(&self) -> Result<Vec<f64>> {
        let moments = &self.inverse.system.moments;
        let mut entries = vec![0.0; self.inverse.order() * self.rows];
        let each = |slot: usize, row: usize, value: f64| {
            if slot >= X || (slot == ONES && moments.tally.intercept) {
                entries[self.inverse.system.term_index(slot) * self.rows + row] = value * moments.frame.scales[slot];
            }
        };
        match &self.stored {
            Stored::Gpu(stored) => self
                .inverse
                .record
                .options
                .block_on(self.inverse.record.backend().stages().read_projection(stored, each))?,
            Stored::Cpu(stored) => stored.read(each),
        }
        Ok(entries)
    }

    /// The variants that made it.
    pub fn kernels(&self) -> &[KernelRun] {
        &self.kernels
    }
}

impl fmt::Debug for Projection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Projection").field("rows", &self.rows).field("kernels", &self.kernels).finish_non_exhaustive()
    }
}
