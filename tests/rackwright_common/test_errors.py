from rackwright_common.errors import did_you_mean, some


def test_a_list_that_is_cut_says_how_much_is_left_out():
    assert [some(list("abcd"[:count]), 2) for count in (1, 2, 4)] == ["a", "a, b", "a, b and 2 more"]


def test_swapped_letters_come_before_other_near_names():
    assert did_you_mean("esat", ["east", "west"]) == " Did you mean east?"
