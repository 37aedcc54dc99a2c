"""Every family's samples."""

from tests.e2e.operators import (
    test_classic,
    test_functions,
    test_images,
    test_indexing,
    test_numpy,
    test_sequences,
)

FAMILIES = [test_classic, test_functions, test_images, test_indexing, test_numpy, test_sequences]
SAMPLES = [parameter.values[0] for family in FAMILIES for parameter in family.SAMPLES]
