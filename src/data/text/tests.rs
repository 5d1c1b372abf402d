use std::io::{self, Read};

use crate::data::dataset::Dataset;
use crate::data::inflow::Inflow;
use crate::data::{Form, ReadOptions, Reader, Room, Source, Table};
use crate::error::Result;
use crate::units::Bytes;

fn options(flags: &str) -> ReadOptions {
    crate::flags::Given::parse(&shlex::try_join(flags.split_whitespace()).unwrap()).unwrap()
}

/// The values, and the notes.
fn read(bytes: impl Into<Vec<u8>>, flags: &str) -> Result<(Vec<f64>, String)> {
    let reader = Reader { options: options(flags), ..Reader::of(Form::Floats, None)? };
    let contents = super::decode(Inflow::new(io::Cursor::new(bytes.into())), reader.reading())?;
    let notes = contents.notes.join("\n");
    let source = Dataset::new("text".into(), vec![("text".into(), contents)], &reader, false)?;
    Ok((Table::read(&source)?.to_matrix().values, notes))
}

const TABLE: [f64; 6] = [1.5, -2.0, 3000.25, 4.0, 0.5, 6.0];

#[test]
fn text_as_people_save_it_gives_the_clean_table() {
    for (text, flags, note) in [
        ("1.5,-2\n3000.25,4\n0.5,6", "", ""),
        ("x,y\r\n1.5, -2\r\n\r\n3000.25, 4\r\n.5, +6e0\r\n\u{1a}", "", ""),
        ("x\ty\r1.5\t-2\r3000.25\t4\r0.5\t6\r", "", ""),
        ("  1.5   -2\n3000.25\t 4 \n 5.0D-1 6\n", "", ""),
        ("\u{feff}x;y\n1,5;\u{2212}2\n3.000,25;4\n0,5;6\n", "", ""),
        ("1,5 -2\n3000,25 4\n0,5 6\n", "", ""),
        ("1,5\t-2\n3\u{a0}000,25\t4\n0,5\t6\n", "", ""),
        ("\"x, in \"\"m\"\"\",\"y\n(s)\"\n\"1.5\",\"-2\"\n\"3,000.25\",\"4\"\n\"0.5\",\"6\"\n", "", ""),
        ("\"1,5\",-2\n\"3000,25\",4\n\"0,5\",6\n", "", ""),
        ("1.5|-2|\n3'000.25|4|\n0.5|6\n", "", ""),
        ("# made in 2024\n# x y\n1.5 -2\n#1 2\n3000.25 4\n% end\n0.5 6\n", "--columns x,y", ""),
        ("x,y\n1.5,-2\n\u{feff}x,y\n3000.25,4\n0.5,6\n", "", ""),
        ("Survey 2024,\n,\nx,y\n-,s\n1.5,-2\n3000.25,4\n0.5,6\n", "", "start on line 5"),
        ("Points\n1.5,-2\n3000.25,4\n0.5,6\n", "", "start on line 2"),
        ("sep=;\nx;y\n1.5;-2\n3000.25;4\n0.5;6\n", "", "start on line 3"),
        ("Sizes of 3 \"big things\n\n1.5 -2\n3000.25 4\n0.5 6\n", "", "start on line 3"),
        (";;\n;x;y\n;1.5;-2\n;3000.25;4\n;;\n;0.5;6\n", "", "there are 1, from line 5"),
        (",x,y\n7,1.5,-2\n2,3000.25,4\n9,0.5,6\n", "", "is an index"),
        (",0,1\n0,1.5,-2\n1,3000.25,4\n2,0.5,6\n", "", "is an index"),
        ("\"x\" \"y\"\n\"1\" 1.5 -2\n\"2\" 3000.25 4\n\"3\" 0.5 6\n", "", "is an index"),
        ("0,1\n1.5,-2.0\n3000.25,4.0\n0.5,6.0\n", "", "taken for names"),
        ("a,1.5,-2\nb,3000.25,4\nc,0.5,6\nTotal,3002.25,8\n", "--id-column 0", "line 4 is taken for a total"),
        ("7,3\n1.5,-2\n3000.25,4\n0.5,6\n", "--header", ""),
        ("2019,2020\n1.5,-2\n2019,2020\n3000.25,4\n0.5,6\n", "", "taken for names"),
        ("land 2020 2010\na 1.5 -2\nb 3000.25 4\nc 0.5 6\n", "--columns 1..", "taken for names"),
        ("\"400\",\"550\"\n1.5,-2\n3000.25,4\n0.5,6\n", "", "taken for names"),
        ("# x,y\n1.5,-2\n3000.25,4\n0.5,6\n", "--header --columns x,y", ""),
        ("%fat,%salt\n1.5,-2\n3000.25,4\n0.5,6\n", "--columns %fat,%salt", ""),
        ("tag,x,y\n#a,1.5,-2\n# a note, 7\n%b,3000.25,4\n//c,0.5,6\n", "--id-column tag", ""),
        ("#a,1.5,-2\nb,3000.25,4\nc,0.5,6\n", "--columns 1..", ""),
        ("# colours\n#ff0000 1.5 -2\n#00ff00 3000.25 4\n#abcdef 0.5 6\n", "--id-column 0", ""),
        ("a,1.5,-2\n# b,3000.25,4\nc,0.5,6\n", "--id-column 0 --comment none", ""),
        ("a,1.5,-2\n# x,1,1\n%b,3000.25,4\nc,0.5,6\n", "--id-column 0 --comment #", ""),
        ("! by hand\n1.5,-2\n!1,1\n3000.25,4\n0.5,6\n", "--comment !", ""),
        ("9,1.5,-2\n#8,1,1\n3,3000.25,4\n5,0.5,6\n", "--columns 1..", ""),
        ("a,1.5,-2\nb,3000.25,4\nTotal,0.5,6\n", "--id-column 0 --last-line row", ""),
        ("a,1.5,-2\nb,3000.25,4\nc,0.5,6\nSum,1,1\n", "--id-column 0 --last-line total", ""),
        (&format!("{}1.5,-2\n3000.25,4\n0.5,6", "1,2,3\r\n".repeat(400_000)), "--skip-lines 4e5", ""),
        ("3 2\n1.5 -2\n3000.25 4\n0.5 6\n", "--skip-lines 1", ""),
        ("name,2019,2020\nAnn Lee,1.5,-2\n\"Bo, \n5\"\" tall\",3000.25,4\n#7,0.5,6\n", "--id-column name", ""),
        ("Y;note;X\n-2;;1,5\n4;a, b;3000,25\n6;5\" c;0,5\n", "--columns x,0", ""),
        ("1,500;-2\n3000,250;4\n0,500;6\n", "--dtype f32", ""),
        ("1,5\n-2,0\n3000,25\n4,0\n0,5\n6,0\n", "--decimal comma", ""),
    ] {
        let (values, notes) = read(text, flags).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(values, TABLE, "{text:?}");
        assert!(notes.contains(note) && notes.is_empty() == note.is_empty(), "{text:?}: {notes}");
    }
}

