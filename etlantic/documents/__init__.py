"""Contracts, transformations and pipelines as ODCS, DTCS and DPCS documents, both ways."""

from etlantic.documents.comparison import Change, diff
from etlantic.documents.loading import load_pipeline
from etlantic.documents.odcs_reader import load_contract, load_contracts
from etlantic.documents.writing import to_documents

__all__ = ["Change", "diff", "load_contract", "load_contracts", "load_pipeline", "to_documents"]
