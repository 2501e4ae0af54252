//! What can stop the work, and what a caller should know about a result.

use thiserror::Error;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no result. Rows are counted from zero.
#[derive(Clone, Debug, Error, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    #[error("a {rows} × {columns} matrix in this layout needs {needed} values, but {found} were given")]
    #[non_exhaustive]
    Length { rows: u64, columns: usize, needed: u128, found: u64 },
    #[error("{what} is {found}, but must be {expected}")]
    #[non_exhaustive]
    Shape { what: &'static str, expected: u64, found: u64 },
    #[error("the sparse matrix cannot be used: {reason}")]
    #[non_exhaustive]
    Sparse { reason: String },
    #[error("{what} would take {bytes} bytes of host memory, which could not be had")]
    #[non_exhaustive]
    HostMemory { what: &'static str, bytes: u128 },
    #[error("X is empty: it has {rows} rows and {columns} columns")]
    #[non_exhaustive]
    Empty { rows: u64, columns: usize },
    #[error("{rows} rows cannot determine {terms} coefficients: add rows or remove terms")]
    #[non_exhaustive]
    TooFewRows { rows: u64, terms: usize },
    #[error("X has {columns} columns, and the limit is {limit}")]
    #[non_exhaustive]
    TooManyColumns { columns: usize, limit: usize },
    #[error("{column} is NaN or infinite in row {row} (counting from 0): remove or replace the value")]
    #[non_exhaustive]
    NotFinite { row: u64, column: String },
    #[error("there are no rows to fit{}", if *zero_weights > 0 { ": every weight is zero" } else { "" })]
    #[non_exhaustive]
    NoRows { zero_weights: u64 },
    #[error("the weight in row {row} (counting from 0) is negative: {weight}")]
    #[non_exhaustive]
    NegativeWeight { row: u64, weight: f64 },
    #[error(
        "{column} is beyond this arithmetic's range once it is weighted: it varies only where the weights are next to \
         nothing, or is huge in a row of no weight. Drop those rows, or use the CPU engine"
    )]
    #[non_exhaustive]
    WeightRange { column: String },
    #[error("the clusters cannot be used: {reason}")]
    #[non_exhaustive]
    Clusters { reason: &'static str },
    #[error("{lags} lags need more than {rows} rows")]
    #[non_exhaustive]
    TooManyLags { lags: u64, rows: u64 },
    #[error("{what} needs a second pass, and these rows can be read only once: use a source that can be replayed")]
    #[non_exhaustive]
    OnePass { what: &'static str },
    #[error("a second pass gives HC0 to HC3 or clustered errors, for a fit with no ridge")]
    SecondPass,
    #[error("the rows could not be read: {message}")]
    #[non_exhaustive]
    Source { message: String },
    #[error("the source gave different rows when it was read again")]
    SourceChanged,
    #[error("these rows differ from the others in their {what}")]
    #[non_exhaustive]
    Mismatch { what: &'static str },
    #[error("the saved {what} cannot be used: {reason}")]
    #[non_exhaustive]
    Stored { what: &'static str, reason: String },
    #[error("the level is {level}, but must be between 0 and 1, as 0.95 is")]
    #[non_exhaustive]
    Level { level: f64 },
    #[error("the restrictions cannot be tested: {reason}")]
    #[non_exhaustive]
    Restrictions { reason: &'static str },
    #[error("{text:?} cannot be used: {reason}")]
    #[non_exhaustive]
    Terms { text: String, reason: String },
    #[error("the ridge cannot be used: {reason}")]
    #[non_exhaustive]
    Ridge { reason: &'static str },
    #[error("the columns cannot be chosen: {reason}")]
    #[non_exhaustive]
    Subset { reason: String },
    #[error("a result is beyond the range of f32, which the table is in: change the data's units")]
    BeyondF32,
    #[error("{what} is not available for a fit with weights")]
    #[non_exhaustive]
    Weighted { what: &'static str },
    #[error("the result for {term} is beyond the range of f64: change its units or the response's")]
    #[non_exhaustive]
    OutOfRange { term: String },
    #[error("every column of X is zero, so there is nothing to estimate")]
    NothingToEstimate,
    #[error(
        "no GPU adapter was found: use the CPU engine, or install a Vulkan, Metal or DirectX 12 driver \
         (Debian's mesa-vulkan-drivers has a software one)"
    )]
    NoAdapter,
    #[error("there is no adapter {index}: {count} were found, numbered from 0")]
    #[non_exhaustive]
    NoSuchAdapter { index: usize, count: usize },
    #[error("{device} has no working {precision} precision: choose another precision or the CPU engine")]
    #[non_exhaustive]
    Precision { precision: &'static str, device: String },
    #[error(
        "{what} needs a buffer of {bytes} bytes, and this device allows {limit}: use a smaller matrix or the CPU engine"
    )]
    #[non_exhaustive]
    TooLarge { what: &'static str, bytes: u64, limit: u64 },
    #[error("this device buffer cannot be used: {reason}")]
    #[non_exhaustive]
    Buffer { reason: &'static str },
    #[error("no kernel variant is named {name}: `olsgpu kernels` lists them")]
    #[non_exhaustive]
    UnknownVariant { name: String },
    #[error("the pinned variant {name} cannot run: {reason}")]
    #[non_exhaustive]
    Pinned { name: &'static str, reason: String },
    #[error("no variant of {kernel} fits this device's limits at k = {columns}")]
    #[non_exhaustive]
    NoVariant { kernel: String, columns: usize },
    #[error(
        "the device is out of memory, even with the rows in small chunks: free some, raise the budget, or use the CPU engine"
    )]
    OutOfMemory,
    #[error("the device failed: {message}")]
    #[non_exhaustive]
    Device { message: String },
    #[error("the tuning is in use, but could not be kept in {}: {reason}", path.display())]
    #[non_exhaustive]
    Cache { path: std::path::PathBuf, reason: String },
    #[error("the work was interrupted")]
    Interrupted,
    #[error("this handle has already given its result")]
    Taken,
    #[error("the dataset cannot be used: {reason}")]
    #[non_exhaustive]
    Dataset { reason: String },
    #[error("the effects cannot be absorbed: {reason}")]
    #[non_exhaustive]
    Effects { reason: String },
    #[error(
        "the effects did not converge in {steps} steps: their levels are linked too loosely, or only by rows of next to no \
         weight. Drop those rows, or fit the parts apart"
    )]
    #[non_exhaustive]
    NotConverged { steps: usize },
    #[error("the instruments cannot be used: {reason}")]
    #[non_exhaustive]
    Instruments { reason: String },
    #[error("{what} is not available for a fit with {with}")]
    #[non_exhaustive]
    Unavailable { what: &'static str, with: &'static str },
    #[error("the family cannot be used: {reason}")]
    #[non_exhaustive]
    Family { reason: &'static str },
    #[error("{column} is {value} in row {row} (counting from 0), but {rule}")]
    #[non_exhaustive]
    Response { row: u64, column: String, value: f64, rule: &'static str },
    #[error(
        "the response is separated by {by}: some rows are predicted perfectly, so the likelihood has no maximum and the \
         estimates would be infinite. Leave out the term or those rows"
    )]
    #[non_exhaustive]
    Separated { by: String },
    #[error(
        "the fit did not converge in {iterations} iterations: the response may be all but separated, a few rows may \
         outweigh the rest, or the columns may be too nearly collinear for this precision"
    )]
    #[non_exhaustive]
    NoMaximum { iterations: u64 },
    /// A formula, a condition or an option is wrong, or names a column that the table lacks.
    #[error("{message}")]
    #[non_exhaustive]
    Formula { message: String },
    /// A table or a saved model cannot be read, or its values cannot be used.
    #[error("{message}")]
    #[non_exhaustive]
    Table { message: String },
}

