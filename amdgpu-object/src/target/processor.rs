//! The table of processors, from LLVM's AMDGPU user guide.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use super::feature::Feature;

/// An instruction set generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Family {
    /// GCN 3 and 4.
    Gfx8,
    /// GCN 5 and CDNA.
    Gfx9,
    /// RDNA 1 and 2.
    Gfx10,
    /// RDNA 3.
    Gfx11,
    /// RDNA 4.
    Gfx12,
    /// The generation after that, and any that this release does not know.
    Gfx13,
}

/// A GPU, such as `gfx90a`, or a generic target, such as `gfx11-generic`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Processor(Kind);

/// Generic targets sort last, which a bundle relies on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Kind {
    /// An index into [`ROWS`].
    Listed(u8),
    /// The version of a GPU that has no row.
    Unlisted([u8; 3]),
    Generic(u8),
}

struct Row {
    name: &'static str,
    version: [u8; 3],
    machine: u8,
    features: &'static [Feature],
    generic: Option<&'static str>,
}

const fn row(
    name: &'static str,
    version: [u8; 3],
    machine: u8,
    features: &'static [Feature],
    generic: Option<&'static str>,
) -> Row {
    Row {
        name,
        version,
        machine,
        features,
        generic,
    }
}

const NEITHER: &[Feature] = &[];
const XNACK: &[Feature] = &[Feature::Xnack];
const BOTH: &[Feature] = &[Feature::Sramecc, Feature::Xnack];

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("gfx801", [8, 0, 1], 0x28, XNACK, None),
    row("gfx802", [8, 0, 2], 0x29, NEITHER, None),
    row("gfx803", [8, 0, 3], 0x2a, NEITHER, None),
    row("gfx805", [8, 0, 5], 0x3c, NEITHER, None),
    row("gfx810", [8, 1, 0], 0x2b, XNACK, None),
    row("gfx900", [9, 0, 0], 0x2c, XNACK, Some("gfx9-generic")),
    row("gfx902", [9, 0, 2], 0x2d, XNACK, Some("gfx9-generic")),
    row("gfx904", [9, 0, 4], 0x2e, XNACK, Some("gfx9-generic")),
    row("gfx906", [9, 0, 6], 0x2f, BOTH, Some("gfx9-generic")),
    row("gfx908", [9, 0, 8], 0x30, BOTH, None),
    row("gfx909", [9, 0, 9], 0x31, XNACK, Some("gfx9-generic")),
    row("gfx90a", [9, 0, 10], 0x3f, BOTH, None),
    row("gfx90c", [9, 0, 12], 0x32, XNACK, Some("gfx9-generic")),
    row("gfx940", [9, 4, 0], 0x40, BOTH, None),
    row("gfx941", [9, 4, 1], 0x4b, BOTH, None),
    row("gfx942", [9, 4, 2], 0x4c, BOTH, Some("gfx9-4-generic")),
    row("gfx950", [9, 5, 0], 0x4f, BOTH, Some("gfx9-4-generic")),
    row("gfx1010", [10, 1, 0], 0x33, XNACK, Some("gfx10-1-generic")),
    row("gfx1011", [10, 1, 1], 0x34, XNACK, Some("gfx10-1-generic")),
    row("gfx1012", [10, 1, 2], 0x35, XNACK, Some("gfx10-1-generic")),
    row("gfx1013", [10, 1, 3], 0x42, XNACK, Some("gfx10-1-generic")),
    row("gfx1030", [10, 3, 0], 0x36, NEITHER, Some("gfx10-3-generic")),
    row("gfx1031", [10, 3, 1], 0x37, NEITHER, Some("gfx10-3-generic")),
    row("gfx1032", [10, 3, 2], 0x38, NEITHER, Some("gfx10-3-generic")),
    row("gfx1033", [10, 3, 3], 0x39, NEITHER, Some("gfx10-3-generic")),
    row("gfx1034", [10, 3, 4], 0x3e, NEITHER, Some("gfx10-3-generic")),
    row("gfx1035", [10, 3, 5], 0x3d, NEITHER, Some("gfx10-3-generic")),
    row("gfx1036", [10, 3, 6], 0x45, NEITHER, Some("gfx10-3-generic")),
    row("gfx1100", [11, 0, 0], 0x41, NEITHER, Some("gfx11-generic")),
    row("gfx1101", [11, 0, 1], 0x46, NEITHER, Some("gfx11-generic")),
    row("gfx1102", [11, 0, 2], 0x47, NEITHER, Some("gfx11-generic")),
    row("gfx1103", [11, 0, 3], 0x44, NEITHER, Some("gfx11-generic")),
    row("gfx1150", [11, 5, 0], 0x43, NEITHER, Some("gfx11-generic")),
    row("gfx1151", [11, 5, 1], 0x4a, NEITHER, Some("gfx11-generic")),
    row("gfx1152", [11, 5, 2], 0x55, NEITHER, Some("gfx11-generic")),
    row("gfx1153", [11, 5, 3], 0x58, NEITHER, Some("gfx11-generic")),
    row("gfx1154", [11, 5, 4], 0x57, NEITHER, Some("gfx11-generic")),
    row("gfx1170", [11, 7, 0], 0x5d, NEITHER, Some("gfx11-7-generic")),
    row("gfx1171", [11, 7, 1], 0x5e, NEITHER, Some("gfx11-7-generic")),
    row("gfx1172", [11, 7, 2], 0x5c, NEITHER, Some("gfx11-7-generic")),
    row("gfx1200", [12, 0, 0], 0x48, NEITHER, Some("gfx12-generic")),
    row("gfx1201", [12, 0, 1], 0x4e, NEITHER, Some("gfx12-generic")),
    row("gfx1250", [12, 5, 0], 0x49, BOTH, Some("gfx12-5-generic")),
    row("gfx1251", [12, 5, 1], 0x5a, BOTH, Some("gfx12-5-generic")),
    row("gfx1310", [13, 1, 0], 0x50, NEITHER, Some("gfx13-generic")),
    row("gfx9-generic", [9, 0, 0], 0x51, XNACK, None),
    row("gfx9-4-generic", [9, 4, 0], 0x5f, BOTH, None),
    row("gfx10-1-generic", [10, 1, 0], 0x52, XNACK, None),
    row("gfx10-3-generic", [10, 3, 0], 0x53, NEITHER, None),
    row("gfx11-generic", [11, 0, 0], 0x54, NEITHER, None),
    row("gfx11-7-generic", [11, 7, 0], 0x62, NEITHER, None),
    row("gfx12-generic", [12, 0, 0], 0x59, NEITHER, None),
    row("gfx12-5-generic", [12, 5, 0], 0x5b, BOTH, None),
    row("gfx13-generic", [13, 1, 0], 0x63, NEITHER, None),
];

