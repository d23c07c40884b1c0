import graphlib

import grimp
import pytest


@pytest.mark.parametrize("package", ["cl_bench", "cl_bench_baselines", "cl_bench_plugins", "cl_bench_scenarios"])
def test_no_modules_import_each_other_in_a_circle_even_inside_functions(package):
    graph = grimp.build_graph(package, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports) > 5
