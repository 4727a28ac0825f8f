//! Validating PTX that another compiler made.

use super::{Options, Report, Session};
use crate::base::error::{Error, Result};
use crate::base::finding::{Finding, Outcome};
use crate::driving::lower::{self, ForeignPtx, Input};
use crate::languages::Sm;

/// How [`Session::validate`] is to read a module and its PTX.
#[derive(Clone)]
#[non_exhaustive]
pub struct Comparison {
    /// The name of the toolchain whose LLVM reads the module, and whose ptxas makes the machine code.
    pub toolchain: String,
    /// Whether the compiler was allowed to fuse any multiply and add, as by `-fp-contract=fast`.
    pub allows_contraction: bool,
    /// How the module is linked and validated. The options that choose passes, reverts and repairs have no effect.
    pub options: Options,
}

impl Comparison {
    /// A comparison of both the PTX and its machine code, with the default options.
    pub fn new(toolchain: impl Into<String>) -> Self {
        Self { toolchain: toolchain.into(), allows_contraction: false, options: Options::default() }
    }
}

/// What was found in PTX that another compiler made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Validated {
    /// The target that the PTX names.
    pub sm: Sm,
    /// What the user should know besides the findings.
    pub notes: Vec<String>,
    /// The findings and the coverage.
    pub report: Report,
}

impl Validated {
    /// The differences, and any reason why the module cannot be read or the PTX cannot be assembled.
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.report.findings.iter().filter(|finding| finding.outcome == Outcome::Refused)
    }

    /// Whether there is no error, and at least one function was compared.
    pub fn passed(&self) -> bool {
        self.errors().next().is_none() && self.report.coverage.as_ref().is_some_and(|coverage| coverage.tested() > 0)
    }
}

impl Session {
    /// Compares a module's IR with PTX that another compiler made from it, and with the machine code of that PTX.
    ///
    /// The target is the PTX's. A difference is a finding and no error, so check [`Validated::passed`].
    ///
    /// ```
    /// # use ptxshim::{Comparison, Input, Matrix, Session, Settings};
    /// # let home = tempfile::tempdir()?;
    /// # let settings = Settings::new(concat!(env!("OUT_DIR"), "/../../../ptxshim"), home.path());
    /// # let session = Session::open(Matrix::built_in()?, settings)?;
    /// let module = Input::new("seven.ll", "define i32 @seven() { ret i32 7 }");
    /// let ptx = Input::new("seven.ptx", "
    ///     .version 7.0
    ///     .target sm_80
    ///     .address_size 64
    ///     .visible .func (.param .b32 result) seven() { st.param.b32 [result], 8; ret; }");
    /// let validated = session.validate(&module, &ptx, &Comparison::new("local"))?;
    /// assert!(!validated.passed());
    /// assert_eq!(validated.report.findings[0].code, "miscompiled");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn validate(&self, module: &Input, ptx: &Input, comparison: &Comparison) -> Result<Validated> {
        let Comparison { toolchain, allows_contraction, options } = comparison;
        if options.validation_depth.is_none() {
            return Err(Error::new("cannot validate with options that switch validation off"));
        }
        let ptx = ForeignPtx::read(ptx, *allows_contraction)?;
        self.threads.install(|| {
            let options = options.resolve(self.project())?;
            // A target that the toolchain cannot serve says nothing against the PTX, so that is no refusal.
            let context = self.context(toolchain, ptx.sm).map_err(|error| Error::new(error.to_string()))?;
            let job = options.job(module);
            let (notes, trace) = lower::validate(&self.toolbox, &context, &job, &ptx)?;
            Ok(Validated { sm: ptx.sm, notes, report: Report::of(&job, trace) })
        })
    }
}
