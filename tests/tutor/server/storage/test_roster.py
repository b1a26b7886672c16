"""Reading roster files, and matching their rows to a school's learners."""

import csv
import io
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from affectd.common.errors import InputError
from affectd.tutor.server.storage.export import lines
from affectd.tutor.server.storage.roster import Consent, Learner, roster_rows
from affectd.tutor.server.storage.roster_file import RosterFile
from affectd.tutor.server.storage.roster_plan import NEW, SAME, SKIP, Planner
from affectd.tutor.server.storage.school import School
from support.workbooks import workbook

TABLE = "name,class,desk,camera,microphone,store\nZoë Ash,7B,desk-1,yes,no,yes\nBo Elm,7B,,,,\n"
NONE, CAMERA, KEPT = Consent(), Consent(camera=True), Consent(camera=True, store=True)


def opened(content, *options):
    data = content if isinstance(content, bytes) else content.encode()
    return RosterFile(io.BytesIO(data), *options)


def plan(school, content, answers=None, rest="", mine=lambda _: True, group=""):
    planner = Planner(school.learners, school.hashes, mine, school.has_forgotten)
    return planner.plan(opened(content).entries(group), answers or {}, rest)


def save(school, *learners):
    for each in learners:
        school.withdraw(each)
    school.save_learners(list(learners))


def load(school, *arguments, **options):
    steps = plan(school, *arguments, **options)
    save(school, *(step.after for step in steps if step.after))
    return steps


def listed(school):
    return [(e.name, e.group, e.desk, e.consent) for e in school.learners.values()]


@pytest.fixture
def school(tmp_path):
    with closing(School(tmp_path)) as school:
        yield school


def in_two(text, headings):
    return text.replace("name,", headings).replace(" Ash", ",Ash").replace(" Elm", ",Elm")


@pytest.mark.parametrize(
    "saved",
    [
        TABLE,
        "\ufeff" + TABLE.replace(",", ";").replace("\n", "\r\n"),
        TABLE.replace(",", ";").encode("cp1252"),
        TABLE.replace(",", "\t").encode("utf-16"),
        workbook(Read_me="Ask Kim", Year_7=f"Class list\n\n{TABLE}Total,2"),
        "Class list\n\n" + TABLE.replace(",", "\t").replace("\n", "\n\t\t\n"),
        "Name:,Lab 2,Class:,7B\n\n" + TABLE.replace("desk,", "Usual desk,") + "Total: 2,,,,,",
        TABLE.replace("\nBo", f"\n{TABLE.split()[0]}\nBo"),
        in_two(TABLE, "name,Surname,").replace("Zoë", "Zoë Ash").replace("name,S", "Full name,S"),
        TABLE.replace("camera", '"Camera\nconsent"').replace("store", "Keep history?"),
        in_two(TABLE, "Pupil,Forename,Surname,").replace("Zoë", "1,Zoë").replace("Bo", "2,Bo"),
        in_two(TABLE, '"First\nname","Last\nname",'),
        TABLE.replace("yes", "TRUE").replace(",no", ", False"),
        TABLE.replace("Elm,7B", "Elm,7b") + "-----\n",
        TABLE.replace("class", "Section").replace("\nZoë", "\n   Points Possible,,,,,9\nZoë"),
        TABLE.replace("store", "store,role") + "Kim Oak,7B,,yes,,,Teacher",
    ],
    ids=range(16),
)
def test_a_roster_reads_the_same_however_it_was_saved(school, saved):
    load(school, saved)
    assert listed(school) == [("Zoë Ash", "7B", "desk-1", KEPT), ("Bo Elm", "7B", "", NONE)]


def test_a_school_subject_is_neither_a_consent_nor_a_pseudonym(school):
    text = "Name,Subject,History,Headset,No camera\nAsh,Art,Y,Y,Y\nElm,Art,Y,Y,Y\n"
    load(school, text)
    assert listed(school) == [("Ash", "", "", NONE), ("Elm", "", "", NONE)]
    assert [column.use for column in opened(text).columns] == ["name", "", "", "", ""]


