import pytest

from ir.drr.loader import read_records
from ir.files.decoding import read_source


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "outside.td").write_text("def Outside;")
    (tmp_path / "secret").write_text("def Secret;")
    (tmp_path / "checkout").mkdir()
    return tmp_path / "checkout"


def defined(checkout, text, include_dirs=(), is_confined=True):
    (checkout / "main.td").write_text(text)
    source = read_source(checkout / "main.td")
    source.confined_to = checkout if is_confined else None
    return {record.name for record in read_records(source, include_dirs)} & {"Inner", "Outside", "Secret"}


@pytest.mark.parametrize("name", ["outside.td", "../outside.td", "link.td"])
def test_a_confined_file_includes_nothing_from_outside_at_any_depth(checkout, name):
    (checkout / "link.td").symlink_to(checkout.parent / "outside.td")
    (checkout / "inner.td").write_text(f'include "{name}"\ndef Inner;')
    assert defined(checkout, 'include "inner.td"') == {"Inner"}
    assert defined(checkout, 'include "inner.td"', [checkout.parent]) == {"Inner", "Outside"}
    assert defined(checkout, 'include "inner.td"', is_confined=False) == {"Inner", "Outside"}


def test_a_link_does_not_pass_another_kind_of_file_for_tablegen(checkout):
    (checkout / "link.td").symlink_to(checkout.parent / "secret")
    assert defined(checkout, 'include "link.td"', is_confined=False) == set()