/// Chip names that LLVM, the Linux driver or AMD's OpenCL drivers use, and the Instinct cards.
#[rustfmt::skip]
const ALIASES: &[(&str, &str)] = &[
    ("carrizo", "gfx801"), ("iceland", "gfx802"), ("tonga", "gfx802"), ("fiji", "gfx803"),
    ("polaris10", "gfx803"), ("polaris11", "gfx803"), ("polaris12", "gfx803"), ("vegam", "gfx803"),
    ("tongapro", "gfx805"), ("stoney", "gfx810"), ("vega10", "gfx900"), ("raven", "gfx902"),
    ("vega12", "gfx904"), ("vega20", "gfx906"), ("arcturus", "gfx908"), ("aldebaran", "gfx90a"),
    ("renoir", "gfx90c"), ("navi10", "gfx1010"), ("navi12", "gfx1011"), ("navi14", "gfx1012"),
    ("navi21", "gfx1030"), ("navi22", "gfx1031"), ("navi23", "gfx1032"), ("vangogh", "gfx1033"),
    ("navi24", "gfx1034"), ("navi31", "gfx1100"), ("navi32", "gfx1101"), ("navi33", "gfx1102"),
    ("mi100", "gfx908"), ("mi210", "gfx90a"), ("mi250", "gfx90a"), ("mi250x", "gfx90a"),
    ("mi300a", "gfx942"), ("mi300x", "gfx942"), ("navi44", "gfx1200"), ("navi48", "gfx1201"),
    ("bristol ridge", "gfx801"), ("bristol", "gfx801"), ("ellesmere", "gfx803"), ("baffin", "gfx803"),
    ("lexa", "gfx803"), ("polaris22", "gfx803"), ("rembrandt", "gfx1035"), ("raphael", "gfx1036"),
    ("phoenix", "gfx1103"),
];

/// A row for a GPU that is newer than the table. Its generic target is that of the GPU before it in
/// its generation. That is a guess, and a runtime refuses the object if it is wrong.
#[cold]
fn unlisted_row(version: [u8; 3]) -> &'static Row {
    static MADE: Mutex<BTreeMap<[u8; 3], &'static Row>> = Mutex::new(BTreeMap::new());
    let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    made.entry(version).or_insert_with(|| {
        let [major, minor, stepping] = version;
        let name = format!("gfx{major}{minor:x}{stepping:x}").leak();
        let earlier = ROWS
            .iter()
            .filter(|row| row.version[0] == major && row.version < version);
        let generic = earlier.filter_map(|row| row.generic).next_back();
        Box::leak(Box::new(row(name, version, 0, BOTH, generic)))
    })
}

