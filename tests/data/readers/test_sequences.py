import bz2
import gzip
import lzma

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.config.errors import InputError
from trainer.data.labels import spell_rows
from trainer.data.readers import read
from trainer.data.spec import ColumnSpec, FileFormat, TableSpec
from trainer.data.table import ReadOptions

REST = "\t_" * 6
CONLLU = f"""# text = I'm in New York
1-2\tI'm\t_\t_{REST}
1\tI\tI\tPRON{REST}
2\t'm\tbe\tAUX{REST}
2.1\tgone\tgo\tVERB{REST}
3\tNew York\t_\tPROPN{REST}

1\t#\t#\tSYM{REST}
"""


@pytest.fixture
def columns(tmp_path):
    def of(name, text, encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        table = read(str(tmp_path / name), ReadOptions(**options)).train
        return {name: spell_rows(column) for name, column in table.columns.items()} | {"task": table.file.task}

    return of


@pytest.mark.parametrize(("name", "end", "encoding"), [("a.conllu", "\n", "utf-8"), ("a.txt", "\r\n", "utf-16")])
def test_conllu(columns, name, end, encoding):
    found = columns(name, CONLLU.replace("\n", end), encoding)
    assert (found["text"], found["upos"]) == (["I 'm New\xa0York", "#"], ["PRON AUX PROPN", "SYM"])
    assert (list(found)[3], found["task"]) == ("upos", "tagging")


def test_conll_columns(columns):
    found = columns("a.txt", '-DOCSTART- -X- O\n\n#tag NN O\nOslo NNP B-LOC\n\t\n\n" . O')
    assert found == {"text": ["#tag Oslo", '"'], "2": ["NN NNP", "."], "3": ["O B-LOC", "O"], "task": "tagging"}
    assert columns("b.tsv", "a\tDET\ncat\tNOUN\n\nsat\tVERB\n", task="tagging")["2"] == ["DET NOUN", "VERB"]


def test_conll_with_numbers_comments_or_plain_tags(columns):
    found = columns("a.tsv", "# sent_id = 1\n1\tOslo\tB-LOC\n2\t#\tO\n\n# id 7\n1\tYes\tO\n")
    assert (found["text"], found["3"]) == (["Oslo #", "Yes"], ["B-LOC O", "O"])
    assert columns("b.txt", "the DET\ncat NOUN\nsat VERB\n\n" * 5, target="2")["2"] == ["DET NOUN VERB"] * 5


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.jsonl", '{"tokens": ["a", "dog"], "tags": ["O", "B-A"]}\n{"tokens": ["it", "ran"], "tags": ["O", "O"]}\n'),
        ("t.tsv", "tokens\ttags\na dog\tO B-A\n\nit ran\tO O\n"),
    ],
)
def test_tagging_from_a_table(columns, name, text):
    found = columns(name, text, task="tagging", header=True)
    assert (found["tokens"], found["tags"]) == (["a dog", "it ran"], ["O B-A", "O O"])


@pytest.mark.parametrize(
    ("name", "text", "task", "expected"),
    [
        ("p.txt", "the dog runs\n\na cat sleeps\n", "tagging", ["the dog runs", "", "a cat sleeps"]),
        ("p.txt", "the\ndog\n\ncats\n", "tagging", ["the dog", "cats"]),
        ("p.md", "text, call or write\nyes\nno\n", "language_model", ["text, call or write", "yes", "no"]),
        ("p.txt", "big dog;joy\nsmall cat;fear\n", "classification", ["big dog", "small cat"]),
        ("p.txt", "text\nbig dog\n", "classification", ["big dog"]),
    ],
)
def test_files_to_predict_from(columns, name, text, task, expected):
    specs = {"text": ColumnSpec("text", "input"), "y": ColumnSpec(None, "target")}
    spec = TableSpec(specs, FileFormat(header=False, names=("text", "y"), delimiter=";"), task, {"text": "text"})
    assert columns(name, text, spec=spec, keep_gaps=True)["text"] == expected


def test_other_spellings_of_trees(columns):
    found = columns("t.txt", "( (S (N a) (V b)) )\n( 1 ( 2 c ) ( 3 d ) )\n(0\n  (1 a)\n)\n")
    assert found["label"] == ["S", "1", "0"]
    assert found["tree"][1] == "(1 (2 c ) (3 d ) )"


