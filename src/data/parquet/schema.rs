//! A Parquet file's schema as the columns that users see.

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::column::meaning_of;
use super::field::{Field, SPARK_LEAVES};
use crate::data::columnar::Kind;

/// Those of a group whose first leaf is `leaf`. The members of a struct are columns named like `point.x`.
pub fn fields(group: &Type, prefix: &str, mut leaf: usize) -> Vec<(String, Field)> {
    let mut all = Vec::new();
    for node in group.get_fields() {
        let name = format!("{prefix}{}", node.name());
        match field(node, leaf) {
            Some(field) => all.push((name, field)),
            None => all.extend(fields(node, &format!("{name}."), leaf)),
        }
        leaf += leaves(node);
    }
    all
}

pub fn kind(field: &Field, schema: &SchemaDescriptor) -> Kind {
    let meaning = || meaning_of(&schema.column(field.leaves().end - 1));
    match field {
        Field::Value(_) => Kind::Value(meaning()),
        Field::List(_) | Field::SparkVector(_) => Kind::List(meaning()),
        Field::Nested(what) => Kind::Nested(what),
    }
}

/// Nothing for a struct.
fn field(node: &Type, leaf: usize) -> Option<Field> {
    let is_repeated = |node: &Type| node.get_basic_info().repetition() == Repetition::REPEATED;
    let kind = node.get_basic_info().converted_type();
    if node.is_primitive() {
        return Some(if is_repeated(node) { Field::List(leaf) } else { Field::Value(leaf) });
    }
    let members = node.get_fields();
    let is_spark_vector = members.iter().map(|member| member.name()).eq(SPARK_LEAVES)
        && matches!(
            Vec::from_iter(members.iter().map(|member| field(member, 0)))[..],
            [Some(Field::Value(_)), Some(Field::Value(_)), Some(Field::List(_)), Some(Field::List(_))]
        );
    let path = || std::iter::successors(Some(node), |node| node.is_group().then(|| &*node.get_fields()[0]));
    match kind {
        ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE => Some(Field::Nested("maps")),
        _ if kind != ConvertedType::LIST && !is_repeated(node) => is_spark_vector.then_some(Field::SparkVector(leaf)),
        _ if leaves(node) != 1 => Some(Field::Nested("lists of records")),
        _ if path().filter(|node| is_repeated(node)).count() != 1 => Some(Field::Nested("lists of lists")),
        _ => Some(Field::List(leaf)),
    }
}

fn leaves(node: &Type) -> usize {
    if node.is_primitive() { 1 } else { node.get_fields().iter().map(|member| leaves(member)).sum() }
}
