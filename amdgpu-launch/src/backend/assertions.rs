//! Failed assertions: the reports that kernels write to pinned memory, and the error they become.
//!
//! A launch does nothing for them. Whoever has waited for work reads the reports.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use amdgpu_object::CodeObject;
use amdgpu_object::internal::reporting::{REPORT_WORDS, ReportWord, describe_report};

use super::location::Location;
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
    /// # Safety
    /// `memory` is a zeroed report in host memory, which stays until it is [removed](Self::remove).
    pub(super) unsafe fn add(&self, memory: Location, elf: &[u8]) {
        let elf = elf.to_vec();
        lock(&self.reports).push(Report { memory, elf });
    }

    pub(super) fn remove(&self, memory: Location) {
        lock(&self.reports).retain(|report| report.memory.address != memory.address);
    }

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
