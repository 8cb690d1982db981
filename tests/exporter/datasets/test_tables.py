"""A table gives one result however it was saved, or says what is in doubt."""

import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limner.errors import LimnerError
from limner.spreadsheets import to_cell
from limner_exporter.datasets import read_dataset
from limner_exporter.errors import DataError
from tests.support.layouts import contents, lay_out

FILES = ["p/a.png", "p/b b.png", "p/c.png"]
EXPECTED = dict(zip(FILES, ["café", "x, y", "café"], strict=True))


def studio_task(image, label):
    result = {"from_name": "choice", "type": "choices", "value": {"choices": [label]}}
    guess = {"result": [{"value": {"choices": ["wrong"]}}]}
    return {"data": {"image": image}, "annotations": [{"result": [result]}], "predictions": [guess]}


TABLES = {
    "bare.csv": 'p/a.png,café\np/b b.png,"x, y"\np/c.png,café',
    "excel.csv": "\ufeffpath,label\r\n"
    'p/a.png,café\r\np/b b.png,"x,\xa0 y"\r\np/c.png,café\r\n,\r\n',
    "european.csv": "sep=;\nLabel;File\ncafé;p\\a.png\nx, y;p\\b b.png\ncafé;p\\C.PNG\n",
    "titled.csv": "My pictures,,\n\n,file,kind\n"
    ', p/a.png , café \n\n,p/b b.png, "x, y"\n,p/c.png,café\n,Total,3',
    "tabs.tsv": "id\timage\tnote\tClass\n1\ta.png\tdim\tcafé\n2\tb b.png\t\tx, y\n3\tc.png\t\tcafé",
    "ids.csv": ',image_id,breed\n0,a,café\n1,b b,"x, y"\n2,c,café\n3,lost,café',
    "urls.csv": 'id,url,y\na,http://h/1.jpg,café\nb b,http://h/2.jpg,"x, y"\nc,,café',
    "r.csv": '"file","kind"\n"1","a.png","café"\n"2","b b.png","x, y"\n"3","c.png","café"',
    "elsewhere.csv": 'C:\\me\\p\\a.png,café\nC:\\me\\p\\b b.png,"x, y"\nC:\\me\\p\\c.png,café',
    "twice.csv": 'file,code,name,size\na.png,4,café,0.5\nb b.png,7,"x, y",0.7\nc.png,4,café,0.7',
    "masks.csv": "mask,image,kind\n"
    'm/a.png,p/a.png,café\nm/b.png,p/b b.png,"x, y"\nm/c.png,p/c.png,café',
    "one-hot.csv": 'file,café,"x, y",Unlabeled\n'
    "a.png,1,0,0\nb b.png,0.0,1.0,0\nc.png,TRUE,,\nd.png,0,0,1",
    "caffe.txt": "p/a.png café\np/b b.png  x, y\np/c.png café\n",
    "studio.csv": "annotation_id,annotator,choice,id,image,lead_time\n"
    "1,1,café,1,/data/upload/1/0a1b2c3d-a.png,2.5\n"
    '2,1,"x, y",2,/data/upload/1/ffffffff-b%20b.png,1\n'
    '3,2,"{""choices"": [""café""]}",3,/data/local-files/?d=p/c.png,1',
    "studio.json": json.dumps([studio_task(*pair) for pair in EXPECTED.items()], indent=1),
    "hub.jsonl": "\n".join(json.dumps({"file_name": f, "label": c}) for f, c in EXPECTED.items()),
    "mapping.json": json.dumps(EXPECTED),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_as_each_tool_saves_it(tmp_path, name):
    (lay_out(tmp_path, FILES) / name).write_bytes(TABLES[name].encode())
    assert contents(tmp_path / name) == EXPECTED


@pytest.mark.parametrize(
    ("title", "train", "test"),
    [
        ("split", "Train", "TEST"),
        ("Usage", "Training", "PublicTest"),
        ("data set", "train", "valid"),
        ("whatever", "train", "dev"),
        ("is_valid", "False", "True"),
        ("is_training_image", "1", "0"),
        ("test", "no", "yes"),
    ],
)
def test_a_column_of_parts_is_honoured(tmp_path, title, train, test):
    text = f"file,label,{title}\na.png,bus,{train}\nb.png,train,{train}\nc.png,bus,{test}"
    table = lay_out(tmp_path, "a.png b.png c.png", set_csv=text) / "set.csv"
    assert contents(table) == {"a.png": "bus", "b.png": "train"}
    assert contents(table, "test") == {"c.png": "bus"}


def test_a_split_in_numbers_is_not_passed_over_in_silence(tmp_path, caplog):
    lay_out(tmp_path, "a.png b.png", set_csv="file,label,split\na.png,x,0\nb.png,y,1")
    assert len(contents(tmp_path / "set.csv")) == 2
    assert "Ignored the column split" in caplog.text


@pytest.mark.parametrize("missing", ["", "NA", "n/a", "#REF!", "#N/A", "NaN", "NULL"])
def test_a_row_with_no_label_is_named_and_numbers_are_whole(tmp_path, caplog, missing):
    text = f"file,label\na.png,{missing}\nb.png,1.0\nc.png,1.000e+00\nd.png,None\ne.png,1.5"
    table = lay_out(tmp_path, "a.png b.png c.png d.png e.png", set_csv=text) / "set.csv"
    assert contents(table) == {"b.png": "1", "c.png": "1", "d.png": "None", "e.png": "1.5"}
    assert "line 2 (a.png): it has no label" in caplog.text


def test_doubtful_rows_and_classes_are_named(tmp_path, caplog):
    text = "file,label\na.png,Coat, long\nb.png,coat\nb.png,hat"
    contents(lay_out(tmp_path, "a.png b.png", set_csv=text) / "set.csv")
    assert "line 2 (a.png): it has more cells than the header" in caplog.text
    assert "line 4 (b.png): an earlier row gives another label" in caplog.text
    assert "both Coat and coat" in caplog.text


def test_one_hot_classes_may_have_any_names(tmp_path):
    text = "file,date,target,train\na.png,1,0,0\nb.png,0,1,0\nc.png,0,0,1"
    table = lay_out(tmp_path, "a.png b.png c.png", set_csv=text) / "set.csv"
    assert contents(table) == {"a.png": "date", "b.png": "target", "c.png": "train"}


def test_groups_follow_their_rows(tmp_path):
    text = "file,label,group\na.png,x,p\nb.png,,p\nc.png,y,p\nd.png,x,\ne.png,y,NA"
    lay_out(tmp_path, "a.png b.png c.png d.png e.png", set_csv=text)
    dataset = read_dataset(tmp_path / "set.csv", "train")
    assert dataset.groups.tolist() == [0, 0, 1, 2]
    assert dataset.take(np.array([3, 1])).groups.tolist() == [2, 0]


def test_two_readings_name_the_flag_that_settles_them(tmp_path):
    text = "id,colour,shape\n1,red,box\n2,red,ring\n3,blue,ring"
    files = [f"{folder}/00{n}.jpg" for folder in ("large", "small") for n in (1, 2, 3)]
    table = lay_out(tmp_path, files, set_csv=text) / "set.csv"
    with pytest.raises(DataError, match=r"colour, shape.*--label-column"):
        contents(table)
    with pytest.raises(DataError, match=r"large.*small.*--image-folder"):
        contents(table, label_column="Shape")
    for column in ("shape", "3"):
        found = contents(table, label_column=column, image_folder=tmp_path / "small")
        assert found == dict(zip(files[3:], ["box", "ring", "ring"], strict=True))


def test_a_namesake_never_stands_in_for_a_missing_picture(tmp_path):
    files = "x/cat/1.png x/cat/2.png x/dog/1.png x/dog/2.png x/dog/3.png"
    text = "\n".join(f"{c}/{n}.png,{c}" for c in ("cat", "dog") for n in (1, 2, 3))
    found = contents(lay_out(tmp_path, files, set_csv=text) / "set.csv")
    assert found == {file: file[2:5] for file in files.split()} | {"cat/3.png": "cat"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("set.csv", b"a.png,1,2\nb.png,1,4\nc.png,3,4", "column 2, column 3"),
        ("set.csv", b"file,x1,x2\na.png,1,0\nb.png,1,1\nc.png,0,1", r"line 3 \(b.png\).*x1 and x2"),
        ("set.jsonl", b'{"file": "a.png", "labels": ["x", "y"]}', r"a.png.*x and y"),
        ("set.jsonl", b'{"file": "a.png", "label": 1}\n{"file', "line 2 is not JSON"),
        ("set.csv", "a.png,café".encode("cp1252"), "CSV UTF-8"),
        ("set.csv", b"file,label\nlost.png,x", "--image-folder"),
        ("set.csv", b"file,label\na.png,-1\nb.png,-1", "no row"),
        ("set.csv", b"", "no rows"),
        ("set.csv", b"1," * 70 + b"1\n" + b"1," * 70 + b"1", "no square picture"),
        ("set.csv", b"1," * 64 + b"1\n" + b"1," * 64 + b"1\n1,1", "line 3: a pixel is missing"),
    ],
    ids=range(10),
)
def test_an_unclear_table_is_refused(tmp_path, name, text, message):
    (lay_out(tmp_path, "a.png b.png c.png") / name).write_bytes(text)
    with pytest.raises(DataError, match=message):
        read_dataset(tmp_path / name, "train")


