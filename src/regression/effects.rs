//! A formula's estimated effects: under their labels, and as a value for each row of a table.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use olsgpu_tables::design::{Clustering, Encoding, ModelBatch, X};
use olsgpu_tables::formula::Formula;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Effect;
use crate::inference::Absorption;
use crate::number::DoubleDouble;

/// Effects with a label for each of their columns. A million labels take longer to write out than a fit takes, so that waits.
#[derive(Clone, Default)]
pub struct Labelled {
    fit: Option<(Arc<Absorption>, Vec<Arc<Clustering>>)>,
    effects: Arc<OnceLock<Vec<Effect<Vec<String>>>>>,
}

/// Numbers by value, and then words.
fn labelled(effect: Effect<u64>, by: &Clustering) -> Effect<Vec<String>> {
    let mut levels: Vec<(Vec<String>, usize)> =
        effect.levels.iter().map(|&number| by.labels(number)).zip(0..).collect();
    let key = |label: &String| {
        let bits = label.parse().ok().filter(|value: &f64| value.is_finite()).map(|value| value.to_bits() as i64);
        (bits.map_or(i64::MAX, |bits| if bits < 0 { bits ^ i64::MAX } else { bits }), label.clone())
    };
    levels.sort_by_cached_key(|(labels, _)| labels.iter().map(key).collect::<Vec<_>>());
    let ordered = |values: &[f64]| levels.iter().map(|level| values[level.1]).collect::<Vec<f64>>();
    let (estimates, slopes) = (
        ordered(&effect.estimates),
        effect.slopes.iter().map(|(name, values)| (name.clone(), ordered(values))).collect(),
    );
    Effect { name: effect.name, levels: levels.into_iter().map(|level| level.0).collect(), estimates, slopes }
}

impl Labelled {
    pub fn new(absorption: Option<Arc<Absorption>>, labels: &[Arc<Clustering>]) -> Self {
        Self { fit: absorption.map(|absorption| (absorption, labels.to_vec())), ..Self::default() }
    }

    pub fn get(&self) -> &[Effect<Vec<String>>] {
        self.effects.get_or_init(|| {
            let Some((absorption, labels)) = &self.fit else { return Vec::new() };
            let effects = absorption.catalogue.estimates(&absorption.unknowns);
            effects.into_iter().zip(labels).map(|(effect, by)| labelled(effect, by)).collect()
        })
    }

    /// Whether they have the shape that this formula gives.
    pub fn suit(&self, formula: &Formula) -> bool {
        let suits = |(effect, asked): (&Effect<Vec<String>>, &olsgpu_tables::formula::Effect)| {
            let mut lists = effect.slopes.iter().map(|slope| &slope.1).chain([&effect.estimates]);
            effect.slopes.len() == asked.slopes.len()
                && effect.levels.iter().all(|labels| labels.len() == asked.columns.len())
                && lists.all(|values| values.len() == effect.levels.len())
        };
        self.get().len() == formula.effects.len() && self.get().iter().zip(&formula.effects).all(suits)
    }
}

impl std::fmt::Debug for Labelled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Labelled").finish_non_exhaustive()
    }
}

impl Serialize for Labelled {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Labelled {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { fit: None, effects: Arc::new(Vec::deserialize(deserializer)?.into()) })
    }
}

/// A model with effects, as it is applied to rows. Each row costs a few lookups, so it stays on the host.
pub struct Line {
    coefficients: Vec<f64>,
    effects: Vec<Estimates>,
}

/// An effect's levels' places, and by place its estimates and then each of its slopes.
type Estimates = (HashMap<u64, usize>, Vec<Vec<f64>>);

impl Line {
    /// None if there are no effects.
    pub fn new<L>(coefficients: Vec<f64>, effects: &[Effect<L>], number: impl Fn(&L) -> u64) -> Option<Self> {
        let of_effect = |effect: &Effect<L>| {
            let lists = [&effect.estimates].into_iter().chain(effect.slopes.iter().map(|slope| &slope.1));
            (effect.levels.iter().map(&number).zip(0..).collect(), lists.cloned().collect())
        };
        (!effects.is_empty()).then(|| Self { coefficients, effects: effects.iter().map(of_effect).collect() })
    }

    /// For each of those rows: its fitted value without any offset, and the sum of its parts' sizes. Both are NaN where a
    /// level has no estimate.
    pub fn fitted(
        &self,
        encoding: &Encoding,
        frame: &ModelBatch,
        rows: Range<usize>,
    ) -> olsgpu_tables::Result<Vec<(f64, f64)>> {
        let X::Columns(x) = encoding.x(frame, rows.clone())? else { unreachable!("with effects it is dense") };
        let mut sums = vec![(DoubleDouble::ZERO, 0.0); rows.len()];
        let add = |sum: &mut (DoubleDouble, f64), a: f64, b: f64| {
            *sum = (sum.0.add_product(a.into(), b.into()), sum.1 + (a * b).abs())
        };
        for (column, &coefficient) in x.chunks(rows.len()).zip(&self.coefficients) {
            sums.iter_mut().zip(column).for_each(|(sum, &value)| add(sum, value, coefficient));
        }
        let mut slopes = &frame.slopes[..];
        for ((places, lists), labels) in self.effects.iter().zip(&frame.effects) {
            let own = slopes.split_off(..lists.len() - 1).expect("the formula has them");
            for (sum, row) in sums.iter_mut().zip(rows.clone()) {
                let (place, values) =
                    (places.get(&labels[row]), [1.0].into_iter().chain(own.iter().map(|values| values[row])));
                lists
                    .iter()
                    .zip(values)
                    .for_each(|(list, value)| add(sum, value, place.map_or(f64::NAN, |&place| list[place])));
            }
        }
        Ok(sums.into_iter().map(|(sum, size)| (sum.hi, size)).collect())
    }
}
