import os

from aml_compact_pipeline.pipeline.arrivals import settled_changes


def test_a_dataset_is_given_once_for_each_change_and_only_after_it_stops_growing(home):
    home.raw.mkdir(parents=True)
    path, cursor = home.raw / "new_Trans.csv", None

    def look(now):
        nonlocal cursor
        ready, cursor = settled_changes(home, cursor, now, quiet_seconds=60)
        return list(ready)

    for now in (0, 100, 200):
        path.write_text("x" * (now + 1))
        assert look(now) == []
    assert [look(now) for now in (230, 260, 400)] == [[], ["new"], []]

    (home.raw / "new_Settings.toml").write_text("")
    assert [look(now) for now in (500, 600, 700)] == [[], ["new"], []]

    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_text("y" * before.st_size)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [look(now) for now in (800, 900, 1000)] == [[], ["new"], []]


def test_a_dataset_with_two_transactions_files_is_given_once_and_holds_up_no_other(home):
    home.raw.mkdir(parents=True)
    for name in ("a_Trans.csv", "b_Trans.csv", "b_Trans.csv.zip"):
        (home.raw / name).write_text("x")
    cursor, given = None, []
    for now in range(0, 600, 100):
        if now == 300:
            (home.raw / "b_Trans.csv.zip").unlink()
        ready, cursor = settled_changes(home, cursor, now, quiet_seconds=60)
        given.append(list(ready))
    assert given == [[], ["a", "b"], [], [], ["b"], []]