def test_trees_on_one_line_or_several(columns):
    found = columns("t.txt", "(3 (2 a) (4 b))\n\n(1\n  (2 c)\n  (0 d))\n(_ (_ e) (_ f))\n")
    assert found["tree"] == ["(3 (2 a) (4 b))", "(1 (2 c) (0 d))", "(_ (_ e) (_ f))"]
    assert found["label"] == ["3", "1", ""]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.conll", "a O\nb O\n\nc\n", "line 4 has 1 columns, where each token needs 2"),
        ("a.conllu", CONLLU + "2\tx\tx\n", "line 9 has 3 columns"),
        ("a.txt", "(1 (2 a) (2 b))\n(1 (2 a) (2 b)\n(1 (2 a) (2 b))\n", "line 2: the tree has 1 more opening"),
        ("a.txt", "(1 (2 a) (2 b)))\n", "line 1: the tree has 1 more closing"),
        ("a.txt", "(1 (2 a)) (2 b)\n", "line 1: the tree goes on"),
        ("a.txt", "(1 (2 a) (2))\n", "no word or child"),
    ],
)
def test_faults_are_named_with_their_line(columns, name, text, message):
    with pytest.raises(InputError, match=message):
        columns(name, text)


@pytest.mark.parametrize(
    "text", ["1 2.5\n2 3.5\n\n3 4.5\n", "name\tcity\nAda\tRome\n\nBo\tOslo\n", 'text,b\n"so, so",y\nfine,w\n']
)
def test_tables_in_txt_files_stay_tables(columns, text):
    assert columns("t.txt", text)["task"] is None


def test_prose_is_a_running_text(columns):
    assert columns("t.txt", "First Citizen:\nBefore we proceed, hear me.\n\nAll:\nSpeak.\n")["task"] == "language_model"


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from(["word", " ", "\n", "\t", "好", '"', ",", "x" * 1500]), max_size=12))
def test_a_running_text_is_kept_to_the_letter(tmp_path_factory, parts):
    path, text = tmp_path_factory.getbasetemp() / "running.txt", "It " + "".join(parts) + "\n"
    path.write_text(text, encoding="utf-8")
    assert "".join(spell_rows(read(str(path), ReadOptions(task="language_model")).train.columns["text"])) == text


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.conll", "cafe\u0301 O\n\n", {"text": ["café"]}),
        ("a.txt", "(1 (0 cafe\u0301) (1 noir))\n", {"tree": ["(1 (0 café) (1 noir))"]}),
        ("a.txt", "Un cafe\u0301 noir\n", {"text": ["Un café noir\n"]}),
    ],
)
def test_accents_are_joined_as_in_a_table(columns, name, text, expected):
    assert expected.items() <= columns(name, text).items()


@pytest.mark.parametrize("mark", ['""', '\\"'])
def test_conll_with_every_field_quoted(columns, mark):
    found = columns("a.conll", f'"Oslo"\t"B-LOC"\n"{mark}"\t"O"\n""\t""\n"Yes"\t"O"\n')
    assert (found["text"], found["2"]) == (['Oslo "', "Yes"], ["B-LOC O", "O"])


def test_conll_blames_the_odd_line_even_if_it_is_the_first(columns):
    with pytest.raises(InputError, match="line 1 has 1 columns, where each token needs 2"):
        columns("a.conll", "Corpus\nOslo B-LOC\n. O\n")


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_trees_are_recognised_when_compressed(tmp_path, pack):
    (tmp_path / "trees").write_bytes(pack(b"(1 (0 a) (1 b))\n(0 (0 c) (0 d))\n"))
    assert spell_rows(read(str(tmp_path / "trees"), ReadOptions()).train.columns["label"]) == ["1", "0"]


@pytest.mark.parametrize(
    ("name", "text", "task"),
    [
        ("a.txt", "Мы вернулись домой утром.\nПотом долго пили чай и говорили.\n", "language_model"),
        ("a.conll", "Мы O\nМосква B-LOC\n", "tagging"),
        ("a.txt", "(1 (0 Мы) (1 дома))\n", "classification"),
    ],
)
def test_a_code_page_must_be_named_once(tmp_path, name, text, task):
    (path := tmp_path / name).write_bytes(text.encode("cp1251"))
    for options in (ReadOptions(), ReadOptions(task=task)):
        with pytest.raises(InputError, match=r"line 1: this is not utf-8.*--encoding"):
            read(str(path), options)
    table = read(str(path), ReadOptions(encoding="cp1251")).train
    for options in (ReadOptions(encoding="cp1251"), ReadOptions(spec=table.spec())):
        again = read(str(path), options).train
        assert (again.file.task, "Мы" in spell_rows(again.columns[again.file.input])[0]) == (task, True)


@pytest.mark.parametrize("name", ["a.txt", "cooking.train"])
def test_fasttext(columns, name):
    found = columns(name, "__label__neg awful, really\n\n__label__a __label__b it came\nfine __label__pos\n")
    assert (found["text"], found["label"]) == (["awful, really", "it came", "fine"], ["neg", "a|b", "pos"])
