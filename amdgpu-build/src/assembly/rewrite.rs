//! What each line of the user's text becomes, so that today's assembler takes it.

use amdgpu_object::{Feature, TargetId};

use super::job::Job;
use super::legacy::header::{self, Role};
use super::legacy::{self, metadata};
use super::syntax::{self, Line};

/// Starts the errors that mean that the file is for another GPU.
pub(super) const OTHER_TARGET: &str = "this file is written for ";
/// Counts the legacy headers that the assembler has passed.
pub(super) const HEADER_COUNTER: &str = ".Lamdgpu_build.headers";

/// In which passes a statement is assembled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum When {
    Always,
    /// Only in the first pass, which evaluates legacy blocks.
    Probing,
    /// Only where legacy headers still take up their space.
    HeadersKept,
    /// Only where the file's own `.amdgpu_metadata` is not replaced by a completed one.
    OwnMetadata,
}

/// The statements that stand for one line.
pub(super) type Statements = Vec<(When, String)>;

/// The multi-line construct that a line is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Block {
    #[default]
    None,
    Header,
    LegacyMetadata,
    Metadata,
}

/// Rewrites the lines of one file, in order.
#[derive(Debug, Default)]
pub(super) struct Rewriter {
    block: Block,
}

impl Rewriter {
    /// Whether the next line is a statement, and not part of a metadata document.
    pub fn expects_statement(&self) -> bool {
        matches!(self.block, Block::None | Block::Header)
    }

    /// The statements to assemble in place of `line`'s own, or `None` to keep it.
    ///
    /// `in_body` says that backslashes on this line are macro arguments.
    pub fn rewrite(&mut self, line: &Line, in_body: bool, job: &Job) -> Option<Statements> {
        match self.block {
            Block::None => self.statement(line, job),
            Block::Header => self.header_line(line),
            Block::LegacyMetadata => Some(self.legacy_metadata_line(line, in_body)),
            Block::Metadata => {
                if line.word() == ".end_amdgpu_metadata" {
                    self.block = Block::None;
                }
                Some(all(When::OwnMetadata, [keep_names_as_text(line.code())]))
            }
        }
    }

    /// The error for a block that the file leaves open.
    pub fn finish(self) -> Statements {
        let block = match self.block {
            Block::Header => ".amd_kernel_code_t",
            Block::LegacyMetadata => "the metadata block",
            Block::None | Block::Metadata => return vec![],
        };
        all(
            When::Always,
            [syntax::error(&format!("the file ends inside {block}"))],
        )
    }

    fn statement(&mut self, line: &Line, job: &Job) -> Option<Statements> {
        let statement = || format!("{} {}", line.word(), line.operands());
        let statements = match line.word() {
            ".amd_kernel_code_t" => {
                self.block = Block::Header;
                return Some(start_header(job));
            }
            ".amdgpu_metadata" => {
                self.block = Block::Metadata;
                return Some(all(When::OwnMetadata, [statement()]));
            }
            word if metadata::opens(word) => {
                self.block = Block::LegacyMetadata;
                return Some(all(
                    When::Probing,
                    [format!(".pushsection {}", metadata::SECTION)],
                ));
            }
            ".amdgcn_target" | ".amd_amdgpu_isa" => check_target(line, job.target)?,
            // It only repeats what the target ID says, and so ties the file to one ID.
            ".amdhsa_reserve_xnack_mask" => vec![],
            // LLVM knows this directive from version 18 on.
            ".amdhsa_code_object_version" => {
                let stated: u32 = line.operands().parse().ok()?;
                (stated < 4 || stated == job.code_object_version.number()).then(Vec::new)?
            }
            ".amdhsa_kernel" => vec![".p2align 6".into(), statement()],
            word => match legacy::directive(line) {
                Some(mut statements) => {
                    statements.extend(legacy::isa_check(line));
                    if word == ".amdgpu_hsa_kernel" {
                        statements.extend(legacy::reset_register_counts());
                    }
                    statements
                }
                None if legacy::uses_symbols(line) => vec![legacy::rename_symbols(&statement())],
                None => return None,
            },
        };
        Some(all(When::Always, statements))
    }

