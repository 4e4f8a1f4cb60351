import io
import sys

from fedctl.cli.ui.reporting import Lines


def test_a_line_of_progress_is_one_write_so_that_no_debug_line_lands_inside_it(monkeypatch):
    writes = []

    class Recorder(io.StringIO):
        def write(self, text):
            writes.append(text)
            return len(text)

    monkeypatch.setattr(sys, "stderr", Recorder())
    Lines().say("[etcd] done")
    assert [text for text in writes if text] == ["[etcd] done\n"]