def test_the_teacher_can_say_what_each_column_and_which_sheet_is():
    (entry,) = opened(
        "Lista\nNombre;Curso;Vídeo\nAna;7B;yes", ["name", "group", "camera"]
    ).entries()
    assert (entry.name, entry.group, entry.consent) == ("Ana", "7B", {"camera": True})
    assert [e.name for e in opened("Ana\nBo", ["name"], "", 0).entries()] == ["Ana", "Bo"]
    file = opened(workbook(A="name\nAna", B="name,id\nBo,1041"), None, "B")
    assert (file.table.sheets, file.entries()[0].school_id) == (["A", "B"], "1041")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace(",no", ",maybe"), "line 2: “maybe” under “microphone” is unclear"),
        (TABLE.replace(",no", ",x"), "“x” .* is unclear"),  # a tick to some, a refusal to others
        (TABLE + "bo elm,7b,,,,\n", "line 4: bo elm is there twice, also on line 3"),
        (TABLE.replace("Bo Elm", ""), "line 3: the name is empty"),
        (TABLE.replace("desk-1", "a/#"), "line 2: “a/#” under “desk” is not the name of a unit"),
        (TABLE.replace("Bo Elm", '"Bo Elm') + "Cy,7B,,no,,\n", "line 3: a quotation mark"),
        ("name,notes,camera\nBo,glasses,y,no\n", "line 2: it has more cells"),
        ("name,Camera 2026,Camera 2027\nBo,yes,no\n", "could be the same consent"),
        ("name,pseudonym\nBo,b o\n", "1 to 64 letters"),
        (f"name\n{'Bo' * 41}\n", "not up to 80 plain letters"),
        ("", "lists no learner"),
        ("Nombre,Curso\nAna,7B\n", "no column is known to hold the names"),
        ("name\n" + "Bo\n" * 20_001, "over 20,000 rows"),
    ],
    ids=range(13),
)
def test_a_doubtful_roster_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        opened(text).entries()


def test_a_withdrawal_reaches_a_respelt_name_and_the_rest_stays(school):
    known = Learner("p-1", "Zoë O'Neil-Ash", "7B", "desk-2", Consent(camera=True, eeg=True))
    save(school, known)
    (step,) = plan(school, 'name,class,camera\n"O\u2019NEIL\u2013Ash,  Zoe\u0308",7B,no\n')
    assert replace(step.after, name=known.name) == replace(known, consent=Consent(eeg=True))


@pytest.mark.parametrize("text", ["name,store\nAsh,no", "name,class,store\nAsh,8A,no"])
def test_a_namesake_in_another_class_is_untouched_until_the_teacher_says(school, text):
    save(school, ash := Learner("p-1", "Ash", "7B", consent=KEPT))
    for answer in ("", SKIP, "p-2"):
        (step,) = plan(school, text, {2: answer})
        assert (step.maybe, step.after) == ([ash], None)
    assert plan(school, text, {2: NEW})[0].after.subject != "p-1"
    for settled in (plan(school, text, {2: "p-1"}), plan(school, text, rest=SAME)):
        assert (settled[0].after.subject, settled[0].after.consent) == ("p-1", CAMERA)


@pytest.mark.parametrize("row", ["Ash Oak,8B", "Ash M. Oak,7B", "Oak,7B", "Oak Ásh,7B"])
def test_a_like_name_is_asked_about_and_gains_no_withdrawn_consent(school, row):
    for consent in (KEPT, CAMERA):
        save(school, Learner("p-1", "Ash Oak", "7B", consent=consent))
    text = f"name,class,camera,store\n{row},yes,yes\nAsh Fir,7B,yes,yes"
    assert [len(step.maybe) for step in plan(school, text)] == [1, 0]
    for rest in (SAME, NEW):
        assert [step.after.consent for step in plan(school, text, rest=rest)] == [CAMERA, KEPT]


