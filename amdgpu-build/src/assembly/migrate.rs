//! Rewrites a legacy source for good, keeping its macros, symbols and comments.

use std::io;
use std::path::{Path, PathBuf};

use amdgpu_object::internal::metadata_directive;
use amdgpu_object::{CodeObject, DescriptorField, Family, Processor, TargetId};

use super::legacy::header::{self, Role};
use super::legacy::{self, altmacro, metadata};
use super::syntax::{self, Line};
use super::{rewrite, stage};

/// The parameter that a macro gains when it holds a header but not the kernel's label.
const NAME_PARAMETER: &str = "kernel_name";
/// Tells a source with both kinds of metadata, under conditionals, that the legacy kind applied.
const MIGRATED: &str = ".Lmigrated";
/// Fields to write out even if a header does not, since `.amdhsa_kernel` has other defaults.
const ALWAYS_STATED: [&str; 10] = [
    "granulated_workitem_vgpr_count",
    "granulated_wavefront_sgpr_count",
    "system_sgpr_workgroup_id_x",
    "float_denorm_mode_16_64",
    "dx10_clamp",
    "ieee_mode",
    "wavefront_size32",
    "workgroup_processor_mode",
    "memory_ordered",
    "forward_progress",
];

/// The target that an assembly file says it is for, if it does.
pub fn stated_target(source: &Path) -> io::Result<Option<TargetId>> {
    let text = stage::read(source)?;
    Ok(syntax::lines(&text).find_map(|line| match line.word() {
        ".amdgcn_target" | ".amd_amdgpu_isa" => legacy::target(rewrite::stated_id(&line)?),
        ".hsa_code_object_isa" => {
            let mut numbers = line
                .operands()
                .split(',')
                .map(|number| number.trim().parse::<u8>().ok());
            let [major, minor, stepping] = [numbers.next()??, numbers.next()??, numbers.next()??];
            legacy::target(&format!("gfx{major}{minor}{stepping:x}"))
        }
        _ => None,
    }))
}

/// The text of a code object v2 assembly file in today's directives.
///
/// `built` is what [`Build`](crate::Build) makes of the file, and supplies the metadata. An
/// included file that has legacy directives is rewritten in place of its `.include`.
pub fn migrate(source: &Path, include_dirs: &[PathBuf], built: &CodeObject) -> io::Result<Vec<u8>> {
    let rewrite = |restore_altmacro| {
        let mut migration = Migration {
            source,
            include_dirs,
            processor: built.target().processor(),
            restore_altmacro,
            open_files: Vec::new(),
            includes: 0,
            text: Text {
                scopes: vec![Scope::default()],
                ..Text::default()
            },
        };
        migration.file(source).map(|()| migration.text)
    };
    let mut text = rewrite(false)?;
    if text.headers > 0 && text.has_altmacro {
        text = rewrite(true)?;
        for (_, index, changed) in altmacro::changes(&[syntax::join(&text.lines)]) {
            text.lines[index] = changed;
        }
    }
    let Text {
        mut lines,
        headers,
        has_modern_metadata,
        has_legacy_metadata,
        end,
        ..
    } = text;
    let marker = format!(".set {MIGRATED}, 1");
    if headers > 0 && (has_legacy_metadata || !has_modern_metadata) {
        let document = built.metadata_document().map_err(io::Error::other)?;
        let mut block = metadata_directive(&document).map_err(io::Error::other)?;
        if has_modern_metadata {
            block = format!(".ifdef {MIGRATED}\n{block}.endif\n");
        }
        lines.insert(
            end.unwrap_or(lines.len()),
            format!("\n{}", block.trim_end()).into(),
        );
    }
    lines.retain(|line| has_modern_metadata || line.trim_ascii() != marker.as_bytes());
    Ok(syntax::join(&lines))
}

/// A macro that is being defined, or the text outside all macros.
#[derive(Debug, Default)]
struct Scope {
    /// The macro's name, and the index of its `.macro` line.
    definition: Option<(String, usize)>,
    last_label: Option<String>,
}

