"""Loops and switches at the ends of their integers' ranges."""

import itertools

import pytest

import castir as ct


@pytest.mark.parametrize("is_unsigned", [False, True])
def test_a_loop_raises_exactly_if_its_counter_would_wrap(is_unsigned):
    count = ct.compile(f"""func.func @count(%start: i8, %stop: i8, %step: i8) -> i32 {{
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %n = scf.for {"unsigned" * is_unsigned} %i = %start to %stop step %step
          iter_args(%n = %zero) -> i32 : i8 {{
        %next = arith.addi %n, %one : i32
        scf.yield %next : i32
      }}
      return %n : i32
    }}""").count
    low = 0 if is_unsigned else -128
    ends = [low + n for n in (0, 1, 100, 128, 250, 253, 254, 255)]
    for start, stop, step in itertools.product(ends, ends, (1, 2, 3, 100, 127)):
        turns = range(start, stop, step)
        arguments = [(n + 128) % 256 - 128 for n in (start, stop, step)]
        if turns and turns[-1] + step > low + 255:
            with pytest.raises(OverflowError, match="counter of a loop"):
                count(*arguments)
        else:
            assert count(*arguments) == len(turns)


def test_a_range_that_ends_near_the_largest_integer():
    @ct.jit
    def last(n):
        found = 0
        for i in range(n - 3, n, 2):
            found = i
        return found

    assert last(2**63 - 2) == 2**63 - 3
    with pytest.raises(OverflowError):
        last(2**63 - 1)


def test_a_switch_reads_all_64_bits():
    cases = [1, 2**32 + 1, -(2**63), 0]
    arm = "{{ %r = arith.constant {} : i32\n scf.yield %r : i32 }}\n".format
    arms = "".join(f"case {case} {arm(n)}" for n, case in enumerate(cases))
    choose = ct.compile(f"""func.func @choose(%x: index) -> i32 {{
      %n = scf.index_switch %x -> i32 {arms} default {arm(-1)}
      return %n : i32
    }}""").choose
    assert [choose(x) for x in [*cases, 2**32, 2**33 + 1, 2, 4]] == [0, 1, 2, 3, -1, -1, -1, -1]
