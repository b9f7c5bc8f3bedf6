//! Failed assertions: the reports that kernels write to pinned memory, and the error they become.
//!
//! A launch does nothing for them. Whoever has waited for work reads the reports.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use amdgpu_object::CodeObject;
use amdgpu_object::internal::reporting::{REPORT_WORDS, ReportWord, describe_report};

use super::context::Context;
use super::location::{Location, Place};
use crate::error::{Error, Result, error};
use crate::lock::lock;

const ADVICE: &str = "The device's memory now holds unfinished results, so it gives this error \
                      from here on. Open it again to start afresh.";
/// How long to wait for the details from a work-item of another stream, which failed first.
const PATIENCE: Duration = Duration::from_secs(1);

/// The reports of a device's modules, and its first failure.
#[derive(Default)]
pub(crate) struct Assertions {
    reports: Mutex<Vec<Report>>,
    failure: OnceLock<Error>,
}

struct Report {
    memory: Location,
    /// The object whose kernels write it.
    elf: Vec<u8>,
}

impl Assertions {
    /// The failure that has been found already, if any.
    #[inline]
    pub fn known(&self) -> Result<()> {
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None => Ok(()),
        }
    }

    /// The failure of any work that is done.
    pub fn check(&self) -> Result<()> {
        if let Some(report) = lock(&self.reports).iter().find(|it| it.has_failed()) {
            self.failure.get_or_init(|| report.to_error());
        }
        self.known()
    }

    /// The result of a wait, unless an assertion has failed, which is the likely cause of a fault too.
    pub fn after<T>(&self, waited: Result<T>) -> Result<T> {
        self.check().and(waited)
    }
}

impl Report {
    fn words(&self) -> &[AtomicU32; REPORT_WORDS] {
        // SAFETY: it is aligned host memory of this size, which is freed only once the report is gone.
        unsafe { &*self.memory.as_ptr().cast() }
    }

    fn is_set(&self, word: ReportWord) -> bool {
        self.words()[word as usize].load(Ordering::Acquire) != 0
    }

    fn has_failed(&self) -> bool {
        self.is_set(ReportWord::Failed)
    }

    #[cold]
    fn to_error(&self) -> Error {
        let start = Instant::now();
        while !self.is_set(ReportWord::Complete) && start.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
        let what = match CodeObject::parse(&self.elf) {
            Ok(object) if self.is_set(ReportWord::Complete) => {
                let words = self.words().each_ref();
                describe_report(&object, &words.map(|word| word.load(Ordering::Relaxed)))
            }
            _ => "an assertion failed, and its kernel was stopped before it said which".into(),
        };
        error!(Assertion, "{what}\n{ADVICE}")
    }
}

/// A module's report among its device's. It is dropped only when none of that code is in flight.
pub(crate) struct Watch {
    context: Arc<Context>,
    memory: Location,
}

impl Watch {
    pub fn new(context: &Arc<Context>, elf: &[u8]) -> Result<Self> {
        let place = Place::Pinned;
        let size = size_of::<[u32; REPORT_WORDS]>();
        let address = context.raw.allocate(size, place)?;
        let memory = Location { address, place };
        // SAFETY: it is host memory of this size that nothing else knows yet.
        unsafe { memory.as_ptr().write_bytes(0, size) };
        context.raw.set_exposed(memory, true);
        let elf = elf.to_vec();
        lock(&context.assertions.reports).push(Report { memory, elf });
        let context = context.clone();
        Ok(Self { context, memory })
    }

    pub fn address(&self) -> u64 {
        self.memory.address
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let assertions = &self.context.assertions;
        // No later call may come to return it.
        if let (Ok(()), Err(failure)) = (assertions.known(), assertions.check()) {
            self.context.note(format_args!("{failure}"));
        }
        lock(&assertions.reports).retain(|report| report.memory.address != self.address());
        self.context.raw.set_exposed(self.memory, false);
        // SAFETY: it came from this device, and neither kernels nor the list have it any more.
        unsafe { self.context.raw.free(self.memory) };
    }
}
