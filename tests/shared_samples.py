"""Other people's result files, which are kept beside the repository and not in it."""

import warnings

import pytest

from tests.helpers import ROOT

SHARED = ROOT.parent / "shared/samples"
_REASON = f"the tests on other people's files are skipped, because {SHARED} does not exist"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason=_REASON)

if not SHARED.exists():
    # pytest shows a warning in every summary, but the reason for a skip only with -rs.
    warnings.warn(_REASON, stacklevel=1)