/// The result so far.
#[derive(Debug, Default)]
struct Text {
    lines: Vec<Vec<u8>>,
    scopes: Vec<Scope>,
    /// The macros that have gained [`NAME_PARAMETER`].
    named_macros: Vec<String>,
    /// The symbols that have been declared `.weak`, which LLVM will not make global.
    weak: Vec<String>,
    /// The index of a final `.end`.
    end: Option<usize>,
    changes: usize,
    headers: usize,
    has_modern_metadata: bool,
    has_legacy_metadata: bool,
    has_altmacro: bool,
}

impl Text {
    /// Adds `statements` in place of `line`'s own, with its labels, indentation and comment.
    fn replace(&mut self, line: &Line, statements: Vec<String>) {
        self.changes += 1;
        let indent = &line.code()[..line.code().len() - line.code().trim_start().len()];
        let first = self.lines.len();
        if line.starts_in_comment {
            self.lines.push(b"*/".into());
        }
        if !line.labels().is_empty() {
            self.lines.push(format!("{indent}{}", line.labels()).into());
        }
        self.lines.extend(
            statements
                .iter()
                .map(|statement| format!("{indent}{statement}").into()),
        );
        match self.lines[first..].last_mut() {
            Some(last) => last.extend(line.comment()),
            None if line.ends_in_comment => self.lines.push(line.comment().into()),
            None => {}
        }
    }

    /// How to write, at this point, the name of the kernel whose label came last.
    fn kernel_name(&mut self) -> io::Result<String> {
        match self.scopes.last_mut() {
            Some(Scope {
                last_label: Some(label),
                ..
            }) => Ok(label.clone()),
            Some(Scope {
                definition: Some((name, index)),
                last_label,
            }) => {
                let line = syntax::lines(&self.lines[*index]).next();
                let rest = line.as_ref().map_or("", |line| {
                    line.operands()[name.len()..].trim_start_matches([',', ' ', '\t'])
                });
                let parameters = [NAME_PARAMETER, rest].join(", ");
                self.lines[*index] =
                    format!(".macro {name} {}", parameters.trim_end_matches([',', ' '])).into();
                self.named_macros.push(name.clone());
                Ok(last_label.insert(format!("\\{NAME_PARAMETER}")).clone())
            }
            _ => Err(io::Error::other(
                "an `.amd_kernel_code_t` has no label before it",
            )),
        }
    }

    /// Notes the labels, macros and directives that later lines depend on.
    fn observe(&mut self, line: &Line) {
        let label = line
            .labels()
            .split(':')
            .map(str::trim)
            .rfind(|label| !label.is_empty() && !label.starts_with(".L"));
        if let (Some(label), Some(scope)) = (label, self.scopes.last_mut()) {
            scope.last_label = Some(label.to_owned());
        }
        if let Some(name) = line.macro_name() {
            let definition = Some((name.to_owned(), self.lines.len()));
            self.scopes.push(Scope {
                definition,
                last_label: None,
            });
        }
        if line.keyword() == ".weak" {
            let names = line.operands().split(',');
            self.weak.extend(names.map(|name| name.trim().to_owned()));
        }
        match line.keyword().as_str() {
            ".endm" | ".endmacro" if self.scopes.len() > 1 => drop(self.scopes.pop()),
            ".amdgpu_metadata" => self.has_modern_metadata = true,
            ".altmacro" => self.has_altmacro = true,
            ".end" => self.end = Some(self.lines.len()),
            "" => {}
            _ => self.end = None,
        }
    }
}

struct Migration<'a> {
    source: &'a Path,
    include_dirs: &'a [PathBuf],
    processor: Processor,
    /// Whether macros that need [`altmacro`]'s renaming count as legacy text.
    restore_altmacro: bool,
    open_files: Vec<PathBuf>,
    includes: u32,
    text: Text,
}