    fn header_line(&mut self, line: &Line) -> Option<Statements> {
        if line.word() == ".end_amd_kernel_code_t" {
            self.block = Block::None;
            return Some(vec![]);
        }
        let (name, value) = (line.word(), legacy::rename_symbols(line.assigned_value()?));
        Some(match header::field(name) {
            Ok((index, Role::Descriptor(_) | Role::Fact)) => record(index as u32, &value),
            Ok((_, Role::Ignored)) => vec![],
            Ok((_, Role::Lost)) => all(
                When::Always,
                [
                    format!(".if {value}"),
                    syntax::error(&header::lost(name)),
                    ".endif".into(),
                ],
            ),
            Err(unknown) => all(When::Always, [syntax::error(&unknown)]),
        })
    }

    fn legacy_metadata_line(&mut self, line: &Line, in_body: bool) -> Statements {
        if metadata::closes(line.word()) {
            self.block = Block::None;
            return all(When::Probing, [".byte 0".into(), ".popsection".into()]);
        }
        let text = if in_body {
            line.code().to_owned()
        } else {
            line.code().replace('\\', "\\\\")
        };
        let text = text.replace('"', "\\042");
        all(When::Probing, [format!(".ascii \"{text}\\012\"")])
    }
}

pub(super) fn all(when: When, statements: impl IntoIterator<Item = String>) -> Statements {
    statements
        .into_iter()
        .map(|statement| (when, statement))
        .collect()
}

fn start_header(job: &Job) -> Statements {
    if !header::suits(job.target.processor()) {
        let message = format!(
            "{OTHER_TARGET}code object v2, whose register set-up holds on gfx8, gfx9 up to gfx908 \
             and gfx90c, and gfx10"
        );
        return all(When::Always, [syntax::error(&message)]);
    }
    let marker = [
        format!(".ascii {}", syntax::quote(header::MAGIC)),
        format!(".fill 1, 4, {HEADER_COUNTER}"),
        format!(".set {HEADER_COUNTER}, {HEADER_COUNTER} + 1"),
        format!(".zero {}", header::SIZE as usize - header::MAGIC.len() - 4),
    ];
    [
        record(header::START, "0"),
        all(When::Probing, marker),
        all(When::HeadersKept, [format!(".zero {}", header::SIZE)]),
        all(When::Always, [".p2align 8".into()]),
    ]
    .concat()
}

/// `.fill`, unlike `.long`, insists on a value that is known now, as the old directive did.
fn record(index: u32, value: &str) -> Statements {
    let statements = [
        format!(".pushsection {}", header::SECTION),
        format!(".long {index}"),
        format!(".fill 1, 4, {value}"),
        ".popsection".into(),
    ];
    all(When::Probing, statements)
}

/// The target ID in an `.amdgcn_target` or `.amd_amdgpu_isa` line.
pub(super) fn stated_id<'a>(line: &'a Line) -> Option<&'a str> {
    let (triple, _) = line.string_operand()?;
    Some(&triple[triple.rfind("-gfx")? + 1..])
}

/// LLVM wants the directive to equal the target ID. Here it only has to be safe for it.
fn check_target(line: &Line, target: TargetId) -> Option<Vec<String>> {
    // Only the assembler knows what a macro argument stands for.
    let id = stated_id(line).filter(|id| !id.contains('\\'))?;
    let suits = |stated: TargetId| {
        // Code that copes with a feature being on is what compilers emit when it may be either.
        let copes = |feature| {
            stated.feature(feature) != Some(false) || target.feature(feature) == Some(false)
        };
        stated.covers_processor(&target) && Feature::ALL.into_iter().all(copes)
    };
    if legacy::target(id).is_some_and(suits) {
        return Some(vec![]);
    }
    let message = format!("{OTHER_TARGET}{id}; without this line, it is built for any target");
    Some(vec![syntax::error(&message)])
}

/// Tags the values of `.name`, since LLVM reads `n`, `y` and `on` as booleans, quoted or not.
fn keep_names_as_text(line: &str) -> String {
    let mut pieces = line.split(".name:");
    let mut tagged = pieces.next().unwrap_or_default().to_owned();
    for value in pieces {
        let tag = if value.trim_start().starts_with('!') || value.is_empty() {
            ""
        } else {
            " !str "
        };
        tagged.extend([".name:", tag, value]);
    }
    tagged
}