def test_a_forgotten_learners_row_is_not_given_to_a_classmate_of_the_same_name(school):
    save(school, Learner("p-1", "Ash", "7B", school_id="11"), Learner("p-2", "Ash", "7B"))
    school.forget("p-1", 0)
    steps = plan(school, "id,name,class,camera\n11,Ash,7B,yes\n12,Ash,7B,no")
    assert [step.after and step.after.subject for step in steps] == [None, "p-2"]


def test_a_class_can_be_given_for_a_file_that_names_none(school):
    save(school, Learner("p-1", "Ash", "7B"), Learner("p-2", "Ash", "8A"))
    assert plan(school, "name\nAsh", group="8a")[0].after.subject == "p-2"
    assert plan(school, "name\nAsh", rest=SAME)[0].after is None


def test_the_schools_id_follows_a_learner_and_tells_namesakes_apart(school):
    load(school, "Student ID,Name,Class\n11,Ash Oak,7B\n12,Ash Oak,7B\n12,Ash Oak,7B\n")
    first, second = school.learners
    steps = load(school, "Student ID,Name,Class\n012,Ash Oak,8B\n11.0,Ash Fir,7B\n13,Ash Oak,9C\n")
    assert [step.before and step.before.subject for step in steps] == [second, first, None]
    assert [e[:2] for e in listed(school)] == [
        ("Ash Fir", "7B"),
        ("Ash Oak", "8B"),
        ("Ash Oak", "9C"),
    ]


def test_row_numbers_do_not_take_over_another_class(school):
    load(school, "ID,Name,Class,Camera\n1,Ash Oak,7B,yes")
    (step,) = load(school, text := "ID,Name,Class,Camera\n1,Ash Fir,8A,no")
    assert (len(step.maybe), step.after) == (1, None)
    load(school, text, rest=NEW)
    assert [each.school_id for each in school.learners.values()] == ["1", ""]
    assert load(school, text)[0].before.name == "Ash Fir"
    assert listed(school) == [("Ash Oak", "7B", "", CAMERA), ("Ash Fir", "8A", "", NONE)]


FILES = pytest.mark.parametrize(
    "text",
    [
        "name,class,camera\nZoë Ash,7B,yes",
        "name,class,camera,UPN\nZoë Ash,7B,yes,K8012",
        "name,class,camera,pseudonym\nZoë Ash,7B,yes,first-row",
    ],
    ids=["name", "id", "pseudonym"],
)


@FILES
def test_loading_again_undoes_neither_a_withdrawal_nor_a_new_name(tmp_path, text):
    with closing(School(tmp_path)) as school:
        load(school, text)
        (zoe,) = school.learners.values()
        save(school, replace(zoe, name="Sam Birch", consent=NONE))
        school.tidy(0)
    assert b"Ash" not in (tmp_path / "school.sqlite").read_bytes()
    with closing(School(tmp_path)) as school:
        assert load(school, text)[0].withheld == ["camera"]
        assert listed(school) == [("Sam Birch", "7B", "", NONE)]
        save(school, replace(school.learners[zoe.subject], consent=CAMERA))
        assert load(school, text)[0].after.consent == CAMERA


@FILES
def test_no_file_brings_back_a_forgotten_learner_of_whom_no_name_is_kept(tmp_path, text):
    with closing(School(tmp_path)) as school:
        load(school, text)
        (zoe,) = school.learners.values()
        save(school, replace(zoe, name="Sam Birch"))
        school.forget(zoe.subject, 0)
        school.erasures.wiped(list(school.erasures.unwiped))
        school.finish_erasures(0)
        school.tidy(10 * 365 * 86400)
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir()).lower()
    assert not [w for w in (b"zo\xc3", b"zoe", b"birch", b"k8012", b"first-row") if w in stored]
    with closing(School(tmp_path)) as school:
        for again in (text, text.replace("7B", "8B"), 'name\n"ASH, Zoe"', "name\nSam Birch"):
            assert "was forgotten" in load(school, again, rest=NEW)[0].skip
        assert not school.learners
        save(school, replace(zoe, consent=NONE))
        assert load(school, text)[0].withheld == ["camera"]


