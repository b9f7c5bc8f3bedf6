//! Bundles and kernels that are part of the program, loaded on each device at first use.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use amdgpu_object::Bundle;

use super::bundle::EmbeddedBundle;
use crate::handles::device::Shared;
use crate::launch::kernel::Plan;
use crate::launch::run::launch;
use crate::lock::lock;
use crate::module::loaded::{Program, Trust};
use crate::module::substitute;
use crate::{Arg, Grid, Result};

/// The `static` behind a function that `kernel!` declares.
#[derive(Debug)]
pub struct EmbeddedKernel {
    bundle: EmbeddedBundle,
    name: &'static str,
    /// Its place in each device's table, from 1 in order of first use.
    number: OnceLock<usize>,
}

impl EmbeddedKernel {
    /// The kernel with this symbol.
    pub const fn new(bundle: EmbeddedBundle, name: &'static str) -> Self {
        Self {
            bundle,
            name,
            number: OnceLock::new(),
        }
    }

    /// Launches it, and first loads it if this device has not.
    ///
    /// # Safety
    /// The arguments match its signature; and as for [`Kernel::launch`](crate::Kernel::launch).
    pub unsafe fn launch(&self, grid: Grid<'_>, args: &mut [Arg<'_>]) -> Result<()> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let shared = &grid.stream.shared;
        let place = shared.embedded.place(
            *self
                .number
                .get_or_init(|| COUNT.fetch_add(1, Ordering::Relaxed) + 1),
        );
        let plan = match place.get() {
            Some(plan) => plan,
            None => self.prepare(shared, place)?,
        };
        // SAFETY: the plan is this device's; the rest is the caller's promise.
        unsafe { launch(plan, &grid, args) }
    }

    #[cold]
    fn prepare<'a>(&self, shared: &Shared, place: &'a Place) -> Result<&'a Plan> {
        let plan = program(shared, &self.bundle)?.plan(self.name)?;
        Ok(place.get_or_init(|| plan))
    }
}

type Place = OnceLock<Plan>;

/// What a device has loaded of the program's own bundles.
#[derive(Default)]
pub(crate) struct Loaded {
    /// Row `n` has 2ⁿ places, so the table grows without moving, and reading it takes no lock.
    plans: [OnceLock<Box<[Place]>>; 32],
    programs: Mutex<BTreeMap<(u128, &'static str), Arc<Program>>>,
}

impl Loaded {
    #[inline]
    fn place(&self, number: usize) -> &Place {
        let row = number.ilog2() as usize;
        let places =
            self.plans[row].get_or_init(|| (0..1usize << row).map(|_| Place::new()).collect());
        &places[number - (1 << row)]
    }
}

/// The device's one copy of a bundle, or of its substitute.
pub(crate) fn program(shared: &Shared, bundle: &EmbeddedBundle) -> Result<Arc<Program>> {
    let mut programs = lock(&shared.embedded.programs);
    let key = (bundle.hash, bundle.name);
    if let Some(program) = programs.get(&key) {
        return Ok(program.clone());
    }
    let original = Bundle::parse(bundle.bytes)?;
    let substitute = substitute::find(bundle, &original, &shared.default.context)?;
    let (label, chosen) = substitute.unwrap_or_else(|| (bundle.label(), original));
    let program = Program::load(&shared.default, label, &chosen, Trust::Constructors)?;
    Ok(programs.entry(key).or_insert(Arc::new(program)).clone())
}
