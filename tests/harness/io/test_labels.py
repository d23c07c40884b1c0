from cl_bench.io.labels import in_order


def test_names_are_ordered_by_their_numbers_and_then_their_code_points():
    names = ["2", "10", "A", "a", "a01", "a1", "a2", "A10", "a b", "b", "zebra", "éclair", "ωμέγα", "猫"]
    assert in_order(reversed(names)) == names
