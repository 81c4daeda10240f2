"""Rooms within schools, whose numbers start again in each."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SCHOOLS = {"east": -6.0, "north": 0.0, "west": 6.0}
FIT = "--label mark -o schools.tutelage"


@pytest.fixture
def rooms(run):
    rng, room = np.random.default_rng(0), np.arange(12).repeat(10)
    table = pd.DataFrame({"school": np.repeat(list(SCHOOLS), 40), "room": room % 4 + 1})
    table["x"] = rng.normal(size=120).round(2)
    table["mark"] = (table["x"] + table["school"].map(SCHOOLS) + rng.normal(size=120)).round(2)
    table.to_csv("rooms.csv", index=False)
    for school, own in table.groupby("school"):
        own.drop(columns="school").to_csv(f"{school}.csv", index=False)
    return table


def test_every_command_takes_the_whole_path(rooms, run, answer, read):
    fitted = answer(f"fit rooms.csv --task school --task room {FIT}")
    assert (fitted["tasks"][4], len(fitted["tasks"])) == ("north / 1", 12)
    assert fitted["parent_columns"] == ["school"]
    rooms[80:90].assign(school="WEST", room=9).to_csv("nine.csv", index=False)
    run("predict schools.tutelage nine.csv -o out.csv --explain")
    assert read("out.csv")["prediction"].mean() == pytest.approx(rooms["mark"][80:].mean(), abs=1)
    assert read("out.csv")["reason_1"][0] == "school = west"
    (adapted,) = answer("adapt schools.tutelage nine.csv --fixed -o nine.tutelage")["tasks"]
    assert (adapted["task"], adapted["labels"]) == ("west / 9", 10)
    rooms[["x"]].to_csv("bare.csv", index=False)
    assert (
        answer("predict nine.tutelage bare.csv -o bare-out.csv")["tasks"][0]["task"] == "west / 9"
    )
    rooms[80:85][["x", "mark"]].to_csv("marks.csv", index=False)
    told = answer("predict schools.tutelage nine.csv --labelled marks.csv -o told.csv")
    assert told["tasks"][0]["labels"] == 5
    assert "What each school adds" in run("inspect schools.tutelage --report a.html").stdout
    assert "What each room adds to its school" in Path("a.html").read_text("utf-8")
    run("suggest schools.tutelage east.csv --size 2 -o next.csv")
    assert read("next.csv")[["school", "room"]].value_counts().tolist() == [2] * 4
    assert answer("lesson schools.tutelage nine.csv --size 2")["tasks"][0]["task"] == "west / 9"


def test_files_can_be_the_parents(rooms, run, answer, refusal):
    files = "fit east.csv north.csv west.csv"
    assert "give --task file --task room" in run(f"{files} --task room {FIT}").stderr
    assert answer(f"{files} --task file --task room {FIT}")["tasks"][-1] == "west / 4"
    assert answer("predict schools.tutelage west.csv -o out.csv")["tasks"][0]["known"]
    rooms[:9].drop(columns="school").assign(file_size=1).to_csv("south.csv", index=False)
    for flags in ("", "--task file --task room"):
        noted = run(f"predict schools.tutelage south.csv -o out.csv {flags}").stderr
        assert "a file's name as the parent of its rows: here 'south'" in noted
        assert "no column" not in noted
    assert "give --task file in its place" in refusal(f"{files} --task school --task room {FIT}")


def test_bad_levels_are_refused(rooms, run, refusal):
    assert "two levels" in refusal(f"fit rooms.csv --task room --task ROOM {FIT}")
    assert "at most 3" in refusal(f"fit rooms.csv --task a --task b --task c --task d {FIT}")
    run(f"fit rooms.csv --task school --task room {FIT}")
    assert "once for each" in refusal("predict schools.tutelage rooms.csv --task room -o out.csv")
    rooms.assign(school=rooms["school"].mask(rooms.index == 3)).to_csv("gap.csv", index=False)
    assert "row 5" in refusal(f"fit gap.csv --task school --task room {FIT}")
    assert "whole path" in refusal("predict schools.tutelage gap.csv -o out.csv")
