//! An Arrow schema as the columns that users see, each with the places of its buffers.

use polars_arrow_format::ipc::{self, DateUnit, FieldRef, IntRef, TimeUnit, TypeRef, UnionMode};

use super::batch::{Place, count, damaged};
use crate::data::columnar::{Kind, Meaning, NANOSECONDS};
use crate::error::Result;
use crate::launch::Scalar;

/// A damaged schema may lead in a circle.
const MOST_LEVELS: usize = 32;
const MOST_NODES: usize = 1 << 20;

pub struct Field {
    pub name: String,
    /// The structs that it lies in, any of which may be null.
    pub parents: Vec<Place>,
    pub list: Option<(Place, Lengths)>,
    /// Or else what it holds that is not read.
    pub values: Result<Values, &'static str>,
}

#[derive(Clone, Copy)]
pub enum Lengths {
    Fixed(usize),
    /// By offsets of so many bytes.
    Offsets(usize),
}

#[derive(Clone, Copy)]
pub struct Values {
    pub place: Place,
    pub meaning: Meaning,
    pub encoding: Encoding,
    /// Its id and the type of its indices, if the batches hold only those.
    pub dictionary: Option<(i64, Scalar)>,
}

#[derive(Clone, Copy)]
pub enum Encoding {
    /// Each has so many bytes.
    Fixed(usize),
    Bits,
    /// Each has the bytes between two offsets, of so many bytes.
    Offsets(usize),
    Views,
}

impl Field {
    pub fn kind(&self) -> Kind {
        match (&self.values, self.list) {
            (Err(what), _) => Kind::Nested(what),
            (Ok(values), Some(_)) => Kind::List(values.meaning),
            (Ok(values), None) => Kind::Value(values.meaning),
        }
    }
}

/// The columns that one node gives, whose entries start at `next`. The members of a struct are named like `point.x`.
pub fn fields(node: FieldRef, next: &mut Place, level: usize) -> Result<Vec<Field>> {
    let kind = node.type_().map_err(damaged)?.filter(|_| level < MOST_LEVELS && next.node < MOST_NODES);
    let (kind, place) = (kind.ok_or_else(|| damaged("its schema cannot be read"))?, *next);
    let name = node.name().map_err(damaged)?.unwrap_or_default();
    let dictionary = match node.dictionary().map_err(damaged)? {
        Some(coded) => {
            let index = coded.index_type().map_err(damaged)?.map_or(Ok(Scalar::I32), integer)?;
            Some((coded.id().map_err(damaged)?, index))
        }
        None => None,
    };
    let flat = flat(kind)?;
    next.node += 1;
    next.buffer += if dictionary.is_some() { 2 } else { buffers(kind)? };
    next.views_before += usize::from(dictionary.is_none() && matches!(flat, Some((_, Encoding::Views))));
    let mut members = Vec::new();
    for child in node.children().map_err(damaged)?.into_iter().flatten().filter(|_| dictionary.is_none()) {
        members.extend(fields(child.map_err(damaged)?, next, level + 1)?);
    }
    let lengths = match kind {
        TypeRef::FixedSizeList(list) => Some(Lengths::Fixed(count(list.list_size().map_err(damaged)?)? as usize)),
        TypeRef::List(_) => Some(Lengths::Offsets(4)),
        TypeRef::LargeList(_) => Some(Lengths::Offsets(8)),
        _ => None,
    };
    let values = match (kind, flat, &members[..]) {
        (_, Some((meaning, encoding)), _) => Ok(Values { place, meaning, encoding, dictionary }),
        (TypeRef::Struct(_), ..) if dictionary.is_none() => {
            for member in &mut members {
                member.name = format!("{name}.{}", member.name);
                member.parents.push(place);
            }
            return Ok(members);
        }
        (TypeRef::Null(_), ..) => Err("nulls"),
        (TypeRef::Map(_), ..) => Err("maps"),
        _ if lengths.is_none() => Err("values of a type that is not read"),
        (.., [Field { list: Some(_), .. }]) => Err("lists of lists"),
        (.., [Field { parents, values, .. }]) if parents.is_empty() => *values,
        _ => Err("lists of records"),
    };
    Ok(vec![Field {
        name: name.to_owned(),
        parents: Vec::new(),
        list: lengths.map(|lengths| (place, lengths)),
        values,
    }])
}

