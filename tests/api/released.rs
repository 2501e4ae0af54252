//! The public API of each release. This file stops compiling if an item goes, or changes its type.
//!
//! A release adds its new items. No line is ever changed or removed.

#![allow(dead_code, clippy::extra_unused_lifetimes, clippy::needless_lifetimes, reason = "it is only compiled")]

use std::borrow::Cow;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use olsgpu::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

macro_rules! calls {
    ($($owner:ident::$name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        const _: () = {
            #[allow(clippy::unused_unit)]
            fn call<'a: 's, 's>($($argument: $kind),*) -> $result {
                $owner::$name($($argument),*)
            }
        };
    )*};
}

macro_rules! fields {
    ($($owner:ident $(::$variant:ident)? { $($field:ident: $kind:ty),* $(,)? })*) => {$(
        const _: fn($owner) = |value| {
            #[allow(irrefutable_let_patterns)]
            if let $owner $(::$variant)? { $($field,)* .. } = value {
                $(let _: [$kind; 1] = [$field];)*
            }
        };
    )*};
}

macro_rules! traits {
    ($($owner:ty: [$($bounds:tt)*])*) => {$(
        const _: fn() = {
            fn has<T: $($bounds)*>() {}
            has::<$owner>
        };
    )*};
}

const _: fn() -> Vec<Adapter> = adapters;
const _: () = assert!(MAX_COLUMNS >= 8192_usize);
const _: Option<Covariance> = Some(Covariance::Hac { lags: None });