/// Something to know before trusting a result.
#[derive(Clone, Debug, Error, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Warning {
    #[error("left out because the columns before explain them: {}", names.join(", "))]
    #[non_exhaustive]
    Aliased { names: Vec<String> },
    #[error(
        "{} may be only nearly collinear: {precision} precision cannot tell on this device, and extended precision can",
        names.join(", ")
    )]
    #[non_exhaustive]
    MaybeNotAliased { names: Vec<String>, precision: &'static str },
    #[error("the coefficients may have only {digits:.1} correct digits in {precision} precision, short of {aim}")]
    #[non_exhaustive]
    FewDigits { digits: f64, aim: f64, precision: &'static str },
    #[error("the standard errors may have only {digits:.1} correct digits in {precision} precision, short of {aim}")]
    #[non_exhaustive]
    FewStdErrorDigits { digits: f64, aim: f64, precision: &'static str },
    #[error(
        "the columns are so nearly collinear that robust tests and predictions may have only {digits:.1} correct digits"
    )]
    #[non_exhaustive]
    FewCovarianceDigits { digits: f64 },
    #[error(
        "the predictions or their standard errors may have only {digits:.1} correct digits in {precision} precision on this device"
    )]
    #[non_exhaustive]
    FewPredictionDigits { digits: f64, precision: &'static str },
    #[error("σ and the likelihood may have only {digits:.1} correct digits, because the fit is so close")]
    #[non_exhaustive]
    FewResidualDigits { digits: f64 },
    #[error("this device has no extended precision, so the work was done in double")]
    NoExtended,
    #[error(
        "{rows} of the rows have a leverage of 1, so their residuals are left out of the covariance: \
         the standard error of a term that rests on such a row is too small"
    )]
    #[non_exhaustive]
    FullLeverage { rows: u64 },
    #[error("the two-way clustered variance is negative for {}, which has no standard error", names.join(", "))]
    #[non_exhaustive]
    NegativeVariance { names: Vec<String> },
    #[error("the fit is exact to within rounding, so standard errors, t and p mean nothing")]
    ExactFit,
    #[error("there are as many coefficients as rows, so standard errors are undefined")]
    Saturated,
    #[error("the response is constant, so R² is undefined")]
    ConstantResponse,
    #[error("the pinned variant {name} did not run: no stage needed its kernel and number type")]
    #[non_exhaustive]
    PinUnused { name: &'static str },
    #[error(
        "there is no standard error for {}: the robust variance is 0 by construction, or too small for {precision} \
         precision to tell from 0. That happens when a term's residuals cancel within every cluster, or when it rests \
         only on rows that are fitted exactly",
        names.join(", ")
    )]
    #[non_exhaustive]
    ZeroVariance { names: Vec<String>, precision: &'static str },
    #[error("left out because the absorbed effects explain them: {}", names.join(", "))]
    #[non_exhaustive]
    Absorbed { names: Vec<String> },
    #[error(
        "the instruments are weak for {name}: the first stage's F is {statistic:.2}, under 10, so the estimates may be \
         biased and their intervals too narrow"
    )]
    #[non_exhaustive]
    WeakInstruments { name: String, statistic: f64 },
    #[error("these instruments add nothing to the columns before them and any effects: {}", names.join(", "))]
    #[non_exhaustive]
    IdleInstruments { names: Vec<String> },
    #[error(
        "{rows} rows whose response is 0 are separated by {by}, whose estimate would be infinite: they were dropped, and \
         the estimates are of the other rows"
    )]
    #[non_exhaustive]
    Separated { rows: u64, by: String },
    #[error("the model was fitted with an offset, which these predictions lack")]
    NoOffset,
    #[error("in {windows} of the {of} windows: {problem}")]
    #[non_exhaustive]
    Windows { windows: u64, of: u64, problem: String },
    #[error("no series has the {rows} rows that a window needs, so there are no results")]
    #[non_exhaustive]
    NoWindows { rows: u64 },
}

