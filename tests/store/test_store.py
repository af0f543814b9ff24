"""A store gives what its log gives, however it was filled."""

import errno
import os
import random
import tempfile
import time
from dataclasses import replace

import msgspec
import pytest

from streams.archive import importing
from streams.archive.verification import findings
from streams.errors import UserError
from streams.fold.snapshot import snapshot
from streams.fold.state import State
from streams.history.objects import GetQuestion, get
from streams.history.versions import HistoryQuestion, history
from streams.sequence.records import Malformed, Seen, Snapshot
from streams.store.compaction import FULL_TEXT_BYTES, first_to_merge
from streams.store.contents import opened
from streams.store.draft import Draft
from streams.store.expiry import expire
from streams.store.location import Folder
from streams.store.scratch import remove_abandoned, scratch_folder
from streams.store.store import GRACE_SECONDS, OPEN_GRACE_SECONDS, Overtaken, Store, StoreUnavailable
from streams.tables import temporary
from tests.support.stores import (
    RULES,
    all_rows,
    archive,
    assert_holds,
    by_partition,
    metrics,
    simulated_log,
    source,
    stored_metrics,
)

pytestmark = pytest.mark.usefixtures("frequent_snapshots")


def trimmed(log, count):
    """What Kafka would hold after `trim` had removed so many records."""
    state = State(RULES.systems, keep_objects=True)
    state.fold(log[:count])
    return [*snapshot(state), *log[count:]]


@pytest.mark.parametrize("seed", [2, 3])
def test_a_store_answers_as_its_log_does_through_restarts_and_compaction(tmp_path, seed):
    log, choose = simulated_log(seed), random.Random(seed)
    store = archive(tmp_path, log, rounds=choose.randint(6, 8), restart=True)

    assert len(store.newest().records) < 6
    assert_holds(tmp_path, log)
    with temporary.database(log, changes=True) as expected:
        for at in choose.sample([each.time for each in log], 3):
            assert stored_metrics(tmp_path, at) == metrics(log, at)
            with source(tmp_path).database(None, None, at) as found:
                for question in GetQuestion("workloads", at=at), GetQuestion("cq", at=at):
                    assert get(found, question) == get(expected, question)
                    assert get(found, question).rows


def test_a_past_moment_is_a_snapshot_and_a_short_replay(tmp_path, records):
    archive(tmp_path, records, rounds=5)
    at = records[-200].time
    read = list(source(tmp_path).records(at, at))
    assert any(type(each) is Snapshot for each in read)
    assert len(read) < len(records) / 2


def test_a_counter_that_the_archiver_lacked_has_its_whole_past(tmp_path, records):
    wider, at = replace(RULES, local_queues=True), records[-1].time
    expected = metrics(records, at, wider)
    assert b"kueue_local_queue_admitted_workloads_total" in expected
    archive(tmp_path, records, rounds=2)
    assert stored_metrics(tmp_path, at, wider) == expected

    # An archiver with those rules makes snapshots that have it.
    archive(tmp_path, [], wider)
    assert any(type(each) is Snapshot and each.system == "kueue" for each in source(tmp_path, wider).records(at, at))
    assert stored_metrics(tmp_path, at, wider) == expected
    assert_holds(tmp_path, records)


def test_tables_of_an_older_release_are_refused_and_made_again(tmp_path, records):
    with opened(archive(tmp_path, records)) as contents:
        contents.manifest.tables_version -= 1
        contents.manifest.tables["holdings"] = contents.manifest.tables["quotas"]
        contents.commit()
    with pytest.raises(UserError, match="an older kubefold made"), source(tmp_path).database(None, None, None):
        pass
    archive(tmp_path, [])
    assert_holds(tmp_path, records)


def test_records_that_the_store_has_are_passed_over(tmp_path, records):
    archive(tmp_path, records[:1000])
    archive(tmp_path, records[:1000])
    archive(tmp_path, trimmed(records[:1500], 800))
    archive(tmp_path, records[1200:])
    assert_holds(tmp_path, records)


def test_a_snapshot_that_would_leave_a_hole_is_refused(tmp_path, records):
    store = archive(tmp_path, records[:500])
    before = store.newest()
    with pytest.raises(UserError, match="first give `kubefold archive` the files that `trim` wrote"):
        archive(tmp_path, trimmed(records, 1500))
    assert store.newest() == before