fn integer(integer: IntRef) -> Result<Scalar> {
    let kind = if integer.is_signed().map_err(damaged)? { 'i' } else { 'u' };
    format!("{kind}{}", integer.bit_width().map_err(damaged)?).parse().map_err(damaged)
}

/// Of a type that has one value a row.
fn flat(kind: TypeRef) -> Result<Option<(Meaning, Encoding)>> {
    let number = |element: Scalar| (Meaning::Number(element), Encoding::Fixed(element.bytes()));
    let fixed = |bits: Result<i32, _>| match bits.map_err(damaged)? {
        bits @ (32 | 64 | 128 | 256) => Ok(Encoding::Fixed(bits as usize / 8)),
        bits => Err(damaged(format!("a type has {bits} bits"))),
    };
    let stamp = |per_second, is_utc| (Meaning::Timestamp { per_second, is_utc }, Encoding::Fixed(8));
    Ok(Some(match kind {
        TypeRef::Int(kind) => number(integer(kind)?),
        TypeRef::FloatingPoint(kind) => number(match kind.precision().map_err(damaged)? {
            ipc::Precision::Half => Scalar::F16,
            ipc::Precision::Single => Scalar::F32,
            ipc::Precision::Double => Scalar::F64,
        }),
        TypeRef::Bool(_) => (Meaning::Number(Scalar::Bool), Encoding::Bits),
        TypeRef::Decimal(kind) => match kind.scale().map_err(damaged)? {
            scale @ 0..=100 => (Meaning::Decimal { scale, big_endian: false }, fixed(kind.bit_width())?),
            _ => return Ok(None),
        },
        TypeRef::Date(kind) if kind.unit().map_err(damaged)? == DateUnit::Day => (Meaning::Date, Encoding::Fixed(4)),
        TypeRef::Date(_) => stamp(1_000, false),
        TypeRef::Timestamp(kind) => {
            let per_second = match kind.unit().map_err(damaged)? {
                TimeUnit::Second => 1,
                TimeUnit::Millisecond => 1_000,
                TimeUnit::Microsecond => 1_000_000,
                TimeUnit::Nanosecond => NANOSECONDS,
            };
            stamp(per_second, kind.timezone().map_err(damaged)?.is_some())
        }
        TypeRef::Time(kind) => (Meaning::Time, fixed(kind.bit_width())?),
        TypeRef::Duration(_) => (Meaning::Time, Encoding::Fixed(8)),
        TypeRef::FixedSizeBinary(kind) => match kind.byte_width().map_err(damaged)? {
            bytes @ 1.. => (Meaning::Text, Encoding::Fixed(bytes as usize)),
            _ => return Ok(None),
        },
        TypeRef::Utf8(_) | TypeRef::Binary(_) => (Meaning::Text, Encoding::Offsets(4)),
        TypeRef::LargeUtf8(_) | TypeRef::LargeBinary(_) => (Meaning::Text, Encoding::Offsets(8)),
        TypeRef::Utf8View(_) | TypeRef::BinaryView(_) => (Meaning::Text, Encoding::Views),
        _ => return Ok(None),
    }))
}

/// How many a node of this type has, without the text of views.
fn buffers(kind: TypeRef) -> Result<usize> {
    use TypeRef::*;
    Ok(match kind {
        Null(_) | RunEndEncoded(_) => 0,
        Union(union) if union.mode().map_err(damaged)? == UnionMode::Sparse => 1,
        Struct(_) | FixedSizeList(_) => 1,
        Utf8(_) | Binary(_) | LargeUtf8(_) | LargeBinary(_) | ListView(_) | LargeListView(_) => 3,
        _ => 2,
    })
}
