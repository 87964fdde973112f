"""Excel and OpenDocument workbooks, through python-calamine."""

import io
import zipfile
from datetime import datetime
from typing import Any

from worker.errors import UsageError
from worker.files.grid import Grid
from worker.files.source import check_size
from worker.files.wording import listed, quoted

# The first bytes of a zip archive (xlsx, ods) and of a compound document (xls).
WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(data: bytes, notes: list[str]) -> Grid:
    """The longest visible sheet: a cover or a summary often comes before the data."""
    if not (sheets := _sheets(data)):
        return Grid.of_rows([])
    sheet = sheets.pop(name := max(sheets, key=lambda name: sheets[name].height))
    if sheets:
        notes.append(f"Read the longest sheet, {quoted(name)}, and not {listed(list(sheets))}.")
    rows = enumerate(sheet.to_python(skip_empty_area=True), sheet.start[0] + 1)
    return Grid.of_rows(
        (line, [cell if type(cell) is str else _text(cell) for cell in row]) for line, row in rows
    )


def _sheets(data: bytes) -> dict[str, Any]:
    try:
        import python_calamine as calamine
    except ImportError:
        raise UsageError(
            "Reading a spreadsheet needs the extra xlsx. Run pip install '.[xlsx]', or save the sheet as CSV."
        ) from None
    try:
        if data.startswith(WORKBOOK_MARKS[0]):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_size(sum(member.file_size for member in archive.infolist()))
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == visible]
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        return {name: sheet for name, sheet in sheets.items() if sheet.start}
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise UsageError(
            f"The file is not a readable workbook ({quoted(str(error))}). "
            "If it is a zip archive, unpack it. Otherwise save it again, as xlsx or CSV."
        ) from None


def _text(cell: object) -> str:
    """A spreadsheet holds every number as a float, an id too."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, datetime) else str(cell)
