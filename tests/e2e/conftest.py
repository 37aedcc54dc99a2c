import pytest

pytest.register_assert_rewrite("tests.e2e.support", "tests.e2e.operators.samples")
