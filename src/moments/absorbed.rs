//! What goes with the moments of columns from which effects have been absorbed.

/// Lengths of the errors in one column, after it is multiplied by `scale` and by the roots of the scaled weights.
#[derive(Clone, Copy, Debug)]
pub struct ColumnErrors {
    pub scale: f64,
    /// The rounding that the column came with.
    pub input: f64,
    /// The rounding of the work, which points anywhere.
    pub noise: f64,
    /// What is left of the effects. It is orthogonal to every true column, so it moves the moments only at second order.
    pub drift: f64,
    /// Whether what is left of the column is no more than those.
    pub is_inside: bool,
}

impl ColumnErrors {
    pub const NONE: Self = Self { scale: 1.0, input: 0.0, noise: 0.0, drift: 0.0, is_inside: false };

    /// The most that is left of a column that lies inside the effects.
    pub fn floor(&self) -> f64 {
        2.0 * self.input + 8.0 * self.noise + 4.0 * self.drift
    }

    pub fn in_scale(self, scale: f64) -> Self {
        let [input, noise, drift] = [self.input, self.noise, self.drift].map(|length| length * (scale / self.scale));
        Self { scale, input, noise, drift, ..self }
    }

    /// With those of a multiple of another column.
    pub fn plus(self, times: f64, other: Self) -> Self {
        let sum = |ours: f64, theirs: f64| if times == 0.0 { ours } else { ours + times.abs() * theirs };
        let (input, noise, drift) =
            (sum(self.input, other.input), sum(self.noise, other.noise), sum(self.drift, other.drift));
        Self { input, noise, drift, ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Absorbed {
    /// What the effects count for in the degrees of freedom, and in those of a clustered covariance.
    pub rank: u64,
    pub cluster_rank: u64,
    /// By slot.
    pub columns: Vec<ColumnErrors>,
}
