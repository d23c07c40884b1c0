"""What the tests share."""

from cl_bench.common.process import import_avalanche

import_avalanche()