#[test]
fn every_encoding_gives_the_clean_table() {
    let text = "größe\ty\r\n1,5\t-2\r\n3\u{a0}000,25\t4\r\n0,5\t6\r\n";
    let windows = encoding_rs::WINDOWS_1252.encode(text).0.into_owned();
    let wide = |text: &str, order: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(order));
    let marked = format!("\u{feff}{text}");
    for (file, flags) in [
        (windows.clone(), "--encoding latin-1"),
        (wide(text, u16::to_le_bytes), "--encoding utf-16-le"),
        (wide(text, u16::to_be_bytes), "--encoding UTF-16BE"),
        (wide(&marked, u16::to_le_bytes), ""),
        (wide(&marked, u16::to_be_bytes), "--encoding cp1252"),
        (marked.clone().into(), "--encoding cp1252"),
    ] {
        assert_eq!(read(file, &format!("--columns größe,y {flags}")).unwrap().0, TABLE, "{flags}");
    }
    assert_eq!(read(windows.clone(), "").unwrap().0, TABLE);
    assert!(read(windows, "--columns größe").unwrap_err().to_string().contains("--encoding"));
}

#[test]
fn a_models_columns_are_found_by_name() {
    let read = |text: &str, flags: &str, model: [&str; 2]| {
        let options = ReadOptions { model_columns: model.map(String::from).into(), ..options(flags) };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let source = Reader { options, ..Reader::of(Form::Floats, None)? }.open(file.path())?;
        assert_eq!(source.origin().unwrap().provenance.notes, [""; 0]);
        Table::read(&*source).map(|table| table.to_matrix().values)
    };
    for (text, flags, model) in [
        ("id,Y,note,x\n1,-2,x,1.5\n2,4,,3000.25\n3,6,y,0.5\n", "", ["x", "y"]),
        ("X,x\n-2,1.5\n4,3000.25\n6,0.5\n", "", ["x", "X"]),
        ("a,b,a\n1.5,0,-2\n3000.25,0,4\n0.5,0,6\n", "", ["a", "a"]),
        ("y,z,x\n-2,0,1.5\n4,0,3000.25\n6,0,0.5\n", "--columns 0,2", ["x", "y"]),
        ("7,3\n-2,1.5\n4,3000.25\n6,0.5\n", "", ["3", "7"]),
        ("1.5,-2\n3000.25,4\n0.5,6\n", "", ["y", "x"]),
    ] {
        assert_eq!(read(text, flags, model), Ok(TABLE.into()), "{text:?}");
    }
    for (flags, model, named) in
        [("", ["x", "w"], "`w`"), ("--columns x", ["x", "y"], "`y`"), ("--columns 0..", ["x", "y"], "`z`")]
    {
        let message = read("x,y,z\n1,5,9\n", flags, model).unwrap_err().to_string();
        assert!(message.contains(named) && message.contains("--by-place"), "{message}");
    }
}

