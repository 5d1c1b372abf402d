//! The notation for the machine instructions that one PTX instruction becomes.
//!
//! In a recipe, each instruction waits for the one before it. `+` marks an instruction that is independent of that
//! chain, `@` one that is guarded by the one before it, and `*3` three in a row. The part before `|` depends only on a
//! divisor, so it is hoisted out of loops.

/// One instruction of a recipe.
#[derive(Clone, Copy)]
pub struct Word {
    pub name: &'static str,
    pub aside: bool,
    pub guarded: bool,
}

pub fn words_of(recipe: &'static str) -> impl Iterator<Item = Word> {
    recipe.split_whitespace().filter(|word| *word != "|").flat_map(|word| {
        let (marked, count) =
            word.split_once('*').map_or((word, 1), |(name, count)| (name, count.parse().unwrap_or(1)));
        let (name, aside, guarded) =
            (marked.trim_start_matches(['+', '@']), word.starts_with('+'), word.starts_with('@'));
        (0..count).map(move |index| Word { name, aside, guarded: guarded && index == 0 })
    })
}

/// The number of instructions, without the hoisted part.
pub fn recipe_length(recipe: &'static str) -> usize {
    words_of(recipe.split_once('|').map_or(recipe, |(_, rest)| rest)).count()
}
