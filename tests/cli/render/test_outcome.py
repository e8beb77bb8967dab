"""The summary of an edit."""

import json
import pickle

from offbin.bundler.editing.outcome import EditedFile, Outcome
from offbin.bundler.model.image import Origin
from offbin.bundler.model.notes import Note
from offbin.cli.render.outcome import print_outcome, print_outcomes

MB = 10**6
FILES = tuple(EditedFile(f"env/lib/{n}.so", 20 * MB, n * MB, 1, 2, True) for n in range(1, 11))
GONE = EditedFile("env/gfx900.co", 50 * MB, 0, 0, 1, True, 1)
NOTES = (
    *(Note.left(f"{n} odd", n * MB, "odd code").at(Origin(f"env/{n}.so")) for n in (1, 3, 2)),
    Note.left("held", 9 * MB).at(Origin("env/a.whl", ("p/b.so",))),
    "plain text",
)
OUTCOME = Outcome("env", "out", (*FILES, GONE), NOTES)


def test_a_folder_is_summed_up(capsys):
    assert print_outcome(OUTCOME, json=False) == 0
    assert capsys.readouterr().out.splitlines() == [
        "total: 250.0 MB -> 55.0 MB (-78%), kept 10 of 31 images, deleted 1 file, "
        "changed 10 of 11 files",
        "largest savings:",
        "   50.0 MB  gfx900.co: deleted",
        "   19.0 MB  lib/1.so: 20.0 MB -> 1.0 MB (-95%)",
        "   18.0 MB  lib/2.so: 20.0 MB -> 2.0 MB (-90%)",
        "   17.0 MB  lib/3.so: 20.0 MB -> 3.0 MB (-85%)",
        "   16.0 MB  lib/4.so: 20.0 MB -> 4.0 MB (-80%)",
        "left as it is:",
        "    9.0 MB  held (b.so)",
        "    6.0 MB  odd code (3.so and 2 more)",
        "note: plain text",
        "--verbose lists every file and all 5 notes",
    ]


def test_verbose_has_every_file_and_note(capsys):
    print_outcome(OUTCOME, json=False, verbose=True)
    out = capsys.readouterr().out
    assert all(text in out for text in (*NOTES, *(file.path for file in OUTCOME.files)))


def test_json_has_the_causes_beside_the_notes(capsys):
    print_outcome(OUTCOME, json=True)
    document = json.loads(capsys.readouterr().out)
    assert document["notes"] == list(NOTES)
    assert [(one["cause"], one["size"], len(one["notes"])) for one in document["causes"]] == [
        ("held", 9 * MB, 1),
        ("odd code", 6 * MB, 3),
        ("plain text", 0, 1),
    ]


def test_several_results_of_one_input_share_their_notes(capsys):
    print_outcomes([OUTCOME, OUTCOME], json=False, labels=["sm_80", "sm_90"])
    lines = capsys.readouterr().out.splitlines()
    assert [line.partition(":")[0] for line in lines[:3]] == ["sm_80", "sm_90", "left as it is"]
    assert "    6.0 MB  odd code (3.so and 2 more)" in lines


def test_a_note_keeps_its_facts_between_processes():
    note = pickle.loads(pickle.dumps(NOTES[1]))
    assert (note, note.cause, note.size) == ("env/3.so: left as it is: 3 odd", "odd code", 3 * MB)


def test_note_of_one_result_stands_with_it(capsys):
    plain = OUTCOME._replace(notes=())
    print_outcomes([plain._replace(notes=("PTX went",)), plain], json=False, labels=["a", "b"])
    lines = capsys.readouterr().out.splitlines()
    assert [lines[0][:2], lines[1], lines[2][:2], len(lines)] == ["a:", "  note: PTX went", "b:", 3]
