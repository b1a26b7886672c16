"""Checks what an analysis is asked for, before any work is done."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from affectd.common.errors import InputError
from affectd.study.analysis.description import description_path
from affectd.study.analysis.film_mark import SUFFIXES, is_annotated
from affectd.study.analysis.folders import recordings_in
from affectd.study.analysis.recording import Recording, named
from affectd.study.analysis.study_list import read_study
from affectd.study.table_writer import is_parquet
from affectd.unit.config import Config, load_config


@dataclass(frozen=True)
class AnalysisOutputs:
    table: Path | None = None
    report: Path | None = None
    annotate: Path | None = None


@dataclass(frozen=True)
class AnalysisPlan:
    recordings: list[Recording]
    config: Config
    outputs: AnalysisOutputs


def plan_analysis(
    paths: Sequence[Path],
    study: Path | None,
    common: Recording,
    config_path: Path | None,
    outputs: AnalysisOutputs,
) -> AnalysisPlan:
    """Finds and names the recordings. `common` has the settings that go for each of them."""
    if not (paths or study or common.files):
        raise InputError("give a VIDEO, a folder, --study, --audio or --eeg")
    if study and (paths or common.files):
        raise InputError(f"{study}: a study list names all the files; give no others")
    config = load_config(config_path)
    found = read_study(study, common) if study else recordings_in(paths, common)
    if len(found) > 1:
        single = {"audio": common.audio, "eeg": common.eeg, "lesson": common.lesson}
        for option, given in (
            single | {"report": outputs.report, "annotate": outputs.annotate}
        ).items():
            if given:
                raise InputError(f"--{option} is for one recording, and here are {len(found)}")
    if common.eeg_stream and not any(each.eeg for each in found):
        raise InputError("--eeg-stream chooses a stream of an XDF file; give one with --eeg")
    inputs = [study, config_path, config.fusion.state_table]
    inputs += [path for each in found for path in (*each.files.values(), each.tasks)]
    _check_outputs(outputs, [path for path in inputs if path and os.path.exists(path)])
    return AnalysisPlan(named(found), config, outputs)


def _check_outputs(outputs: AnalysisOutputs, inputs: Sequence[Path]) -> None:
    written = []
    if table := outputs.table:
        if is_parquet(table):
            import_module("pyarrow")
        elif table.suffix.lower() != ".csv":  # or a slip could overwrite a recording
            raise InputError(f"{table}: a table's name must end in .csv or .parquet")
        written += [table, description_path(table)]
    if film := outputs.annotate:
        if film.suffix.lower() not in SUFFIXES:
            raise InputError(f"{film}: an annotated video's name must end in .mp4, .mkv or .mov")
        written.append(film)
    for path in written:
        if not path.absolute().parent.is_dir():
            raise InputError(f"{path}: its folder does not exist")
        if path.exists() and any(map(path.samefile, inputs)):
            raise InputError(f"{path}: this is one of the inputs; choose another name")
        usable = not path.exists() or (path.is_file() and os.access(path, os.W_OK))
        if not (usable and os.access(path.resolve().parent, os.W_OK)):
            raise InputError(f"{path}: cannot be written")
    if film and film.exists() and film.stat().st_size and not is_annotated(film):
        raise InputError(f"{film}: it exists and may be a recording; choose another name")