def test_awkward_records_come_back_as_they_went_in(tmp_path):
    header = {"v": 1, "system": "custom", "time": 5000, "kind": 'a"\x1f\n/v1/\\K', "uid": "u"}
    body = b'{\r\n\t"n": 123456789012345678901234567890, "f": 1.50, "s": "\\u001f \xc3\xa9 \'\\""}'
    log = [
        Seen(**header, cluster='"\x1f\n,\\N', name="a/b\n", object=msgspec.Raw(body)),
        Seen(**header, cluster="", name="big", object=msgspec.Raw(b'{"s":"%b"}' % (b"x" * (15 << 20)))),
        Seen(**header, cluster="", name="latin", object=msgspec.Raw(b'{"s":"\xe9"}')),
        Malformed(v=1, cluster="", system="katib", time=0, partition=3, offset=7, cause="\n", value=b"\xff\x00"),
    ]
    folder = tmp_path / "a[1]*?'=x"
    archive(folder, log)
    log[0].object = msgspec.Raw(body.replace(b"\r\n", b""))
    log[2].object = msgspec.Raw('{"s":"\ufffd"}'.encode())
    assert by_partition(source(folder).records(None, None)) == by_partition(log)


def test_keep_removes_the_past_and_changes_no_later_answer(tmp_path, records):
    store, cutoff = archive(tmp_path, records[:-300], rounds=2), records[len(records) // 2].time
    size = sum(file.rows for file in store.newest().records)
    for before in cutoff - 120_000, cutoff:
        with opened(store) as contents:
            expire(Draft(contents, RULES), RULES, before)
            contents.commit()
    assert sum(file.rows for file in store.newest().records) < 0.8 * size
    archive(tmp_path, records)  # What has been removed does not come back.

    at = cutoff + 60_000
    assert stored_metrics(tmp_path, at) == metrics(records, at)
    assert metrics(source(tmp_path).records(None, None)) == metrics(records)
    with pytest.raises(UserError, match="--keep has removed what came earlier"):
        stored_metrics(tmp_path, cutoff - 600_000)
    with temporary.database(records, changes=True) as whole, source(tmp_path).database(None, None, None) as kept:
        held = "SELECT uid, resource, epoch_ms(since), epoch_ms(until) FROM holdings {} ORDER BY ALL"
        later = whole.execute(held.format(f"WHERE coalesce(epoch_ms(until) >= {cutoff}, true)")).fetchall()
        assert kept.execute(held.format("")).fetchall() == later
        assert kept.execute("SELECT min(epoch_ms(since)) FROM coverage").fetchall() == [(cutoff,)]
        assert get(kept, GetQuestion("lq", at=at)) == get(whole, GetQuestion("lq", at=at))


def test_a_damaged_file_is_named(tmp_path, records):
    manifest = archive(tmp_path, records).newest()
    questions = {
        manifest.records[0]: lambda: list(source(tmp_path).records(None, None)),
        manifest.snapshots[0]: lambda: stored_metrics(tmp_path),
        manifest.tables["changes"][0]: lambda: list(source(tmp_path).changes_of("batch")),
        manifest.tables["holdings"][0]: lambda: source(tmp_path).database(None, None, None).__enter__(),
    }
    for file, ask in questions.items():
        path = tmp_path / file.path
        sound = path.read_bytes()
        flipped = sound[:-1] + bytes([sound[-1] ^ 1]), sound[:900] + bytes([sound[900] ^ 1]) + sound[901:]
        damages = [(sound[:10], "has 10 bytes"), *((each, "checksum is wrong") for each in flipped), (b"", "missing")]
        for content, cause in damages:
            path.write_bytes(content) if content else path.unlink()
            with pytest.raises(UserError, match=f"{file.path} .*{cause}"):
                ask()
            assert [file.path in each for each in findings(Store(str(tmp_path)), manifest, None, int)] == [True]
        path.write_bytes(sound)


def test_verify_finds_a_table_that_lacks_rows(tmp_path, records):
    store = archive(tmp_path, records, rounds=2)
    manifest = store.newest()
    assert list(findings(store, manifest, None, int)) == []
    del manifest.tables["attempts"][0]
    assert ["the table attempts is not" in each for each in findings(store, manifest, None, int)] == [True]


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_commit_that_stops_at_any_step_shows_all_or_nothing(tmp_path, records, monkeypatch, fault):
    """The interrupt passes every handler by, as kill -9 would."""
    store = archive(tmp_path, records[:300])
    before, create = store.newest(), Folder.create
    with opened(store) as contents:
        draft = Draft(contents, RULES)
        importing.append(draft, records[300:600])
        draft.finish()
        for steps_left in range(len(set(contents.manifest.files()) - set(before.files())) + 1):

            def create_some(*arguments, steps=iter(range(steps_left))):  # noqa: B008
                if next(steps, None) is None:
                    raise fault
                create(*arguments)

            with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, StoreUnavailable)):
                patch.setattr(Folder, "create", create_some)
                contents.commit()
            contents.manifest.number -= 1
            assert store.newest() == before
    if isinstance(fault, OSError):
        assert len(list(tmp_path.rglob("*.parquet"))) == len(before.files())
    archive(tmp_path, records[300:600])
    assert_holds(tmp_path, records[:600])


