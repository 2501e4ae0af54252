//! The third and fourth stages with C stored: C = BXᵀ and D = Cy.

use std::fmt;

use crate::backend::StoredProjection;
use crate::data::{Design, Matrix, Names};
use crate::device::kernel::KernelRun;
use crate::error::{check_count, check_memory};
use crate::inference::Inverse;
use crate::moments::{ONES, RowTransform, Scaling, X, Y};
use crate::number::Number;
use crate::{Error, Result};

/// C = BXᵀ, kept on the device, from [`Inverse::project`]. Each further response costs one product.
pub struct Projection {
    inverse: Inverse,
    stored: StoredProjection,
    rows: usize,
    kernels: Vec<KernelRun>,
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
        self.check_is_plain("the explicit projection")?;
        let (system, design) = (&*self.system, self.design(x, None)?);
        if system.moments.row_counts.weighted {
            return Err(Error::Weighted { what: "the explicit projection" });
        }
        check_count("the number of rows of X", system.moments.row_counts.rows as usize, x.rows())?;
        let value_bytes = system.moments.arithmetic.product.max(Number::F64).bytes();
        check_memory("C", x.rows() as u128 * ((x.columns() + 1) * value_bytes) as u128)?;
        let scaling = system.moments.scaling.without_response();
        let b = self.entries()?;
        let weights = RowTransform {
            scaling: &scaling,
            number: system.moments.arithmetic.product,
            entry: &|input, output| b.weight(input, output),
        };
        self.record.run(async |backend| {
            backend.exact_ranges(&design, &self.record.options.names).await?;
            let stored = backend.project(&design, &weights).await?;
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
        let design = Design::new(y, y, system.moments.row_counts.intercept)?;
        record.run(async |backend| {
            let ranges = backend.exact_ranges(&design, &Names::of_response()).await?;
            let scaling = Scaling::from_ranges(&ranges, design.intercept, design.number());
            let mut product = backend.apply(&self.stored, (&design, &scaling), system.moments.arithmetic.wide).await?;
            // C takes a constant to the intercept alone, so y's shift comes back there.
            product[ONES] = product[ONES] + scaling.centres[Y].into();
            let in_units = |slot: usize| {
                let value = system.in_units(slot, product[slot].hi, scaling.scales[Y]);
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
            if slot >= X || (slot == ONES && moments.row_counts.intercept) {
                entries[self.inverse.system.term_index(slot) * self.rows + row] = value * moments.scaling.scales[slot];
            }
        };
        let record = &self.inverse.record;
        record.options.block_on(record.backend().read_projection(&self.stored, each))?;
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