def saved(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue()


PIXEL_FORMS = {
    "Kaggle": (lambda n: ["label", *(f"pixel{i}" for i in range(n))], lambda c, p: [c, *p]),
    "pandas": (lambda n: ["", *range(n), "target"], lambda c, p: [c, *p, c]),
    "R": (lambda n: [f"V{i}" for i in range(n + 1)], lambda c, p: [*p, c]),
    "reversed": (lambda n: [*(f"p{n - i}" for i in range(n)), "y"], lambda c, p: [*p[::-1], c]),
    "bare": (lambda n: [], lambda c, p: [c, *p]),
    "fractions": (lambda n: [], lambda c, p: [c, *p / 255]),
    "FER2013": (
        lambda n: ["emotion", "pixels", "Usage"],
        lambda c, p: [c, " ".join(map(str, p)), "Training"],
    ),
}


@pytest.mark.parametrize("form", PIXEL_FORMS)
def test_pixels_in_a_table(tmp_path, images, form):
    (header, row), labels = PIXEL_FORMS[form], [3, 9, 3, 5]
    rows = [header(784), *map(row, labels, images[:4].reshape(4, -1))]
    dataset = read_dataset(lay_out(tmp_path, set_csv=saved(rows)) / "set.csv", "train")
    assert np.array_equal(dataset.images, images[:4])
    assert [int(dataset.labels[place]) for place in dataset.classes] == labels


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_colour_pixels_in_either_order(tmp_path, images, axes):
    tinted = (images[:4, ..., None] * [1, 0.7, 0.3]).astype(np.uint8)
    rows = [[f"class {n}", *row] for n, row in enumerate(tinted.transpose(axes).reshape(4, -1))]
    dataset = read_dataset(lay_out(tmp_path, set_csv=saved(rows)) / "set.csv", "train")
    assert np.array_equal(dataset.images, tinted)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return lay_out(tmp_path_factory.mktemp("tables"), [f"deep/er/{n}.png" for n in range(8)])


LABEL = st.sampled_from(["NA", "1.0", "=1+1", "'=x", "-1", "['a']", "train"]) | st.text(
    "aB7é猫,;|\"'=-.", min_size=1, max_size=6
)


@given(
    labels=st.lists(LABEL, min_size=2, max_size=8),
    order=st.permutations(range(3)),
    path=st.sampled_from(["deep/er/{}.png", "{}.png", "{}", "/old/er/{}.png", "er\\{}.PNG"]),
    dialect=st.fixed_dictionaries(
        {
            "delimiter": st.sampled_from(",;\t|"),
            "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        }
    ),
)
def test_any_labels_come_back_from_any_dialect(folder, labels, order, path, dialect):
    rows = [
        ("image", "label", "seen"),
        *((path.format(n), to_cell(c), "x") for n, c in enumerate(labels)),
    ]
    lay_out(folder, set_csv=saved([[row[i] for i in order] for row in rows], **dialect))
    assert contents(folder / "set.csv") == {f"deep/er/{n}.png": c for n, c in enumerate(labels)}


@given(
    suffix=st.sampled_from(["csv", "txt", "jsonl", "json"]),
    pieces=st.lists(
        st.sampled_from(
            [
                *',;\t \n\n"{}[]:\0/',
                "1.png",
                "2",
                "label",
                "split",
                "train",
                "0",
                "1",
                "NA",
                "1," * 64,
            ]
        ),
        max_size=25,
    ),
)
def test_any_text_is_read_or_refused(folder, suffix, pieces):
    lay_out(folder, **{f"any_{suffix}": "".join(pieces)})
    try:
        dataset = read_dataset(folder / f"any.{suffix}", "train")
    except LimnerError:
        return
    assert len(dataset.images) == len(dataset.classes) > 0