impl Error {
    /// Whether the device is the cause, and not the data or the call. Another device or the CPU engine may succeed.
    pub fn is_of_device(&self) -> bool {
        use Error::{Buffer, Device, NoAdapter, NoSuchAdapter, NoVariant, OutOfMemory, Pinned, Precision, TooLarge};
        matches!(
            self,
            NoAdapter
                | NoSuchAdapter { .. }
                | Precision { .. }
                | TooLarge { .. }
                | Buffer { .. }
                | Pinned { .. }
                | NoVariant { .. }
                | OutOfMemory
                | Device { .. }
        )
    }
}

/// For the CPU engine, given a device buffer.
pub(crate) const ON_DEVICE: Error = Error::Buffer { reason: "the CPU engine cannot read it" };

impl Warning {
    /// Whether it is about the arithmetic, and not about the data or the call.
    pub(crate) fn is_doubt(&self) -> bool {
        matches!(
            self,
            Self::MaybeNotAliased { .. }
                | Self::FewDigits { .. }
                | Self::FewResidualDigits { .. }
                | Self::FewStdErrorDigits { .. }
                | Self::ZeroVariance { .. }
        )
    }
}

/// `rows` × `columns` zeros, where a size from a sparse matrix's shape could be beyond any memory.
pub(crate) fn zeros(what: &'static str, rows: usize, columns: usize) -> Result<Vec<f64>> {
    check_memory(what, (rows as u128 * columns as u128).saturating_mul(8))?;
    Ok(vec![0.0; rows * columns])
}

/// Whether the system would give so much. Asking costs nothing.
pub(crate) fn check_memory(what: &'static str, bytes: u128) -> Result<()> {
    let mut asked = Vec::<u8>::new();
    let granted = asked.try_reserve_exact(bytes.try_into().unwrap_or(usize::MAX));
    // An allocation that is never used may be optimised away, and would then always succeed.
    std::hint::black_box(asked);
    granted.map_err(|_| Error::HostMemory { what, bytes })
}

/// An [`Error::Shape`] unless the two counts are equal.
pub(crate) fn check_count(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::Shape { what, expected: expected as u64, found: found as u64 }) }
}
