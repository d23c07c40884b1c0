"""What the tests share."""

from cl_bench.common.libraries import import_avalanche

import_avalanche()
