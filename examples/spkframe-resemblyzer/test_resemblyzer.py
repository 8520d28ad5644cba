from spkframe_resemblyzer import Resemblyzer

from spkframe.testing import check_step


def test_conforms():
    check_step(Resemblyzer())
