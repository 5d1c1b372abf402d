//! A column of row numbers or ids looks like any other, and would outweigh them all.

use std::collections::HashSet;

use heck::ToSnakeCase;

use super::columns::Names;
use crate::error::{Error, Result};

/// Fewer rows may count up, or all differ, by chance.
const CONVINCING_ROWS: usize = 8;
/// In lower case, and without the separators between their words.
const NAMES_OF_IDS: [&str; 9] = ["", "index", "idx", "row", "rownumber", "rownum", "rowno", "no", "nr"];
/// `InvoiceNo` is an id and `votes_no` is not, so after these last words the values decide.
const WORDS_OF_SERIALS: [&str; 6] = ["no", "nr", "num", "number", "key", "code"];
/// Words that merely end in `id`, unlike `userid`. The first may also end a longer word, as in `amountpaid`.
const ENDINGS: [&str; 9] = ["paid", "acid", "valid", "grid", "humid", "liquid", "fluid", "lipid", "solid"];
const WORDS: [&str; 14] = [
    "aid", "bid", "kid", "lid", "mid", "void", "rapid", "hybrid", "covid", "android", "centroid", "thyroid",
    "medicaid", "madrid",
];

/// Refuses such a column unless it was chosen, and gives warnings where it is in doubt.
/// `first_values` gives the top of one of `columns`.
pub fn check(
    names: &Names,
    columns: &[usize],
    first_values: impl Fn(usize) -> Option<Vec<f64>>,
    are_chosen: bool,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for &column in columns.iter().filter(|_| columns.len() > 1) {
        let Some(values) = first_values(column).filter(|values| values.iter().all(|x| x.fract() == 0.0)) else {
            continue;
        };
        let (name, is_convincing) = (&names.0[column], values.len() >= CONVINCING_ROWS);
        let all_differ = || HashSet::<u64>::from_iter(values.iter().map(|x| x.to_bits())).len() == values.len();
        let is_named = names_ids(name) || (names_serials(name) && is_convincing && all_differ());
        let counts = values.len() > 2 && values.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
        if !is_named && !counts {
            continue;
        }
        let doubt = format!("{} looks like {}", names.describe(column), if counts { "row numbers" } else { "ids" });
        let way_on = names.ways_without(column, columns);
        if !are_chosen && (is_named || is_convincing) {
            return Err(Error::input(format!("{doubt}; {way_on}, or cluster it too with --columns 0..")));
        }
        warnings.push(format!("{doubt}, and is clustered; you can {way_on}"));
    }
    Ok(warnings)
}

/// Such as `CustomerID`, `customer-id`, `CUSTOMERID`, `idCustomer` or `#`.
pub fn names_ids(name: &str) -> bool {
    let words = name.replace("IDs", "ID").to_snake_case();
    let last = words.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_').rsplit('_').next().unwrap_or_default();
    let is_glued = last.ends_with("id") && !WORDS.contains(&last) && !ENDINGS.iter().any(|end| last.ends_with(end));
    let is_listed = NAMES_OF_IDS.contains(&&*words.replace('_', "")) && (!words.is_empty() || name == "#");
    is_listed || is_glued || words.starts_with("id_") || matches!(last, "ids" | "identifier")
}

fn names_serials(name: &str) -> bool {
    name.ends_with('#')
        || name.to_snake_case().rsplit_once('_').is_some_and(|(_, last)| WORDS_OF_SERIALS.contains(&last))
}

/// The note on an index that pandas or R wrote.
pub fn left_out(names: &Names, column: usize) -> String {
    format!("{} is an index, and is left out; --id-column {column} puts it beside the labels", names.describe(column))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_known_however_they_are_cased() {
        let ids = "id|ID|Id|CustomerID|customerId|CUSTOMERID|customerid|customer-id|Customer ID|customer.id|USER_ID|\
                   idCustomer|ID_Cliente|IDCliente|uid|_id|userIDs|id2|item_id_1|RowNumber|Row Number|No.|#|itemid";
        assert_eq!(Vec::from_iter(ids.split('|').filter(|name| !names_ids(name))), [""; 0]);
        let measures = "|paid|AmountPaid|amountpaid|citric acid|bid|MaxBid|humidity|width|idle|isValid|heat_index|%|7";
        assert_eq!(Vec::from_iter(measures.split('|').filter(|name| names_ids(name))), [""; 0]);
    }
}
