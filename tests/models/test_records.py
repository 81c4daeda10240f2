"""The file's schema and the classes in memory, which are declared apart, stay in step."""

from dataclasses import fields

import pytest

import tutelage.models.loading  # noqa: F401 (each model enters its own records)
from tutelage.models.records import HELD, attributes
from tutelage.persistence import schema
from tutelage.persistence.fields import Record


def test_every_record_of_a_model_has_a_class():
    declared = {r for r in vars(schema).values() if isinstance(r, type) and issubclass(r, Record)}
    assert declared - {Record, schema.Model} == set(HELD)


@pytest.mark.parametrize("record", HELD, ids=lambda record: record.__name__)
def test_the_file_holds_every_field_of_each_class(record):
    held = {field.name for field in fields(HELD[record].by) if field.init}
    assert set(attributes(record).values()) == held