impl Processor {
    /// Every known processor, oldest first, then the generic targets.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..).zip(ROWS).map(|(index, row)| {
            let is_generic = row.name.ends_with("-generic");
            Self(if is_generic {
                Kind::Generic(index)
            } else {
                Kind::Listed(index)
            })
        })
    }

    /// Looks up `gfx803`, or a chip name such as `Fiji`, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let alias = ALIASES
            .iter()
            .find(|(chip, _)| chip.eq_ignore_ascii_case(name));
        let name = alias.map_or(name, |(_, processor)| processor);
        Self::all().find(|processor| processor.name().eq_ignore_ascii_case(name))
    }

    /// The GPU with this major, minor and stepping number.
    pub fn from_version(version: [u8; 3]) -> Option<Self> {
        Self::all().find(|processor| processor.version() == version && !processor.is_generic())
    }

    /// The GPU of a name such as `gfx1155`, if that is well formed and not in the table.
    pub(crate) fn unlisted(name: &str) -> Option<Self> {
        let digits = name.strip_prefix("gfx")?;
        let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        let rest = u8::from_str_radix(rest, 16).ok()?;
        let version = [major.parse().ok()?, rest >> 4, rest & 15];
        let processor = Self(Kind::Unlisted(version));
        let is_new = (9..20).contains(&version[0]) && Self::from_version(version).is_none();
        (is_new && processor.name() == name).then_some(processor)
    }

    pub(crate) fn machine(self) -> u8 {
        self.row().machine
    }

    pub(crate) fn from_machine(machine: u8) -> Option<Self> {
        Self::all().find(|processor| processor.row().machine == machine)
    }

    pub(crate) fn spellings() -> impl Iterator<Item = &'static str> {
        Self::all()
            .map(Self::name)
            .chain(ALIASES.iter().map(|(chip, _)| *chip))
    }

    fn row(self) -> &'static Row {
        match self.0 {
            Kind::Listed(index) | Kind::Generic(index) => &ROWS[usize::from(index)],
            Kind::Unlisted(version) => unlisted_row(version),
        }
    }

    /// The name that clang takes.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// Major, minor and stepping: `[9, 0, 10]` for `gfx90a`.
    pub fn version(self) -> [u8; 3] {
        self.row().version
    }

    /// The instruction set generation.
    pub fn family(self) -> Family {
        match self.version()[0] {
            8 => Family::Gfx8,
            9 => Family::Gfx9,
            10 => Family::Gfx10,
            11 => Family::Gfx11,
            12 => Family::Gfx12,
            _ => Family::Gfx13,
        }
    }

    /// Whether a target ID for this processor may set `feature`.
    pub fn supports(self, feature: Feature) -> bool {
        self.row().features.contains(&feature)
    }

    /// Whether this stands for several GPUs. Generic targets need code object v6.
    pub fn is_generic(self) -> bool {
        matches!(self.0, Kind::Generic(_))
    }

    /// The generic target whose code also runs on this GPU.
    pub fn generic(self) -> Option<Self> {
        self.row().generic.and_then(Self::from_name)
    }

    /// The wave size that compilers use unless told otherwise.
    pub fn default_wave_size(self) -> u32 {
        if self.family() >= Family::Gfx10 {
            32
        } else {
            64
        }
    }

    /// Whether vector and accumulation registers share one file of 512, as from gfx90a on.
    pub fn has_unified_vgprs(self) -> bool {
        matches!(self.version(), [9, 0, 10] | [9, 4 | 5, _])
    }

    /// Whether the hardware sets up scratch itself, with no buffer descriptor in user SGPRs.
    pub fn has_architected_flat_scratch(self) -> bool {
        matches!(self.version(), [9, 4 | 5, _] | [(11..), _, _])
    }

    /// The bytes of LDS that one work-group may have.
    pub fn max_lds_bytes(self) -> u32 {
        match self.version() {
            [9, 5, _] => 160 << 10,
            [12, 5, _] => 320 << 10,
            _ => 64 << 10,
        }
    }

    /// The unit in which a descriptor counts vector registers.
    pub fn vgpr_granule(self, wave_size: u32) -> u32 {
        match self.version() {
            [12, 5, _] => 16,
            _ if self.has_unified_vgprs() || wave_size == 32 => 8,
            _ => 4,
        }
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