#[test]
fn doubt_and_faults_name_the_line_the_column_and_the_flag() {
    let counted = (0..9).map(|row| format!("{row},0.5,{}\n", row % 2 + 7)).collect::<String>();
    for (text, words) in [
        ("x,y\n1,2\n3,\n5,6\n", &["line 3, column 1 (`y`)", "empty", "--columns 0"][..]),
        ("x,y\nNA,NA\n3,4\n5,6\n", &["line 2, column 0 (`x`)", "`NA` is not a number"]),
        ("1,2\r\n\r\n3,nan\r\n", &["line 3, column 1 (counted from 0)", "not a finite number"]),
        ("1,2\n#N/A,4\n5,6\n", &["line 2", "`#N/A`"]),
        ("1,oops\n3,4\n5,6\n", &["line 1, column 1", "`oops`", "--header"]),
        ("a,b,kind\n1,2,cat\n3,4,dog\n", &["line 2, column 2 (`kind`)", "--columns 0..1", "--id-column 2"]),
        ("x,y,z\n1,2\n3,4,5\n6,7,9\n", &["line 2", "has 2;"]),
        ("1 2\n3 4\n5 6 7\n", &["line 3", "has 3;", "--delimiter"]),
        ("3\n1 2\n3 4\n5 6\n", &["line 1", "--skip-lines 1"]),
        ("1,234;5\n2,345;7\n", &["line 1, column 0", "`1,234`", "--decimal"]),
        ("1.234;5\n2.345;7\n", &["line 1, column 0", "`1.234`", "--decimal"]),
        ("1,5;2\n2,5;3\n3.5;7\n", &["line 3, column 0", "--decimal point"]),
        ("1,05\n2,5\n", &["line 1", "one number or two"]),
        ("x,y\n1,5,2,5\n3,5,4,5\n", &["line 1 has names for 2", "--delimiter"]),
        ("0,1,2\n5,3,9\n4,4,1\n", &["line 1", "--no-header"]),
        ("id,x\n17,0.5\n4,0.25\n", &["column 0 (`id`) looks like ids", "--id-column 0"]),
        (&counted, &["column 0 (counted from 0) looks like row numbers", "--columns 1..2"]),
        ("1,5\n2,25\n3,75\n", &["line 1", "--decimal comma"]),
        ("1,5E-03\n2,25E-03\n", &["line 1", "--decimal comma"]),
        ("3,5\n-0,7\n", &["line 2", "--decimal comma"]),
        ("71,3\n68,9\n80,0\n77,1\n65,4\n90,2\n59,6\n72,3\n", &["line 1", "--decimal comma"]),
        ("weight in kg\n71,3\n68,9\n", &["line 1 has names for 1", "--decimal comma"]),
        (&format!("{}1.234;5\n", "7;3\n".repeat(2001)), &["line 2002", "`1.234`", "--decimal"]),
        ("2019,2020\n1900,30\n45,2100\n7,8\n", &["line 1", "--header or --no-header"]),
        (&format!("400,410,420\n{}", "0.5,0.25,0.75\n".repeat(8)), &["line 1", "--header or --no-header"]),
        (&format!("0\n{}", "0.5\n".repeat(8)), &["line 1", "--header or --no-header"]),
        ("land,1900,1950,1975\na,80000,9000000,31\nb,7,5,40000\n", &["line 1", "--header or --no-header"]),
        (&format!("land,2020\n{}", "a,80000\nb,9000000\n".repeat(4)), &["line 1", "--header or --no-header"]),
        ("x,y\n<5,unknown\n3,4\n5,6\n", &["line 2", "`<5` is not a number"]),
        ("CustomerID,x\n17,0.5\n4,0.25\n", &["`CustomerID`) looks like ids"]),
        ("x\0,\0y\0", &["--encoding utf-16le"]),
        ("12%,1\n13%,5\n", &["`12%` is not a number"]),
        ("a\nb\n", &["no line has a number"]),
        ("x,y\n", &["no rows"]),
        (&"1,".repeat(70_000), &["the limit is 65536"]),
        (&"1".repeat(18 << 20), &["limit of 16 MiB"]),
    ] {
        let message = read(text, "").map(|read| read.0).expect_err(text).to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{:?}: {message}", &text[..text.len().min(99)]);
    }
    for (text, words) in [
        ("a,1\n# b,2\nc,3\n", "line 2, `# b,2`, may be a comment or a row"),
        ("7,1\n#8,2\n9,3\n4,3\n", "line 2, `#8,2`, may be a comment or a row"),
        ("name,x\nann,\nbob,2\ncy,3\n", "line 2, column 1 (`x`): the cell is empty"),
        ("name,x\n#ann,NA\nbob,2\ncy,3\n", "line 2, column 1 (`x`): `NA`"),
        ("Shell,5\nBP,2\nTotal,3\n", "line 3 is marked as a total, and is not the sum"),
    ] {
        let message = read(text, "--id-column 0").expect_err(text).to_string();
        assert!(message.starts_with(words), "{text:?}: {message}");
    }
    for flags in ["--header", "--skip-lines 0"] {
        assert!(read("weight\n71,3\n68,9\n", flags).unwrap_err().to_string().contains("--decimal comma"));
    }
    for rows in ["1,2\n3,4\n5,6", "1,2,3\n9,4,7\n5,5,8", "2019,2020\n2001,2004", "170,65\n180,80\n165,55"] {
        let values = rows.split([',', '\n']).map(|cell| cell.parse().unwrap());
        assert_eq!(read(rows, "").unwrap(), (values.collect(), String::new()));
    }
    assert!(read("#1,2\n#2,\n#3,5\n", "--id-column 0").unwrap_err().to_string().starts_with("line 2"));
    assert_eq!(read("0\n0.5\n", "").unwrap().0, [0.0, 0.5]);
    assert!(read(counted, "--columns 0..").unwrap().1.contains("is clustered"));
}

