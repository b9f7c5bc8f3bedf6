//! Puts the assembler's messages about the staged copies back on the user's own lines.

use std::collections::{HashMap, HashSet};

use super::help;
use super::rewrite::OTHER_TARGET;
use super::stage::{PRELUDE, Stage, StagedLine};
use super::syntax;
use crate::clang::diagnostics::{Diagnostic, split, with_notes};

/// How many errors and warnings are shown.
const MAX_SHOWN: usize = 20;
/// How many lines of messages are read. A runaway macro can cause millions.
const MAX_LINES: usize = 50_000;

/// Parts of the messages for code that suits another GPU or wave size.
const WRONG_TARGET: [&str; 8] = [
    OTHER_TARGET,
    "on this GPU",
    "for this GPU",
    "instruction requires wavesize",
    "directive requires gfx",
    "directive is not supported",
    "directive unsupported",
    ".amdhsa_accum_offset directive is required",
];

/// Whether the messages say that the source suits another target.
pub(super) fn blame_target(messages: &str) -> bool {
    let blames = |error: &str| WRONG_TARGET.iter().any(|part| error.contains(part));
    messages
        .lines()
        .filter_map(|line| line.split_once("error: "))
        .any(|(_, error)| blames(error))
}

/// A line of a staged copy: the copy's index, and the line's index in it.
type Place = (usize, usize);

/// Rewrites the `output` of the assembler of this major `version`, dropping repeats.
pub(super) fn translate(output: &str, stage: &Stage, version: u32) -> String {
    let messages = split(output.lines().take(MAX_LINES));
    if messages.is_empty() {
        return output.to_owned();
    }
    let translator = Translator::new(stage, version);
    // Nearly every line of such a file has an error.
    if let Some(group) = with_notes(&messages).find(|group| help::is_about_clrx(&group[0])) {
        return translator.group(group).concat();
    }
    let mut has_failed = false;
    let mut seen = HashSet::new();
    let mut shown = String::new();
    for group in with_notes(&messages) {
        if has_failed && help::is_rest_of_block(&group[0]) {
            continue;
        }
        has_failed |= group[0].text.starts_with("error");
        let rendered = translator.group(group);
        // One mistake in a macro is reported at every use.
        if seen.insert(rendered[0].clone()) && seen.len() <= MAX_SHOWN {
            shown.extend(rendered);
        }
    }
    if seen.len() > MAX_SHOWN {
        shown += &format!("and {} more\n", seen.len() - MAX_SHOWN);
    }
    shown
}

struct Translator<'a> {
    stage: &'a Stage,
    version: u32,
    /// The `.macro` lines, by name. Conditionals can give one name several.
    macros: HashMap<String, Vec<Place>>,
}

impl<'a> Translator<'a> {
    fn new(stage: &'a Stage, version: u32) -> Self {
        let mut macros: HashMap<String, Vec<Place>> = HashMap::new();
        for (file, lines) in stage.files.iter().enumerate() {
            for (index, line) in lines.iter().enumerate() {
                if let Some(name) = syntax::lines(&line.text)
                    .next()
                    .as_ref()
                    .and_then(|line| line.macro_name())
                {
                    macros
                        .entry(name.to_owned())
                        .or_default()
                        .push((file, index));
                }
            }
        }
        Self {
            stage,
            version,
            macros,
        }
    }

    fn line(&self, (file, index): Place) -> Option<&'a StagedLine> {
        let lines = self.stage.files.get(file)?;
        // What is left open is reported at the end of the file.
        lines.get(index).or(lines.last())
    }

    /// Renders an error with its notes. Each note is the use of the macro that the one before is in.
    fn group(&self, messages: &[Diagnostic]) -> Vec<String> {
        let mut rendered = Vec::new();
        let mut outer: Option<(Option<Place>, &Diagnostic)> = None;
        for message in messages.iter().rev() {
            let mut parts = message.location.rsplitn(3, ':');
            let (column, number, file) = (parts.next(), parts.next(), parts.next());
            let index = number.and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
            let place = file.zip(index).and_then(|(file, index)| match outer {
                Some((place, user)) if file == "<instantiation>" => {
                    self.in_body(place, user, index, message)
                }
                _ => Some((staged_index(file)?, index)),
            });
            // A note on the same line is about a statement that staging added.
            let origin = |place: Option<Place>| Some(self.line(place?)?.origin);
            if origin(place).is_some()
                && origin(place) == outer.and_then(|(place, _)| origin(place))
            {
                rendered.pop();
            }
            rendered.push(self.render(message, place, column.unwrap_or_default()));
            outer = Some((place, message));
        }
        rendered.reverse();
        rendered
    }

    /// Finds line `index` of the text that `user`, which stands at `place`, expands to.
    fn in_body(
        &self,
        place: Option<Place>,
        user: &Diagnostic,
        index: usize,
        message: &Diagnostic,
    ) -> Option<Place> {
        let used = first_word(user.excerpt.first()?.as_bytes());
        let Some(definitions) = self.macros.get(&used) else {
            let (file, start) = place?;
            return Some((
                file,
                start + 1 + index.checked_rem(self.body_length((file, start)))?,
            ));
        };
        let mut candidates = definitions
            .iter()
            .map(|&(file, start)| (file, start + 1 + index));
        let shown = first_word(message.excerpt.first()?.as_bytes());
        match definitions.len() {
            1 => candidates.next(),
            _ => candidates.find(|&place| {
                self.line(place)
                    .is_some_and(|line| first_word(&line.text) == shown)
            }),
        }
    }

    /// How many lines the repetition that starts at `place` has.
    fn body_length(&self, (file, start): Place) -> usize {
        let mut nesting = 0;
        let lines = self.stage.files.get(file).into_iter().flatten().skip(start);
        let open = lines.take_while(|line| {
            nesting += syntax::lines(&line.text)
                .next()
                .map_or(0, |line| line.body_nesting());
            nesting > 0
        });
        open.count().saturating_sub(1)
    }

    fn render(&self, message: &Diagnostic, place: Option<Place>, column: &str) -> String {
        let Diagnostic {
            location,
            text,
            excerpt,
            ..
        } = message;
        let excerpt: String = excerpt.iter().map(|line| format!("{line}\n")).collect();
        let Some(line) = place.and_then(|place| self.line(place)) else {
            return match *location {
                "" => format!("{text}\n{excerpt}"),
                _ if location.contains(PRELUDE) || location.starts_with("<unknown>") => {
                    format!("{}: {text}\n{excerpt}", self.stage.paths[0].display())
                }
                _ => format!("{location}: {text}\n{excerpt}"),
            };
        };
        let (path, number) = (
            self.stage.paths[line.origin.path].display(),
            line.origin.line,
        );
        let help = help::help(message, column, self.version);
        let help = help.map_or(String::new(), |help| format!("help: {help}\n"));
        match &line.replaces {
            Some(original) => format!("{path}:{number}: {text}\n{original}\n{help}"),
            None => format!("{path}:{number}:{column}: {text}\n{excerpt}{help}"),
        }
    }
}

fn first_word(text: &[u8]) -> String {
    syntax::lines(text)
        .next()
        .map(|line| line.word().to_owned())
        .unwrap_or_default()
}

/// The inverse of [`Stage::file_name`], for a path.
fn staged_index(path: &str) -> Option<usize> {
    let (_, digits) = path.strip_suffix(".s")?.rsplit_once('-')?;
    digits
        .parse()
        .ok()
        .filter(|&index| path.ends_with(&Stage::file_name(index)))
}
