//! Settings under their Python names, in both directions.

use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::kernel::{Inverse, Parameters, Spectrum};
use crate::plan::Step;
use crate::settings::Settings;
use crate::{Components, EigenSolver, Exact, Gamma, KernelType, Precision, Route};

const RULES: [(&str, Gamma); 3] =
    [("scale", Gamma::Scale), ("auto", Gamma::Auto), ("median", Gamma::Median)];
const SOLVERS: [(&str, EigenSolver); 6] = [
    ("auto", EigenSolver::Auto),
    ("dense", EigenSolver::Dense),
    ("lanczos", EigenSolver::Lanczos),
    ("power", EigenSolver::PowerIteration),
    ("arpack", EigenSolver::Lanczos),
    ("randomized", EigenSolver::Lanczos),
];

fn by_name<T: Copy>(parameter: &'static str, table: &[(&str, T)], name: &str) -> Result<T> {
    let found = table.iter().find(|(known, _)| *known == name);
    found
        .map(|&(_, value)| value)
        .ok_or_else(|| Error::parameter(parameter, format!("{name:?} is unknown")))
}

fn name_of<T: PartialEq>(table: &[(&str, T)], value: &T) -> String {
    let found = table.iter().find(|(_, known)| known == value);
    found.map_or_else(String::new, |(name, _)| (*name).into())
}

/// What Python needs to know of a kernel.
#[derive(IntoPyObject)]
#[allow(clippy::struct_excessive_bools, reason = "a row of a table")]
pub struct Properties {
    has_gamma: bool,
    has_own_inverse: bool,
    is_matrix: bool,
    is_distance: bool,
    has_nu: bool,
    is_non_negative: bool,
}

impl Properties {
    pub fn of(kernel: KernelType) -> Self {
        let function = kernel.function();
        let has_own_inverse = function.is_some_and(|function| {
            matches!(function.inverse, Inverse::Linear | Inverse::FixedPoint)
        });
        Self {
            has_gamma: kernel.gamma().is_some(),
            has_own_inverse,
            is_matrix: function.is_none(),
            is_distance: kernel.spectrum() == Spectrum::Distances,
            has_nu: kernel.fields().contains(&"nu"),
            is_non_negative: kernel.domain().least().is_finite(),
        }
    }
}

/// Every kernel's name and properties.
#[pyfunction]
pub fn kernels() -> Vec<(&'static str, Properties)> {
    KernelType::all(Parameters::default())
        .map(|kernel| (kernel.described().0, Properties::of(kernel)))
        .collect()
}

#[derive(FromPyObject, IntoPyObject)]
enum GammaParam {
    Value(f64),
    Rule(String),
}

#[derive(FromPyObject, IntoPyObject)]
enum ComponentsParam {
    Count(usize),
    Share(f64),
}

/// The parameters that the estimators share, as a dict.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct SharedParams {
    n_components: Option<ComponentsParam>,
    kernel: String,
    gamma: Option<GammaParam>,
    degree: f64,
    coef0: f64,
    nu: f64,
    alpha: f64,
    fit_inverse_transform: bool,
    random_state: Option<u64>,
}

impl SharedParams {
    pub fn settings(self) -> Result<Settings> {
        let gamma = match self.gamma {
            None => Gamma::Auto,
            Some(GammaParam::Value(value)) => Gamma::Value(value),
            Some(GammaParam::Rule(name)) => by_name("gamma", &RULES, &name)?,
        };
        Ok(Settings {
            kernel: KernelType::named(
                &self.kernel,
                Parameters { gamma, degree: self.degree, coef0: self.coef0, nu: self.nu },
            )
            .ok_or_else(|| Error::parameter("kernel", format!("{:?} is unknown", self.kernel)))?,
            components: match self.n_components {
                None => Components::All,
                Some(ComponentsParam::Count(count)) => Components::Count(count),
                Some(ComponentsParam::Share(share)) => Components::VarianceShare(share),
            },
            seed: self.random_state.unwrap_or(0),
            inverse_alpha: self.fit_inverse_transform.then_some(self.alpha),
            allows_constant: true,
        })
    }

    pub fn of(settings: &Settings) -> Self {
        let (name, Parameters { degree, coef0, nu, .. }) = settings.kernel.described();
        let gamma = settings.kernel.gamma();
        Self {
            n_components: match settings.components {
                Components::All => None,
                Components::Count(count) => Some(ComponentsParam::Count(count)),
                Components::VarianceShare(share) => Some(ComponentsParam::Share(share)),
            },
            kernel: name.into(),
            gamma: gamma.map(|gamma| match gamma {
                Gamma::Value(value) => GammaParam::Value(value),
                rule => GammaParam::Rule(name_of(&RULES, &rule)),
            }),
            degree,
            coef0,
            nu,
            alpha: settings.inverse_alpha.unwrap_or(1.0),
            fit_inverse_transform: settings.inverse_alpha.is_some(),
            random_state: Some(settings.seed).filter(|&seed| seed != 0),
        }
    }
}

/// The further parameters of `KernelPCA`, as a dict.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct ExactParams {
    eigen_solver: String,
    tol: f64,
    max_iter: Option<usize>,
    cache_size: Option<f64>,
    remove_zero_eig: bool,
}

impl ExactParams {
    /// `route` names the one route and precision to take, for tests.
    pub fn method(self, route: Option<(String, String)>) -> Result<Exact> {
        let precisions = [Precision::Double, Precision::Single, Precision::Mixed]
            .map(|each| (each.name(), each));
        let step = |(route, precision): (String, String)| -> Result<Step> {
            Ok(Step {
                route: by_name("route", &Route::NAMES, &route)?,
                precision: by_name("precision", &precisions, &precision)?,
            })
        };
        Ok(Exact {
            solver: by_name("eigen_solver", &SOLVERS, &self.eigen_solver)?,
            tolerance: self.tol,
            max_iterations: self.max_iter,
            cache_megabytes: self.cache_size,
            remove_zero_eig: self.remove_zero_eig,
            forced: route.map(step).transpose()?,
            cluster: None,
        })
    }

    pub fn of(method: &Exact) -> Self {
        Self {
            eigen_solver: name_of(&SOLVERS, &method.solver),
            tol: method.tolerance,
            max_iter: method.max_iterations,
            cache_size: method.cache_megabytes,
            remove_zero_eig: method.remove_zero_eig,
        }
    }
}
