//! Settings under their Python names, in both directions.

use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::estimator::Settings;
use crate::{Components, EigenSolver, Exact, Gamma, KernelType};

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

fn kernels(gamma: Gamma, degree: f64, coef0: f64) -> [(&'static str, KernelType); 6] {
    let poly = match degree as u32 {
        whole if f64::from(whole) == degree => KernelType::Poly { degree: whole, gamma, coef0 },
        _ => KernelType::FractionalPoly { degree, gamma, coef0 },
    };
    [
        ("linear", KernelType::Linear),
        ("poly", poly),
        ("rbf", KernelType::RBF { gamma }),
        ("sigmoid", KernelType::Sigmoid { gamma, coef0 }),
        ("cosine", KernelType::Cosine),
        ("precomputed", KernelType::Precomputed),
    ]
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

/// The parameters of both estimators, as a dict.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct SharedParams {
    n_components: Option<ComponentsParam>,
    kernel: String,
    gamma: Option<GammaParam>,
    degree: f64,
    coef0: f64,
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
            kernel: by_name("kernel", &kernels(gamma, self.degree, self.coef0), &self.kernel)?,
            components: match self.n_components {
                None => Components::All,
                Some(ComponentsParam::Count(count)) => Components::Count(count),
                Some(ComponentsParam::Share(share)) => Components::VarianceShare(share),
            },
            seed: self.random_state.unwrap_or(0),
            inverse_alpha: self.fit_inverse_transform.then_some(self.alpha),
        })
    }

    pub fn of(settings: &Settings) -> Self {
        let (degree, coef0) = match settings.kernel {
            KernelType::Poly { degree, coef0, .. } => (degree.into(), coef0),
            KernelType::FractionalPoly { degree, coef0, .. } => (degree, coef0),
            KernelType::Sigmoid { coef0, .. } => (3.0, coef0),
            _ => (3.0, 1.0),
        };
        let gamma = settings.kernel.gamma();
        Self {
            n_components: match settings.components {
                Components::All => None,
                Components::Count(count) => Some(ComponentsParam::Count(count)),
                Components::VarianceShare(share) => Some(ComponentsParam::Share(share)),
            },
            kernel: match settings.kernel {
                KernelType::FractionalPoly { .. } => "poly".into(),
                kernel => name_of(&kernels(gamma.unwrap_or(Gamma::Auto), degree, coef0), &kernel),
            },
            gamma: gamma.map(|gamma| match gamma {
                Gamma::Value(value) => GammaParam::Value(value),
                rule => GammaParam::Rule(name_of(&RULES, &rule)),
            }),
            degree,
            coef0,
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
    pub fn method(self) -> Result<Exact> {
        Ok(Exact {
            solver: by_name("eigen_solver", &SOLVERS, &self.eigen_solver)?,
            tolerance: self.tol,
            max_iterations: self.max_iter,
            cache_megabytes: self.cache_size,
            remove_zero_eig: self.remove_zero_eig,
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
