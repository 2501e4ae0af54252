//! Matrices from .npy and Matrix Market files, side by side as one table. X's columns are x1, x2, ….

use std::sync::Arc;

use super::market::{self, Market};
use super::npy::{self, Npy};
use super::origin::Origin;
use super::{BATCH_VALUES, Batch, Kind, Places, Table, Task, Tasks, Wanted, decode};
use crate::Context;
use crate::error::{Error, Result};

#[derive(Clone)]
enum Array {
    Npy(Npy),
    Market(Arc<Market>),
}

impl Array {
    fn open(origin: &Origin, context: &Context) -> Result<Self> {
        if origin.start()?.starts_with(npy::MAGIC) {
            return Npy::new(origin.keep(context)?).map(Self::Npy);
        }
        if !market::is_one(&decode::start(origin)) {
            return Err(Error::file(origin.name(), "it is not a .npy file or a Matrix Market file"));
        }
        let text = decode::text(origin.read()?, None).map_err(|error| Error::file(origin.name(), error))?;
        Market::read(origin.name().clone(), text).map(|market| Self::Market(market.into()))
    }

    fn name(&self) -> &Arc<str> {
        match self {
            Self::Npy(npy) => &npy.stored.name,
            Self::Market(market) => &market.name,
        }
    }

    fn shape(&self) -> (u64, usize) {
        match self {
            Self::Npy(npy) => (npy.rows, npy.columns),
            Self::Market(market) => (market.rows, market.columns.len()),
        }
    }
}

#[derive(Clone)]
pub struct Arrays {
    names: Vec<String>,
    /// X, and then arrays of one column each.
    arrays: Vec<Array>,
    /// If X is worth keeping sparse, its entries in a row.
    row_entries: Option<usize>,
}

impl Arrays {
    pub fn new(x: &Origin, context: &Context) -> Result<Self> {
        let x = Array::open(x, context)?;
        let (rows, columns) = x.shape();
        let row_entries = match &x {
            Array::Market(market) => Some(market.entries().div_ceil(rows.max(1)) as usize),
            Array::Npy(_) => None,
        };
        let row_entries = row_entries.filter(|&entries| super::is_worth_sparse(entries, columns));
        Ok(Self { names: (1..=columns).map(|column| format!("x{column}")).collect(), arrays: vec![x], row_entries })
    }

    /// Adds another file's one column under that name.
    pub fn join(&mut self, name: &str, origin: &Origin, context: &Context) -> Result<()> {
        let (array, x) = (Array::open(origin, context)?, &self.arrays[0]);
        let ((found, columns), rows) = (array.shape(), x.shape().0);
        if (found, columns) != (rows, 1) {
            let problem =
                format!("it is {found} × {columns}, and must be one column with the {rows} rows of {}", x.name());
            return Err(Error::file(array.name(), problem));
        }
        self.names.push(name.to_owned());
        self.arrays.push(array);
        Ok(())
    }

    /// The array that holds a column of the table, and its column there.
    fn find(&self, column: usize) -> (usize, usize) {
        column.checked_sub(self.arrays[0].shape().1).map_or((0, column), |beyond| (1 + beyond, 0))
    }

    fn batch(&self, wanted: &[Wanted], first: u64, count: usize) -> Result<Batch> {
        let mut held = vec![None; self.arrays.len()];
        let column = |&wanted: &Wanted| {
            let (array, column) = self.find(wanted.column);
            match &self.arrays[array] {
                Array::Npy(npy) => npy.column(column, first..first + count as u64, wanted, &mut held[array]),
                Array::Market(market) => Ok(market.column(column, first..first + count as u64, wanted)),
            }
        };
        let columns = wanted.iter().map(column).collect::<Result<_>>()?;
        Ok(Batch {
            file: self.arrays[0].name().clone(),
            places: Places::Rows { first: first + 1, count },
            columns,
            blank: 0,
        })
    }
}

impl Table for Arrays {
    fn name(&self) -> &str {
        self.arrays[0].name()
    }

    fn columns(&self) -> &[String] {
        &self.names
    }

    fn named_columns(&self) -> Vec<String> {
        self.names[..self.arrays[0].shape().1].to_vec()
    }

    fn rounds(&self, column: usize) -> bool {
        matches!(&self.arrays[self.find(column).0], Array::Npy(npy) if npy.has_integers())
    }

    fn warnings(&self) -> Vec<String> {
        let unended = self.arrays.iter().filter(|array| matches!(array, Array::Market(market) if !market.is_ended));
        unended
            .map(|array| format!("{} does not end with a line break, so its last value may be cut short", array.name()))
            .collect()
    }

    fn kind(&self, _column: usize) -> Result<Kind> {
        Ok(Kind::Number)
    }

    fn about_rows(&self) -> Option<u64> {
        Some(self.arrays[0].shape().0)
    }

    fn tasks(&self, wanted: &[Wanted]) -> Result<Tasks> {
        for array in &self.arrays {
            if let Array::Npy(npy) = array {
                npy.stored.check_unchanged()?;
            }
        }
        let width = match self.row_entries {
            Some(entries) => 1 + entries + wanted.iter().filter(|wanted| !wanted.as_sparse).count(),
            None => self.names.len(),
        };
        let (shared, rows, size) =
            (Arc::new((self.clone(), wanted.to_vec())), self.arrays[0].shape().0, (BATCH_VALUES / width).max(256));
        Ok(Box::new((0..rows).step_by(size).map(move |first| {
            let shared = shared.clone();
            Ok(Box::new(move || shared.0.batch(&shared.1, first, (rows - first).min(size as u64) as usize)) as Task)
        })))
    }

    fn is_positional(&self) -> bool {
        true
    }

    fn is_f32(&self, column: usize) -> bool {
        matches!(&self.arrays[self.find(column).0], Array::Npy(npy) if npy.is_f32())
    }

    fn is_sparse(&self, column: usize) -> bool {
        self.row_entries.is_some() && self.find(column).0 == 0
    }
}
