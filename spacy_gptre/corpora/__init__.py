"""Read corpora into records, and convert between records and Docs."""

from .docs import doc_to_record, record_to_doc
from .formats import FORMATS, read_records, write_records
from .record import Record

__all__ = ["FORMATS", "Record", "doc_to_record", "read_records", "record_to_doc", "write_records"]
