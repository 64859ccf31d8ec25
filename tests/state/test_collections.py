"""A stored list or dict behaves as a plain one, whenever it is saved, and whether or not it is then read again."""

from bisect import bisect_left
from dataclasses import dataclass, field

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.processor import Processor, Subject
from domain.stored import StoredDict, StoredList
from streams.state.tables import Damaged, Tables
from tests.state.shards import opened, save


@dataclass
class Holder(Subject):
    items: StoredList[list[int]] = field(default_factory=lambda: StoredList(list[int], block=4))
    table: StoredDict[tuple[str, int], int] = field(default_factory=lambda: StoredDict(tuple[str, int], int))
    blocks: StoredList[bytearray] = field(default_factory=lambda: StoredList(bytearray, block=1))


def new_shard():
    return opened(Tables(None), Processor("agent", Holder, {}, lambda *_: None))


def stored_rows(shard):
    return shard.stored.tables.first("SELECT (SELECT count(*) FROM blocks) + (SELECT count(*) FROM items)", ())


places = st.integers(-120, 120)
steps = st.tuples(st.sampled_from(["grow", "grow", "edit", "insert", "truncate", "save", "evict"]), st.integers(0, 100))


@given(st.lists(steps, max_size=25), st.builds(slice, st.none() | places, st.none() | places, st.sampled_from([1, -2])))
def test_a_list_is_the_same_on_disk(steps, part):
    shard, plain = new_shard(), []
    for step, number in steps:
        items = shard.subject("one").items
        if step == "grow":
            for each in (plain, items):
                each.extend([[len(each) + n] for n in range(number)])
        elif step == "edit" and number < len(plain):
            plain[number].append(0), items.editing(number).append(0)
        elif step == "insert" and number < len(plain):
            plain.insert(number, [number]), items.insert(number, [number])
        elif step == "truncate":
            del plain[number:]
            items.truncate(number)
        else:
            save(shard, room=0 if step == "evict" else 10**9)

        items = shard.subject("one").items
        assert (list(items), items[part], len(items)) == (plain, plain[part], len(plain))
        assert plain != sorted(plain) or items.place_for([number]) == bisect_left(plain, [number])
        assert [each for run in items.parts(min(number, len(plain)), size=7) for each in run] == plain[number:]
        assert not plain or (items[-1], items.pick([0])) == (plain[-1], plain[:1])


changes = st.tuples(st.sampled_from(["set", "delete", "save", "evict"]), st.integers(0, 300), st.integers(0, 200))


@given(st.lists(changes, max_size=10))
def test_a_dict_is_the_same_on_disk(changes):
    shard, plain = new_shard(), {}
    for value, (change, first, count) in enumerate(changes):
        table = shard.subject("one").table
        for key in [("k", number) for number in range(first, first + count)]:
            if change == "delete":
                assert table.pop(key, None) == plain.pop(key, None)
            else:
                plain[key] = table[key] = value
        if change in ("save", "evict"):
            table = save(shard, room=0 if change == "evict" else 10**9).subject("one").table

        assert (list(table.items()), len(table), bool(table)) == (list(plain.items()), len(plain), bool(plain))
        assert all(table.get(("k", key)) == plain.get(("k", key)) for key in range(0, 500, 7))


@pytest.mark.parametrize("damage", ["UPDATE items SET key = x'00'", "DELETE FROM items"])
def test_a_key_that_is_damaged_is_not_taken_for_one_that_is_absent(damage):
    shard = new_shard()
    shard.subject("one").table.update({("k", key): 1 for key in range(200)})
    tables = save(shard).stored.tables

    tables.db.execute(f"{damage} WHERE place = 7"), tables.counted.clear()

    with pytest.raises(Damaged):
        shard.subject("one").table.get(("k", 7))


def test_a_list_or_a_dict_that_its_subject_drops_leaves_the_disk():
    shard = new_shard()
    shard.subject("one").items.extend([[1]] * 40)
    shard.subject("one").table.update({("k", key): 1 for key in range(200)})
    assert stored_rows(save(shard)) == (210,)

    shard.subject("one").items, shard.subject("one").table = StoredList(int), StoredDict(str, int)

    assert stored_rows(save(shard)) == (0,)


def test_a_long_read_fills_no_more_of_the_cache_than_the_blocks_that_it_keeps():
    def cached_after_reading(count):
        shard = new_shard()
        shard.subject("one").items.extend([[7]] * 4000)
        assert save(shard).subject("one").items[:count] == [[7]] * count
        return shard.stored.cached_bytes

    assert cached_after_reading(4) < cached_after_reading(400) == cached_after_reading(4000)


def test_packed_columns_that_were_read_count_for_the_two_blocks_that_stay_in_memory():
    shard = new_shard()
    shard.subject("one").blocks.extend(bytearray(10_000) for _ in range(40))
    blocks, before = save(shard).subject("one").blocks, shard.stored.cached_bytes

    assert sum(map(len, blocks)) == 400_000
    assert shard.stored.cached_bytes - before == pytest.approx(20_000, abs=20)
