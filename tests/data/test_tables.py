import csv
import io
import json
import unicodedata

import pytest

from seqjax import InputError, schema
from seqjax.data.labelled import load_labelled, read_examples
from seqjax.data.numbers import load_series, read_numbers
from seqjax.data.parallel import load_parallel, read_pairs

ROWS = [("a café, at last", "1"), ("null", "0"), ('he said "no"; twice', "0"), ("NaN is text", "1")]


@pytest.fixture
def write(tmp_path):
    def write(text, name="my data [1].txt"):
        (tmp_path / name).write_bytes(text.encode())
        return str(tmp_path / name)

    return write


@pytest.fixture
def read(write):
    def read(text, tagging=None, **settings):
        examples, _ = read_examples(write(text), schema.Data(**settings), tagging)
        return [(*example.inputs, *example.labels) for example in examples]

    return read


def table(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


HABITS = {
    "clean": lambda text, _: text,
    "windows": lambda text, _: "\ufeff" + text.replace("\n", "\r\n"),
    "decomposed": lambda text, _: unicodedata.normalize("NFD", text),
    "spaces": lambda text, _: text.replace("\n", "  \n"),
    "empty rows": lambda text, separator: text.replace("\n", f"\n\n{separator}\n"),
    "no last newline": lambda text, _: text.rstrip(),
    "upper case": lambda text, _: text.replace("text", "Text", 1).replace("label", "LABEL"),
    "title": lambda text, _: "Reviews of May\n\n" + text,
    "padded title": lambda text, separator: f"Reviews{separator}\n" + text,
    "two-row header": lambda text, separator: f"Details{separator}Values\n" + text,
    "title with separator": lambda text, separator: f"Reviews{separator} May 2027\n\n" + text,
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_table_as_people_save_it_gives_the_same_rows(read, habit, separator, quoting):
    text = table([("text", "label"), *ROWS], separator, quoting=quoting)
    assert read(HABITS[habit](text, separator)) == ROWS


@pytest.mark.parametrize("separator", ",\t")
def test_quoted_fields_span_lines(read, separator):
    rows = [*ROWS, ("one\n\ntwo\tthree", "1")]
    assert read(table([("text", "label"), *rows], separator)) == rows
    rows = [("one, two\nthree", "1"), ("four", "0")]  # Each line has one comma.
    assert read(table([("text", "label"), *rows], separator)) == rows


@pytest.mark.parametrize(
    "texts",
    [
        ['"open here', "plain words", 'closed here"'],
        ['"never closed', "a b"],
        ['"all of it"', "a b", "c d"],
    ],
)
def test_bare_quotes_stay_text_and_merge_nothing(read, texts):
    rows = [(text, str(n % 2)) for n, text in enumerate(texts)]
    assert read("sentence\tlabel\n" + "".join(f"{a}\t{b}\n" for a, b in rows)) == rows


def test_quotes_that_could_mean_either_are_refused_until_told(read):
    text = 'text,label\n"open,1\nclosed",0\nplain,1\n'
    with pytest.raises(InputError, match=r"line 2.*data\.quoting"):
        read(text)
    assert (len(read(text, quoting=True)), len(read(text, quoting=False))) == (2, 3)


def test_json_lines_and_numbers_as_labels(read):
    records = [{"id": 1, "Text": text, "label": float(label)} for text, label in ROWS]
    assert read("\n".join(map(json.dumps, records))) == read(json.dumps(records, indent=1)) == ROWS


def test_columns_are_found_named_or_asked_for(read):
    rows = [(f"s{n % 3}", f"first text {n}", f"second text {n}", "ab"[n % 2]) for n in range(12)]
    assert read(table([row[1:] for row in rows])) == [row[1:] for row in rows]
    with pytest.raises(InputError, match=r"cannot tell which column .* is the label"):
        read(table(rows))
    assert read(table(rows), columns=(3, 1)) == [(row[2], row[0]) for row in rows]
    named = table([("from", "p", "q", "verdict"), *rows])
    assert read(named, columns=("Q", "verdict")) == [row[2:] for row in rows]
    with pytest.raises(InputError, match="no column 'body'; it has from, p, q, verdict"):
        read(named, columns=("body", "verdict"))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("a, b,1", "line 6: 3 cells"),
        ("no label,", "line 6: the label is missing"),
        ('"open,1\nx\n', "line 6: a quote"),
    ],
)
def test_a_broken_row_is_named(read, last, message):
    with pytest.raises(InputError, match=message):
        read(table([("text", "label"), *ROWS]) + last)