impl Migration<'_> {
    fn file(&mut self, path: &Path) -> io::Result<()> {
        let contents = stage::read(path)?;
        self.open_files.push(path.canonicalize()?);
        let mut lines = syntax::lines(&contents);
        while let Some(line) = lines.next() {
            self.text.observe(&line);
            if line.word() == ".amd_kernel_code_t" {
                self.header(&line, &mut lines)?;
            } else if metadata::opens(line.word()) {
                self.text.has_legacy_metadata = true;
                self.text.replace(&line, vec![]);
                lines.find(|line| metadata::closes(line.word()));
            } else if let Some(statements) = self.statement(&line)? {
                self.text.replace(&line, statements);
            } else if !self.inline_include(&line, path)? {
                self.text.lines.push(line.raw.into());
            }
        }
        self.open_files.pop();
        Ok(())
    }

    fn statement(&mut self, line: &Line) -> io::Result<Option<Vec<String>>> {
        let (word, operands) = (line.word(), legacy::rename_symbols(line.operands()));
        Ok(match word {
            // The target now comes from the build alone, unless the file stated it exactly.
            ".amd_amdgpu_isa" => Some(vec![]),
            ".amdgcn_target" if !operands.contains(':') && operands.contains('+') => Some(vec![]),
            _ if self.text.named_macros.iter().any(|name| name == word) => {
                let arguments = [self.text.kernel_name()?, operands].join(", ");
                Some(vec![format!(
                    "{word} {}",
                    arguments.trim_end_matches([',', ' '])
                )])
            }
            _ if legacy::uses_symbols(line) => Some(vec![format!("{word} {operands}")]),
            ".amdgpu_hsa_kernel" if !self.text.weak.contains(&operands) => {
                let export = vec![format!(".globl {operands}")];
                legacy::directive(line).map(|rest| [export, rest].concat())
            }
            _ => legacy::directive(line),
        })
    }

    /// Puts an included file's text in place of `line`, if it had to be rewritten.
    fn inline_include(&mut self, line: &Line, includer: &Path) -> io::Result<bool> {
        let Some((name, _)) = line
            .string_operand()
            .filter(|_| line.keyword() == ".include")
        else {
            return Ok(false);
        };
        let places = stage::include_places(name, includer, self.source, self.include_dirs);
        let found = places.into_iter().find_map(|path| path.canonicalize().ok());
        let Some(path) = found.filter(|path| !self.open_files.contains(path)) else {
            return Ok(false);
        };
        self.includes += 1;
        if self.includes > stage::MAX_INCLUDES
            || self.open_files.len() > stage::MAX_INCLUDE_DEPTH as usize
        {
            return Err(io::Error::other(stage::too_many_includes()));
        }
        let start = self.text.lines.len();
        self.text.replace(line, vec![format!("// Start of {name}")]);
        let changes = self.text.changes;
        self.file(&path)?;
        self.text.lines.push(format!("// End of {name}").into());
        self.text.end = None;
        let needs_renaming =
            || !altmacro::changes(&[syntax::join(&self.text.lines[start..])]).is_empty();
        if self.text.changes > changes || (self.restore_altmacro && needs_renaming()) {
            return Ok(true);
        }
        self.text.changes -= 1;
        self.text.lines.truncate(start);
        self.text.scopes.retain(|scope| {
            scope
                .definition
                .as_ref()
                .is_none_or(|(_, index)| *index < start)
        });
        Ok(false)
    }

    fn header<'a>(
        &mut self,
        start: &Line,
        lines: &mut impl Iterator<Item = Line<'a>>,
    ) -> io::Result<()> {
        let name = self.text.kernel_name()?;
        self.text.headers += 1;
        let opening = [
            ".pushsection .rodata",
            ".p2align 6",
            &format!(".amdhsa_kernel {name}"),
        ];
        self.text.replace(start, opening.map(String::from).into());

        let mut body = Vec::new();
        let end = loop {
            match lines.next() {
                Some(line) if line.word() == ".end_amd_kernel_code_t" => break line,
                Some(line) => body.push(line),
                None => {
                    return Err(io::Error::other(
                        "the file ends inside `.amd_kernel_code_t`",
                    ));
                }
            }
        };
        let roles = body.iter().map(|line| match line.word() {
            "" => Ok(None),
            name => header::field(name).map(Some).map_err(io::Error::other),
        });
        let roles = roles.collect::<io::Result<Vec<_>>>()?;

        let (mut stated, mut symbols) = (Vec::new(), Vec::new());
        for (at, line) in body.iter().enumerate() {
            let is_last = |index| {
                roles[at + 1..]
                    .iter()
                    .flatten()
                    .all(|&(later, _)| later != index)
            };
            let mut directives = Vec::new();
            match (roles[at], line.assigned_value()) {
                (None, _) => {
                    self.text.lines.push(line.raw.into());
                    continue;
                }
                (Some((index, Role::Descriptor(names))), Some(value)) if is_last(index) => {
                    let value = legacy::rename_symbols(value);
                    for (field, shift) in header::parts(names) {
                        let value = match (names.len(), literal(&value)) {
                            (1, _) => value.clone(),
                            (_, Some(number)) => ((number >> shift) & field.max()).to_string(),
                            _ => format!("(({value}) >> {shift}) & {}", field.max()),
                        };
                        match self.directive(field.name, &value) {
                            Some(directive) => {
                                stated.push(field.name);
                                directives.push(directive);
                            }
                            None if literal(&value) == Some(0) => {}
                            None => symbols.push(field_symbol(&name, field.name, &value)),
                        }
                    }
                }
                _ => {}
            }
            self.text.replace(line, directives);
        }

        let ones = header::set_by_default(self.processor, false);
        let unstated = ALWAYS_STATED
            .into_iter()
            .filter(|field| !stated.contains(field));
        let defaults = unstated.filter_map(|field| {
            self.directive(field, if ones.contains(&field) { "1" } else { "0" })
        });
        let mut closing: Vec<_> = defaults
            .map(|directive| format!("    {directive}"))
            .collect();
        closing.extend([".end_amdhsa_kernel".into(), ".popsection".into()]);
        closing.extend(symbols);
        closing.push(format!(".set {MIGRATED}, 1"));
        self.text.replace(&end, closing);
        Ok(())
    }

    /// The line of an `.amdhsa_kernel` block that gives a descriptor field this value.
    fn directive(&self, field: &str, value: &str) -> Option<String> {
        let is_gfx10 = self.processor.family() == Family::Gfx10;
        let (name, value) = match (field, literal(value)) {
            ("granulated_workitem_vgpr_count", number) => {
                let granule = self
                    .processor
                    .vgpr_granule(self.processor.default_wave_size());
                let count = number.map(|number| (u64::from(number) + 1) * u64::from(granule));
                (
                    "next_free_vgpr",
                    count.map_or(format!("(({value}) + 1) * {granule}"), |count| {
                        count.to_string()
                    }),
                )
            }
            // There, the directive is required but leaves the field at 0.
            ("granulated_wavefront_sgpr_count", Some(0)) if is_gfx10 => {
                ("next_free_sgpr", "106".into())
            }
            ("granulated_wavefront_sgpr_count", _) if is_gfx10 => return None,
            // The assembler adds 6 reserved registers, and takes no count above 102.
            ("granulated_wavefront_sgpr_count", number) => {
                let count = number.map(|number| (u64::from(number) * 8 + 2).min(102));
                let formula = format!("({value}) * 8 + 2 - ({value}) / 13 * 4");
                (
                    "next_free_sgpr",
                    count.map_or(formula, |count| count.to_string()),
                )
            }
            _ if DescriptorField::named(field)?.has_directive(self.processor) => {
                (field, value.into())
            }
            _ => return None,
        };
        Some(format!(".amdhsa_{name} {value}"))
    }
}

fn field_symbol(kernel: &str, field: &str, value: &str) -> String {
    let separator = if kernel.contains('\\') { "\\()" } else { "" };
    format!(".set {kernel}{separator}.kd.{field}, {value}")
}

/// The value of a decimal or hexadecimal number. A leading zero would make it octal.
fn literal(text: &str) -> Option<u32> {
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text
            .parse()
            .ok()
            .filter(|_| text == "0" || !text.starts_with('0')),
    }
}
