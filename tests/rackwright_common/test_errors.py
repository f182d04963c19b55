from rackwright_common.errors import some


def test_a_list_that_is_cut_says_how_much_is_left_out():
    assert [some(list("abcd"[:count]), 2) for count in (1, 2, 4)] == ["a", "a, b", "a, b and 2 more"]