calls! {
    Accumulator::n_obs(this: &'s Accumulator) -> u64;
    Accumulator::push(this: &'s mut Accumulator, rows: &Rows) -> Result<()>;
    Accumulator::merge(this: &'s mut Accumulator, other: &Accumulator) -> Result<()>;
    Accumulator::solve(this: &'s Accumulator) -> Result<Fit>;
    Accumulator::refit(this: &'s Accumulator, columns: &[usize], ridge: f64) -> Result<Fit>;
    Accumulator::second_pass(this: &'s Accumulator, covariance: Covariance) -> Result<SecondPass>;
    Accumulator::to_bytes(this: &'s Accumulator) -> Vec<u8>;
    Covariance::name(this: Covariance) -> &'static str;
    Device::Index(index: usize) -> Device;
    Engine::new(device: Device) -> Result<Engine>;
    Engine::portable(device: Device) -> Result<Engine>;
    Engine::from_wgpu(device: &wgpu::Device, queue: &wgpu::Queue) -> Engine;
    Engine::set_memory_budget(this: &'s Engine, bytes: u64) -> ();
    Engine::wgpu(this: &'s Engine) -> Option<(&'s wgpu::Device, &'s wgpu::Queue)>;
    Engine::fit(this: &'s Engine, x: &Matrix, y: &Matrix, options: &Options) -> Result<Fit>;
    Engine::spawn_fit(this: &'s Engine, x: &Matrix<'static>, y: &Matrix<'static>, options: &Options) -> Pending<Fit>;
    Engine::fit_rows(this: &'s Engine, rows: impl Into<Source<'a>>, options: &Options) -> Result<Fit>;
    Engine::spawn_fit_rows(this: &'s Engine, rows: impl Into<Source<'static>>, options: &Options) -> Pending<Fit>;
    Engine::gram(this: &'s Engine, x: &Matrix, options: &Options) -> Result<Gram>;
    Engine::accumulator(this: &'s Engine, options: &Options) -> Result<Accumulator>;
    Engine::restore(this: &'s Engine, bytes: &[u8], options: &Options) -> Result<Accumulator>;
    Engine::fit_groups(this: &'s Engine, rows: &Rows, groups: &Groups, options: &Options) -> Result<Vec<Result<Fit>>>;
    Engine::spawn_fit_groups(this: &'s Engine, rows: &Rows<'static>, groups: &Groups, options: &Options) -> Pending<Vec<Result<Fit>>>;
    Engine::tabulate_groups(this: &'s Engine, rows: &Rows, groups: &Groups, options: &Options) -> Result<GroupTable>;
    Engine::spawn_tabulate_groups(this: &'s Engine, rows: &Rows<'static>, groups: &Groups, options: &Options) -> Pending<GroupTable>;
    Engine::predict(this: &'s Engine, model: &Model, x: &Matrix, options: &Options) -> Result<Prediction>;
    Engine::fit_responses(this: &'s Engine, rows: impl Into<Source<'a>>, options: &Options) -> Result<Vec<Fit>>;
    Engine::spawn_fit_responses(this: &'s Engine, rows: impl Into<Source<'static>>, options: &Options) -> Pending<Vec<Fit>>;
    Engine::multiply(this: &'s Engine, a: &Matrix, b: &Matrix, options: &Options) -> Result<Product>;
    Engine::spawn_multiply(this: &'s Engine, a: &Matrix<'static>, b: &Matrix<'static>, options: &Options) -> Pending<Product>;
    Engine::upload(this: &'s Engine, matrix: &Matrix) -> Result<Matrix<'static>>;
    Engine::download(this: &'s Engine, matrix: &Matrix<'a>) -> Result<Matrix<'a>>;
    Engine::csr_from_buffers(this: &'s Engine, shape: (usize, usize), pointers: &wgpu::Buffer, indices: &wgpu::Buffer, values: Values<'static>) -> Result<Matrix<'static>>;
    Engine::tune(this: &'s Engine) -> Result<Vec<Timing>>;
    Error::is_of_device(this: &'s Error) -> bool;
    Fit::df_inference(this: &'s Fit) -> u64;
    Fit::n_clusters(this: &'s Fit) -> &'s [u64];
    Fit::covariance_matrix(this: &'s Fit) -> Result<Option<Vec<f64>>>;
    Fit::confidence_intervals(this: &'s Fit, level: f64) -> Result<Vec<Option<(f64, f64)>>>;
    Fit::wald(this: &'s Fit, restrictions: &[f64], values: &[f64]) -> Result<FTest>;
    Fit::f_test(this: &'s Fit) -> Option<FTest>;
    Fit::log_likelihood(this: &'s Fit) -> Option<f64>;
    Fit::aic(this: &'s Fit) -> Option<f64>;
    Fit::bic(this: &'s Fit) -> Option<f64>;
    Fit::model(this: &'s Fit) -> Result<Model>;
    Fit::residuals(this: &'s Fit, x: &Matrix, y: &Matrix) -> Result<Residuals>;
    Fit::coefficients(this: &'s Fit) -> &'s [f64];
    Fit::std_errors(this: &'s Fit) -> &'s [Option<f64>];
    Fit::aliased(this: &'s Fit) -> Vec<usize>;
    Fit::n_obs(this: &'s Fit) -> u64;
    Fit::rank(this: &'s Fit) -> usize;
    Fit::df_model(this: &'s Fit) -> u64;
    Fit::df_resid(this: &'s Fit) -> u64;
    Fit::df_effective(this: &'s Fit) -> f64;
    Fit::has_constant(this: &'s Fit) -> bool;
    Fit::r_squared(this: &'s Fit) -> Option<f64>;
    Fit::adj_r_squared(this: &'s Fit) -> Option<f64>;
    Fit::sigma(this: &'s Fit) -> Option<f64>;
    Fit::digits(this: &'s Fit) -> f64;
    Fit::warnings(this: &'s Fit) -> &'s [Warning];
    Fit::precision(this: &'s Fit) -> Precision;
    Fit::device(this: &'s Fit) -> &'s DeviceInfo;
    Fit::kernels(this: &'s Fit) -> &'s [KernelRun];
    Fit::inverse(this: &'s Fit) -> &'s Inverse;
    Fit::terms(this: &'s Fit) -> Vec<Term>;
    Fit::summary(this: &'s Fit, level: f64) -> Result<Summary>;
    Gram::order(this: &'s Gram) -> usize;
    Gram::to_vec(this: &'s Gram) -> Result<Vec<f64>>;
    Gram::invert(this: &'s Gram) -> Result<Inverse>;
    Gram::kernels(this: &'s Gram) -> &'s [KernelRun];
    Groups::from_sizes(sizes: impl IntoIterator<Item = usize>) -> Groups;
    Groups::from_labels(by_row: &[u64]) -> Groups;
    Groups::labels(this: &'s Groups) -> &'s [u64];
    Indices::to_vec(this: &'s Indices<'a>) -> Option<Vec<usize>>;
    Indices::buffer(this: &'s Indices<'a>) -> Option<&'s wgpu::Buffer>;
    Inverse::order(this: &'s Inverse) -> usize;
    Inverse::to_vec(this: &'s Inverse) -> Result<Vec<f64>>;
    Inverse::aliased(this: &'s Inverse) -> Vec<usize>;
    Inverse::digits(this: &'s Inverse) -> f64;
    Inverse::warnings(this: &'s Inverse) -> Vec<Warning>;
    Inverse::precision(this: &'s Inverse) -> Precision;
    Inverse::kernels(this: &'s Inverse) -> &'s [KernelRun];
    Inverse::project(this: &'s Inverse, x: &Matrix) -> Result<Projection>;
    Inverse::leverage(this: &'s Inverse, x: &Matrix) -> Result<Leverage>;
    Matrix::row_major(values: impl Into<Values<'a>>, rows: usize, columns: usize) -> Result<Matrix<'a>>;
    Matrix::column_major(values: impl Into<Values<'a>>, rows: usize, columns: usize) -> Result<Matrix<'a>>;
    Matrix::strided(values: impl Into<Values<'a>>, shape: (usize, usize), strides: (usize, usize), offset: usize) -> Result<Matrix<'a>>;
    Matrix::vector(values: impl Into<Values<'a>>) -> Matrix<'a>;
    Matrix::rows(this: &'s Matrix<'a>) -> usize;
    Matrix::columns(this: &'s Matrix<'a>) -> usize;
    Matrix::transposed(this: &'s Matrix<'a>) -> Matrix<'a>;
    Matrix::parts(this: &'s Matrix<'a>) -> Parts<'s>;
    Matrix::to_vec(this: &'s Matrix<'a>) -> Result<Vec<f64>>;
    Matrix::csr(shape: (usize, usize), pointers: impl Into<Indices<'a>>, indices: impl Into<Indices<'a>>, values: impl Into<Values<'a>>) -> Result<Matrix<'a>>;
    Matrix::csc(shape: (usize, usize), pointers: impl Into<Indices<'a>>, indices: impl Into<Indices<'a>>, values: impl Into<Values<'a>>) -> Result<Matrix<'a>>;
    Model::names(this: &'s Model) -> &'s [String];
    Model::critical_value(this: &'s Model, level: f64) -> Result<Option<f64>>;
    Number::name(this: Number) -> &'static str;
    Options::intercept(this: Options, intercept: bool) -> Options;
    Options::precision(this: Options, precision: Precision) -> Options;
    Options::covariance(this: Options, covariance: Covariance) -> Options;
    Options::ridge(this: Options, lambda: f64) -> Options;
    Options::names(this: Options, names: impl IntoIterator<Item = impl Into<String>>) -> Options;
    Options::pin(this: Options, variant: &'static Variant) -> Options;
    Options::chunk_rows(this: Options, rows: usize) -> Options;
    Options::profile(this: Options, profile: bool) -> Options;
    Options::interrupt(this: Options, flag: Arc<AtomicBool>) -> Options;
    Pending::try_take(this: &'s mut Pending<Fit>) -> Option<Result<Fit>>;
    Pending::wait(this: &'s mut Pending<Fit>, timeout: Duration) -> Option<Result<Fit>>;
    Precision::name(this: Precision) -> &'static str;
    Prediction::confidence_intervals(this: &'s Prediction, level: f64) -> Result<Vec<Option<(f64, f64)>>>;
    Prediction::prediction_intervals(this: &'s Prediction, level: f64, weights: Option<&[f64]>) -> Result<Vec<Option<(f64, f64)>>>;
    Projection::apply(this: &'s Projection, y: &Matrix) -> Result<Coefficients>;
    Projection::to_vec(this: &'s Projection) -> Result<Vec<f64>>;
    Projection::kernels(this: &'s Projection) -> &'s [KernelRun];
    Rows::new(x: &Matrix<'a>, y: &Matrix<'a>) -> Rows<'a>;
    Rows::weights(this: Rows<'a>, weights: &Matrix<'a>) -> Rows<'a>;
    Rows::cluster(this: Rows<'a>, labels: impl Into<Cow<'a, [u64]>>) -> Rows<'a>;
    SecondPass::push(this: &'s mut SecondPass, rows: &Rows) -> Result<()>;
    SecondPass::to_bytes(this: &'s SecondPass) -> Vec<u8>;
    SecondPass::merge_bytes(this: &'s mut SecondPass, bytes: &[u8]) -> Result<()>;
    SecondPass::solve(this: &'s SecondPass) -> Result<Fit>;
    Source::once(chunks: Vec<Result<Rows<'a>, String>>) -> Source<'a>;
    Source::replay(open: impl FnMut() -> Vec<Result<Rows<'a>, String>> + Send + 'a) -> Source<'a>;
    Source::about_rows(this: Source<'a>, rows: u64) -> Source<'a>;
    Values::f32_buffer(buffer: &wgpu::Buffer) -> Values<'static>;
    Values::f64_buffer(buffer: &wgpu::Buffer) -> Values<'static>;
    Values::as_f32(this: &'s Values<'a>) -> Option<&'s [f32]>;
    Values::as_f64(this: &'s Values<'a>) -> Option<&'s [f64]>;
    Values::buffer(this: &'s Values<'a>) -> Option<&'s wgpu::Buffer>;
    Values::number(this: &'s Values<'a>) -> Number;
    Variant::all() -> &'static [Variant];
    Variant::named(name: &str) -> Result<&'static Variant>;
    Variant::name(this: &'s Variant) -> &'static str;
    Variant::input(this: &'s Variant) -> Number;
    Variant::number(this: &'s Variant) -> Number;
    Variant::k_bucket(this: &'s Variant) -> usize;
    Variant::workgroup_size(this: &'s Variant) -> u32;
    Variant::workgroup_bytes(this: &'s Variant) -> u32;
    Variant::wgsl(this: &'s Variant) -> &'static str;
}

fields! {
    Adapter {
        device: DeviceInfo,
        driver: String,
        software: bool,
        binding_bytes: u64,
        workgroup_bytes: u32,
        workgroup_size: u32,
        numbers: Result<Vec<(Number, bool)>>,
    }
    DeviceInfo {
        kind: DeviceKind,
        name: String,
        backend: String,
    }
    GroupTable {
        coefficients: Matrix<'static>,
        std_errors: Matrix<'static>,
        rank: Matrix<'static>,
        sigma: Matrix<'static>,
        digits: Matrix<'static>,
        errors: Vec<(usize, Error)>,
        warnings: Vec<(usize, Warning)>,
        kernels: Vec<KernelRun>,
    }
    FTest {
        statistic: f64,
        p_value: f64,
        df: (u64, u64),
    }
    Prediction {
        fitted: Vec<f64>,
        std_errors: Vec<Option<f64>>,
        warnings: Vec<Warning>,
        kernels: Vec<KernelRun>,
    }
    Coefficients {
        values: Vec<f64>,
        kernels: Vec<KernelRun>,
    }
    Residuals {
        fitted: Vec<f64>,
        residuals: Vec<f64>,
        kernels: Vec<KernelRun>,
    }
    Leverage {
        values: Vec<f64>,
        kernels: Vec<KernelRun>,
    }
    Term {
        name: String,
        estimate: f64,
        std_error: Option<f64>,
        t_value: Option<f64>,
        p_value: Option<f64>,
        ci_low: Option<f64>,
        ci_high: Option<f64>,
    }
    Summary {
        response: String,
        terms: Vec<Term>,
        level: f64,
        aliased: Vec<String>,
        n_obs: u64,
        n_dropped: u64,
        n_clusters: Vec<u64>,
        df_model: u64,
        df_resid: u64,
        df_inference: u64,
        df_effective: f64,
        ridge: f64,
        r_squared: Option<f64>,
        adj_r_squared: Option<f64>,
        r_squared_centred: bool,
        sigma: Option<f64>,
        f_statistic: Option<f64>,
        f_p_value: Option<f64>,
        log_likelihood: Option<f64>,
        aic: Option<f64>,
        bic: Option<f64>,
        weighted: bool,
        covariance: String,
        lags: Option<u64>,
        precision: String,
        digits: f64,
        warnings: Vec<String>,
        notes: Vec<String>,
        device: DeviceInfo,
        kernels: Vec<String>,
    }
    KernelRun {
        name: &'static str,
        dispatches: u64,
        time: Option<Duration>,
    }
    Product {
        matrix: Matrix<'static>,
        device: DeviceInfo,
        kernels: Vec<KernelRun>,
    }
    Timing {
        variant: &'static Variant,
        columns: usize,
        time: Result<Duration>,
        chosen: bool,
    }
    Device::Auto {}
    Device::Cpu {}
    Device::Gpu {}
    Error::Length { rows: u64, columns: usize, needed: u128, found: u64 }
    Error::Shape { what: &'static str, expected: u64, found: u64 }
    Error::Sparse { reason: String }
    Error::HostMemory { what: &'static str, bytes: u128 }
    Error::Empty { rows: u64, columns: usize }
    Error::TooFewRows { rows: u64, terms: usize }
    Error::TooManyColumns { columns: usize, limit: usize }
    Error::NotFinite { row: u64, column: String }
    Error::NoRows { zero_weights: u64 }
    Error::NegativeWeight { row: u64, weight: f64 }
    Error::WeightRange { column: String }
    Error::Clusters { reason: &'static str }
    Error::TooManyLags { lags: u64, rows: u64 }
    Error::OnePass { what: &'static str }
    Error::SecondPass {}
    Error::Source { message: String }
    Error::SourceChanged {}
    Error::Mismatch { what: &'static str }
    Error::Stored { what: &'static str, reason: String }
    Error::Level { level: f64 }
    Error::Restrictions { reason: &'static str }
    Error::Ridge { reason: &'static str }
    Error::Subset { reason: String }
    Error::BeyondF32 {}
    Error::Weighted { what: &'static str }
    Error::OutOfRange { term: String }
    Error::NothingToEstimate {}
    Error::NoAdapter {}
    Error::NoSuchAdapter { index: usize, count: usize }
    Error::Precision { precision: &'static str, device: String }
    Error::TooLarge { what: &'static str, bytes: u64, limit: u64 }
    Error::Buffer { reason: &'static str }
    Error::UnknownVariant { name: String }
    Error::Pinned { name: &'static str, reason: String }
    Error::NoVariant { kernel: String, columns: usize }
    Error::OutOfMemory {}
    Error::Device { message: String }
    Error::Cache { path: std::path::PathBuf, reason: String }
    Error::Interrupted {}
    Error::Taken {}
    Warning::Aliased { names: Vec<String> }
    Warning::MaybeNotAliased { names: Vec<String>, precision: &'static str }
    Warning::FewDigits { digits: f64, aim: f64, precision: &'static str }
    Warning::FewStdErrorDigits { digits: f64, aim: f64, precision: &'static str }
    Warning::FewCovarianceDigits { digits: f64 }
    Warning::FewPredictionDigits { digits: f64, precision: &'static str }
    Warning::FewResidualDigits { digits: f64 }
    Warning::NoExtended {}
    Warning::FullLeverage { rows: u64 }
    Warning::NegativeVariance { names: Vec<String> }
    Warning::ExactFit {}
    Warning::Saturated {}
    Warning::ConstantResponse {}
    Warning::PinUnused { name: &'static str }
    DeviceKind::Gpu {}
    DeviceKind::Cpu {}
    Precision::Auto {}
    Precision::Single {}
    Precision::Double {}
    Precision::Extended {}
    Covariance::Classical {}
    Covariance::Hc0 {}
    Covariance::Hc1 {}
    Covariance::Hc2 {}
    Covariance::Hc3 {}
    Covariance::Cluster {}
    Covariance::Hac { lags: Option<u64> }
    Number::F32 {}
    Number::F32x2 {}
    Number::F64 {}
    Number::F64x2 {}
    Parts::Dense { values: &'_ Values<'_>, strides: (usize, usize), offset: usize }
    Parts::Csr { pointers: &'_ Indices<'_>, indices: &'_ Indices<'_>, values: &'_ Values<'_> }
    Parts::Csc { pointers: &'_ Indices<'_>, indices: &'_ Indices<'_>, values: &'_ Values<'_> }
}

traits! {
    Accumulator: [Debug + Send + Sync + Clone]
    Adapter: [Debug + Send + Sync + Clone]
    Coefficients: [Debug + Send + Sync + Clone]
    Covariance: [Debug + Send + Sync + Clone + Copy + Default + PartialEq + Eq]
    Device: [Debug + Send + Sync + Clone + Copy + Default + PartialEq + Eq + Hash]
    DeviceInfo: [Debug + Send + Sync + Clone + PartialEq + Eq + Serialize + DeserializeOwned]
    DeviceKind: [Debug + Send + Sync + Clone + Copy + PartialEq + Eq + Serialize + DeserializeOwned]
    Engine: [Debug + Send + Sync + Clone]
    Error: [Debug + Send + Sync + Clone + std::error::Error + PartialEq]
    FTest: [Debug + Send + Sync + Clone + Copy + PartialEq + Serialize + DeserializeOwned]
    Fit: [Debug + Send + Sync + Clone + Display]
    Gram: [Debug + Send + Sync + Clone]
    GroupTable: [Debug + Send + Sync + Clone]
    Groups: [Debug + Send + Sync + Clone]
    Indices<'static>: [Debug + Send + Sync + Clone]
    Inverse: [Debug + Send + Sync + Clone]
    KernelRun: [Debug + Send + Sync + Clone]
    Leverage: [Debug + Send + Sync + Clone]
    Matrix<'static>: [Debug + Send + Sync + Clone]
    Model: [Debug + Send + Sync + Clone + Serialize + DeserializeOwned]
    Number: [Debug + Send + Sync + Clone + Copy + PartialEq + Eq + Hash + PartialOrd + Ord]
    Options: [Debug + Send + Sync + Clone]
    Parts<'static>: [Debug + Send + Sync + Clone + Copy]
    Pending<Fit>: [Debug + Send + Sync + Future<Output = Result<Fit>> + Unpin]
    Precision: [Debug + Send + Sync + Clone + Copy + Default + PartialEq + Eq]
    Prediction: [Debug + Send + Sync + Clone]
    Product: [Debug + Send + Sync + Clone]
    Projection: [Debug + Send + Sync]
    Residuals: [Debug + Send + Sync + Clone]
    Rows<'static>: [Debug + Send + Sync + Clone]
    SecondPass: [Debug + Send + Sync + Clone]
    Source<'static>: [Debug + Send]
    Summary: [Debug + Send + Sync + Clone + PartialEq + Serialize + DeserializeOwned + Display]
    Term: [Debug + Send + Sync + Clone + PartialEq + Serialize + DeserializeOwned]
    Timing: [Debug + Send + Sync + Clone]
    Values<'static>: [Debug + Send + Sync + Clone]
    Variant: [Debug + Send + Sync]
    Warning: [Debug + Send + Sync + Clone + std::error::Error + PartialEq]
    Values<'static>: [From<&'static [f32]> + From<&'static [f32; 3]> + From<&'static Vec<f32>> + From<Vec<f32>> + From<Arc<Vec<f32>>> + From<Arc<[f32]>>]
    Values<'static>: [From<&'static [f64]> + From<&'static [f64; 3]> + From<&'static Vec<f64>> + From<Vec<f64>> + From<Arc<Vec<f64>>> + From<Arc<[f64]>>]
    Indices<'static>: [From<&'static [i32]> + From<&'static [i32; 3]> + From<&'static Vec<i32>> + From<Vec<i32>> + From<Arc<Vec<i32>>> + From<Arc<[i32]>>]
    Indices<'static>: [From<&'static [u32]> + From<&'static [u32; 3]> + From<&'static Vec<u32>> + From<Vec<u32>> + From<Arc<Vec<u32>>> + From<Arc<[u32]>>]
    Indices<'static>: [From<&'static [i64]> + From<&'static [i64; 3]> + From<&'static Vec<i64>> + From<Vec<i64>> + From<Arc<Vec<i64>>> + From<Arc<[i64]>>]
    Indices<'static>: [From<&'static [usize]> + From<&'static [usize; 3]> + From<&'static Vec<usize>> + From<Vec<usize>> + From<Arc<Vec<usize>>> + From<Arc<[usize]>>]
    Source<'static>: [From<Rows<'static>>]
}