def test_of_two_writers_one_wins_and_the_other_leaves_nothing(tmp_path, records):
    store = archive(tmp_path, records[:500])
    with opened(store) as slow:
        Draft(slow, RULES, remake=True).finish()
        archive(tmp_path, records[500:])
        before = set(tmp_path.rglob("*.*"))
        with pytest.raises(Overtaken):
            slow.commit()
    assert set(tmp_path.rglob("*.*")) == before
    assert_holds(tmp_path, records)


def test_a_writer_that_stalled_for_a_day_learns_that_it_is_overtaken(tmp_path, records):
    store = archive(tmp_path, records[:500])
    with opened(store) as stalled:
        archive(tmp_path, records[500:], rounds=2)
        store.collect_garbage(time.time() + GRACE_SECONDS + 1)
        with pytest.raises(Overtaken):
            stalled.commit()
    assert_holds(tmp_path, records)


def test_replaced_files_serve_their_readers_for_a_day_and_then_go(tmp_path, records):
    store = archive(tmp_path, records[:100])
    (tmp_path / "records/notes.txt").write_text("not the store's")
    with source(tmp_path).database(None, None, None) as reader:
        first, before = store.newest(), all_rows(reader)
        for path in tmp_path.rglob("*"):
            os.utime(path, (0, 0))  # It is the time since they were replaced that counts.
        archive(tmp_path, records[100:], rounds=3)
        assert first.records[0] not in store.newest().records
        assert store.collect_garbage(time.time() + OPEN_GRACE_SECONDS - 60) == 0
        assert all_rows(reader) == before
    assert store.collect_garbage(time.time() + GRACE_SECONDS - 60) > 0
    assert [(tmp_path / file.path).exists() for file in first.files()].count(False) > 0
    assert all((tmp_path / file.path).exists() for file in first.files() if not file.open)

    assert store.collect_garbage(time.time() + GRACE_SECONDS + 1) > 0
    left = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.*")}
    named = {file.path for file in store.newest().files()}
    assert left == named | {"manifests/000000000004.json", "records/notes.txt"}
    assert_holds(tmp_path, records)


def test_a_backup_that_missed_the_open_rows_gets_them_back(tmp_path, records):
    archive(tmp_path, records[:600])
    for path in tmp_path.rglob("*-open.parquet"):
        path.unlink()
    archive(tmp_path, [])
    assert_holds(tmp_path, records[:600])


def test_the_scratch_folder_of_a_killed_process_is_removed_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder() as used:
        abandoned, just_made, other = (tmp_path / name for name in (f"{used.name}a", f"{used.name}b", "kubefold-demo"))
        for folder in abandoned, just_made, other:
            folder.mkdir()
        for folder in used, abandoned, other:
            os.utime(folder, (0, 0))
        remove_abandoned()
        assert set(tmp_path.iterdir()) == {used, just_made, other}


def test_a_store_that_has_lost_its_manifests_is_not_begun_anew(tmp_path, records):
    archive(tmp_path, records[:200], rounds=2)
    for path in tmp_path.glob("manifests/*"):
        path.unlink()
    with pytest.raises(UserError, match="has records but no manifests/"):
        archive(tmp_path, records)


def test_a_month_of_small_commits_leaves_few_files_and_writes_each_row_a_few_times():
    sizes, written, most = [], 0, 0
    for _ in range(30 * 2880):
        sizes.append(5000)
        if (start := first_to_merge(sizes)) is not None:
            sizes[start:] = [sum(sizes[start:])]
            written += sizes[-1]
        most = max(most, len(sizes))
    assert most <= 32
    assert max(sizes) < 2 * FULL_TEXT_BYTES
    assert written < 8 * sum(sizes)


def test_questions_read_a_store_with_records_of_a_plug_in_that_is_not_installed(tmp_path):
    header = {"v": 1, "cluster": "", "system": "plugged", "time": 5000, "kind": "example.com/Thing", "uid": "u"}
    archive(tmp_path, [Seen(**header, name="a/b", object=msgspec.Raw(b"{}"))])
    with source(tmp_path).database(None, None, 5000) as db:
        assert [each.name for each in get(db, GetQuestion("thing")).rows] == ["b"]
    assert history(source(tmp_path).changes_of, HistoryQuestion("workload/other"), RULES.systems).rows == []
