"""Offline pages: one that shows a scan beside its table, and a contact sheet that links to a batch's."""

from imgclust.regions.report.page import report_picks, write_report
from imgclust.regions.report.sheet import is_contact_sheet, write_contact_sheet

__all__ = ["is_contact_sheet", "report_picks", "write_contact_sheet", "write_report"]