def test_conll_and_conllu(read):
    conll = '-DOCSTART- X O\n\n# # B-NP\n" `` O\nnull NN I-NP\n\n\nGo VB B-VP\non RP O\n. . O\n'
    expected = [("#", '"', "null", "B-NP", "O", "I-NP"), ("Go", "on", ".", "B-VP", "O", "O")]
    assert read(conll) == read(conll.replace(" ", "\t").replace("\n", " \r\n"), True) == expected
    assert read(conll, columns=(1, 2))[1][3:] == ("VB", "RP", ".")
    with pytest.raises(InputError, match="line 11: 2 columns"):
        read(conll + "lost O\n", True)
    words = [
        ("1-2", "don't", "_"),
        ("1", "do", "AUX"),
        ("2", "n't", "PART"),
        ("2.1", "x", "_"),
        ("3", "New York", "PROPN"),
    ]
    conllu = "# text = x\n" + "".join(
        f"{n}\t{word}\t_\t{tag}" + "\t_" * 6 + "\n" for n, word, tag in words
    )
    assert read(conllu) == [("do", "n't", "New York", "AUX", "PART", "PROPN")]


def test_a_label_that_training_lacks_is_named(write):
    train = write(table([(f"text {n}", n % 2) for n in range(40)]), "train.csv")
    data = schema.Data(train, train, write("other text,2\n"), tokenizer="whitespace")
    with pytest.raises(InputError, match="labels that the training data lacks: '2'"):
        load_labelled(None, data)


@pytest.mark.parametrize(
    ("last", "message"), [("Total,2", "row of totals"), ("more text,YES", "only in case")]
)
def test_what_would_become_a_class_of_its_own_is_refused(write, last, message):
    rows = [(f"text {n}", ["yes", "no"][n % 2]) for n in range(40)]
    with pytest.raises(InputError, match=message):
        load_labelled(None, schema.Data(write(table([("text", "label"), *rows]) + last)))


def test_parallel_text(write):
    data = schema.Data()
    tatoeba = '"Go," I said.\tVa !\tCC-BY 2.0\nHi.\tSalut !\nAlone\n'
    assert read_pairs(write(tatoeba), None, data) == [
        ('"Go," I said.', "Va !"),
        ("Hi.", "Salut !"),
        ("Alone", ""),
    ]
    assert read_pairs(write("id;Target;Source\n1;b;a\n"), None, data) == [("a", "b")]
    source = write("a\tb\n\nc\n", "source")
    assert read_pairs(source, write("x\ny\nz\n\n"), data) == [("a\tb", "x"), ("", "y"), ("c", "z")]
    with pytest.raises(InputError, match=r"has 3 lines, but .* has 2"):
        read_pairs(source, write("x\ny\n"), data)


def test_held_out_sources_are_never_trained_on(write):
    text = "".join(f"s{n // 3}\tt{n}\n" for n in range(600)) + "half\t\n"
    data = load_parallel(schema.Data(write(text), holdout=0.1, tokenizer="whitespace"))
    held = [{source for source, _ in data.splits[split]} for split in ("valid", "test")]
    assert [len(some) for some in held] == [20, 20] and data.half_empty == 1
    assert not held[0] & held[1] and not (held[0] | held[1]) & set(data.source.vocabulary.words)


def test_numbers_and_time_order(write):
    def series(text):
        return read_numbers(write(text), schema.Data(), 1)[:, 0].tolist()

    assert (
        series("Sales\nday;units\n2027-01-02;2,5\n2027-01-01;1\n")
        == series("t,y\n0,1\n1,2.5\n")
        == [1, 2.5]
    )
    assert series('y\n"1,200.5"\n1 300\n1.400.000\n') == [1200.5, 1300, 1_400_000]
    for text in "t,y\n1,NaN\n2,5\n3,4\n", "NaN\n5\n4\n", "t,y\nMay,5\nJune,6\nTotal,11\n":
        with pytest.raises(InputError, match=r"'NaN' is not|row of totals"):
            series(text)
    for cell, message in (
        ("1,234", "decimals or thousands"),
        ("NaN", "line 4: 'NaN' is not a finite"),
    ):
        with pytest.raises(InputError, match=message):
            series(f"t;y\n1;5\n2;6\n3;{cell}\n")
    splits = load_series(schema.Data(write("\n".join(map(str, range(20)))), holdout=0.1)).splits
    assert [splits[split][-1, 0] for split in schema.SPLITS] == [15, 17, 19]


@pytest.mark.parametrize(
    ("name", "count", "labels"),
    [
        ("sst2/dev.tsv", 872, 2),
        ("cola/in_domain_train.tsv", 8551, 2),
        ("cola/out_of_domain_dev.tsv", 516, 2),
        ("snli_small/dev.tsv.xz", 9842, 3),
        ("zh_hotel_reviews/reviews.csv.xz", 7766, 2),
        ("conll2000/test.txt.xz", 2012, 19),
        ("ud_english_ewt/en_ewt-ud-dev.conllu.xz", 2001, 17),
    ],
)
def test_real_sets_are_read_unaided(real_data, name, count, labels):
    examples, _ = read_examples(str(real_data / name), schema.Data(), None)
    assert (len(examples), len({label for x in examples for label in x.labels})) == (count, labels)