#[test]
fn chunks_keep_their_order_and_their_line_numbers() {
    let mut text: String = (0..200_000).map(|row| format!("\"a\r\n{row}\",{}.5,7\r\n", 2 * row)).collect();
    let expected: Vec<f64> = (0..200_000).flat_map(|row| [f64::from(2 * row) + 0.5, 7.0]).collect();
    assert!(read(text.clone(), "--id-column 0").unwrap().0 == expected);
    text += &"b,,7\r\n".repeat(400_000);
    assert!(read(text, "--id-column 0").unwrap_err().to_string().starts_with("line 400001, column 1"));
}

#[test]
fn a_stream_gives_exact_blocks_however_it_arrives() {
    struct Trickle(io::Cursor<String>, usize);
    impl Read for Trickle {
        fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
            self.0.by_ref().take(self.1 as u64).read(bytes)
        }
    }
    let rows: String = (0..100).map(|row| format!("\"{}\",0.5,sum\r\n", 3 * row)).collect();
    let text = rows + "14850,50,Total\r\n\r\n";
    let mut digests = Vec::new();
    for step in [1, 7, 300] {
        let (options, inflow) = (options("--id-column 2"), Inflow::new(Trickle(io::Cursor::new(text.clone()), step)));
        let room = Room::new(Bytes(0), None).unwrap().into();
        let reader = Reader { options, room, streams: true, ..Reader::of(Form::Floats, None).unwrap() };
        let (batches, contents) = super::stream(inflow, reader.reading()).unwrap();
        let first = crate::data::stream::start("text".into(), batches, contents, &reader).unwrap();
        let (mut values, mut rest) = (Table::read(&first).unwrap().to_matrix().values, first.continuation().unwrap());
        assert!(values.len() < 100 && first.continuation().is_none());
        while let Some(block) = rest.next(9).unwrap() {
            values.extend(block.to_matrix().values);
            assert!(block.shape().rows == 9 || values.len() == 200);
        }
        assert_eq!(values, Vec::from_iter((0..100).flat_map(|row| [f64::from(3 * row), 0.5])));
        digests.push(first.origin().unwrap().ids_digest().unwrap());
    }
    let ids = [&b"\0"[..], &b"sum\0".repeat(100)].concat();
    assert_eq!(digests, [Some(xxhash_rust::xxh3::xxh3_64(&ids)); 3]);
}