def test_each_school_hashes_a_name_in_its_own_way(school, tmp_path):
    with closing(School(tmp_path / "other")) as other:
        assert other.hashes.of_name("Ash") != school.hashes.of_name("Ash")


def test_a_forgetting_that_the_disk_refused_still_bars_after_a_restart(tmp_path):
    with closing(School(tmp_path)) as school:
        save(school, Learner("p-1", "Ash"))
        school._db.execute("PRAGMA query_only = ON")
        school.forget("p-1", 0)
        with pytest.raises(sqlite3.Error):
            school.flush()
    with closing(School(tmp_path)) as school:
        school.repeat_unsaved_stops(0)
        assert "was forgotten" in plan(school, "name\nAsh")[0].skip


def test_another_teachers_learner_is_not_shown_or_changed_and_their_withdrawal_holds(school):
    save(school, ash := Learner("p-1", "Ash", "7B", consent=KEPT, school_id="11"))
    save(school, replace(ash, consent=CAMERA))
    mine = "8A".__eq__
    for text in ("name,class\nAsh,7B", "name,class,id\nAsh,8A,11", "name,class\nBo,7B"):
        (step,) = plan(school, text, mine=mine, rest=SAME)
        assert (step.before, step.after, step.maybe) == (None, None, [])
    (step,) = plan(school, "name,class,store\nAsh,8A,yes", mine=mine)
    assert (step.before, step.maybe, step.after.consent) == (None, [], NONE)


NAMES = st.text("=+-@'\",;aé1:#", min_size=1, max_size=8)


@pytest.fixture(scope="module")
def empty_school(tmp_path_factory):
    with closing(School(tmp_path_factory.mktemp("school"))) as school:
        yield school


@settings(max_examples=60, deadline=None)
@given(name=NAMES, group=NAMES, school_id=NAMES, consent=st.builds(Consent, *[st.booleans()] * 4))
def test_a_saved_roster_holds_no_formula_and_loads_back(
    empty_school, name, group, school_id, consent
):
    learner = Learner("p-1", name, group, "-desk", consent, school_id=school_id)
    text = lines(roster_rows([learner]))
    cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert [step.after for step in plan(empty_school, text)] == [learner]


def test_withdrawals_that_the_first_release_recorded_hold_against_a_file(tmp_path):
    """That release wrote the folder. Zoë withdrew two consents, and Cy (p-3) was forgotten."""
    folder = shutil.copytree(Path(__file__).with_name("format_1_roster"), tmp_path / "data")
    rows = "Zoë Ash,9D,,yes,yes,yes\nBo Elm,9D,,yes,no,no\nCy Fir,9D,p-3,yes,no,no"
    with closing(School(folder)) as school:
        zoe, _, cy = load(school, f"name,class,pseudonym,camera,microphone,store\n{rows}")
        assert (sorted(zoe.withheld), "was forgotten" in cy.skip) == (["camera", "store"], True)
        assert sorted(listed(school)) == [
            ("Bo Elm", "9D", "", CAMERA),
            ("Zoë Ash", "9D", "desk-1", Consent(microphone=True)),
        ]


@pytest.mark.parametrize(
    "heading", ["Pilot", "Pilot study", "Research consent", "Consent", "Store"]
)
def test_only_its_own_column_gives_consent_to_a_pilot(school, heading):
    steps = plan(school, f"name,{heading}\nAda,yes\n")
    assert not steps[0].after.consent.pilot
    load(school, f"name,{heading},AffectD Pilot\nAda,no,yes\n")
    saved = lines(roster_rows(school.learners.values()))
    assert [each.consent for each in opened(saved).entries()] == [
        {"camera": False, "microphone": False, "eeg": False, "store": False, "pilot": True}
    ]
    load(school, "name,affectd pilot\nAda,no\n")
    assert plan(school, saved)[0].withheld == ["pilot"]