def test_dates_decide_the_order_of_a_series(write):
    def series(*dates):
        text = "date,units\n" + "".join(f"{date},{n}\n" for n, date in enumerate(dates))
        return read_numbers(write(text), schema.Data(), 1)[:, 0].tolist()

    assert (
        series("11/01/2020", "10/31/2020", "10/02/2020")
        == series("1.2.2020", "31.1.2020", "2.1.2020")
        == [2, 1, 0]
    )
    assert (
        series("Mar 2020", "Jan 2020", "Feb 2020")
        == series("2020-03-01", "2020-01-02", "2020-02-01")
        == [1, 2, 0]
    )
    with pytest.raises(InputError, match="line 4: this time is in an earlier row"):
        series("2020-01-01", "2020-01-02", "2020-01-01")
    with pytest.raises(InputError, match="day or the month first"):
        series("01/02/2020", "02/01/2020")


def test_tagged_words_in_other_layouts(read):
    expected = [("Go", "on", "V", "P"), ("#", "5", "S", "N")]
    for text in [
        "# id 0\n1 Go V\n2 on P\n\n# id 1\n1 # S\n2 5 N\n",
        "sentence_id,word,tag\n1,Go,V\n,on,P\n2,#,S\n2,5,N\n",
        "word;tag\nGo;V\non;P\n;\n#;S\n5;N\n",
        "text,tags\nGo on,V P\n# 5,S N\n",
    ]:
        assert read(text, True) == expected


def test_every_split_of_parallel_text_is_read_by_the_same_names(write):
    data, names = schema.Data(), []
    for text in (
        "id,de,en\n1,ja,yes\n",
        "EN,DE\nyes,ja\n",
        '{"translation": {"en": "yes", "de": "ja"}}',
    ):
        assert read_pairs(write(text), None, data, names) == [("ja", "yes")]
    with pytest.raises(InputError, match="starts with a column of numbers"):
        read_pairs(write("1\tja\t2\tyes\n"), None, data)


def test_conllu_and_conll_as_people_save_them(read):
    rows = [[str(n), f"w{n}", "_", f"T{n % 3}", *"_____", "Misc"] for n in range(1, 31)]
    clean = ("".join("\t".join(row) + "\n" for row in rows) + "\n") * 3
    header = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC\n".replace(" ", "\t")
    for text in clean.replace("\n", "\t\n"), clean.replace("\t", " "), header + clean:
        assert read(text) == read(clean)
    assert read(clean)[0][-1] == "T0"
    clean = ("".join(f"{row[1]} x {row[3]}\n" for row in rows) + "\n") * 3
    for text in (
        clean.replace("\n", "\r\r\n"),
        "My tagged corpus\n\n" + clean,
        "# doc one\n" + clean,
    ):
        assert read(text, True) == read(clean, True)


@pytest.mark.parametrize("form", ["202007{:02}", "2021-W{:02}-3", "2021-03-{:02}T10:00Z"])
def test_other_ways_to_write_a_date_order_a_series(write, form):
    text = "date,units\n" + "".join(f"{form.format(n)},{n}.5\n" for n in (3, 1, 12, 2))
    assert read_numbers(write(text), schema.Data(), 1)[:, 0].tolist() == [1.5, 2.5, 3.5, 12.5]


def test_python_takes_columns_as_the_command_line_does():
    for given in "text,2", ("text", 2):
        assert schema.Data(columns=given).columns == ("text", "2")


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_joined_files_give_the_rows_of_both(read, write, mark, quoting, caplog):
    text = mark + table([("Text", "label"), *ROWS], quoting=quoting)
    assert read(text * 2) == ROWS * 2
    assert "repeats of the header (1, from line 6)" in caplog.text
    pairs = write(f"{mark}en\tfr\nyes\toui\n" * 2)
    assert read_pairs(pairs, None, schema.Data()) == [("yes", "oui")] * 2


def test_a_repeated_first_row_of_data_is_kept(read):
    assert read(table(ROWS * 2)) == ROWS * 2
    rows = [("a fine film", "1"), ("review", "0"), *ROWS]
    assert read(table(rows)) == rows


def test_a_label_that_occurs_once_is_named(write, caplog):
    rows = [(f"text number {n}", "yes." if n == 7 else ("yes", "no")[n % 2]) for n in range(60)]
    data = schema.Data(write(table([("text", "label"), *rows])), holdout=0.1, tokenizer="word")
    load_labelled(False, data)
    assert "occur once: 'yes.'" in caplog.text
