//! `olsgpu._native`: the library's calls on arrays that the Python half has already checked and flattened.

mod arrays;
mod call;
mod comparison;
mod fits;
mod formulas;
mod frames;
mod moments;
mod process;
mod stages;
mod windows;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::comparison::Models;
    #[pymodule_export]
    use crate::fits::{ArrayFit, GroupFits, Model, fit, fit_groups, table};
    #[pymodule_export]
    use crate::formulas::{Saved, TableFit, fit_table, survey};
    #[pymodule_export]
    use crate::frames::Table;
    #[pymodule_export]
    use crate::moments::{merge, push, robust, scores, solve};
    #[pymodule_export]
    use crate::process::settle;
    #[pymodule_export]
    use crate::stages::{Gram, Inverse, Projection, multiply};
    #[pymodule_export]
    use crate::windows::{View, fit_rolling, fit_table_rolling};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
